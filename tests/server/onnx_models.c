/* ONNX models as stored models: the ways in, what can be done with them, and bad files. The ops
 * have their tests in tests/onnx. */
#include "engine/base/files.h"
#include "tests/server/onnx_file.h"
#include "tests/server/pictures.h"
#include "tests/server/shell.h"
#include "tests/support/test.h"

#include <unistd.h>

#define EXTERNAL(file) "input x -1 2; weight w 2 @ " file "; Mul y x w; output y"

static void expect_linear(const char *model)
{
    expect_json(model_run(model, ONES), "outputs/y/data", "[14,26]");
}

static void expect_failed(const char *model, const char *part)
{
    expect_refusal(model_post(model, ONES), 400, "invalid_model", NULL, part);
}

static const char *const PLACES[] = {"m/model.onnx",      "m/7/model.onnx",
                                     "m/net.onnx",        "m.onnx",
                                     "m/onnx/model.onnx", "m/1/model.onnx/model.onnx"};

TEST_EACH(a_file_is_found_reloaded_and_dropped, COUNT_OF(PLACES))
{
    onnx_write(PLACES[row], ONNX_LINEAR);
    shelf_serve("");
    Response listing = await_reply("/v1/models", "'state':'ready'", true);
    expect_json(listing, "models/0/name", "'m'");
    expect_json(listing, "models/0/format", "'onnx'");
    expect_json(listing, "models/0/outputs", "[{'name':'y','dtype':'float32','shape':[-1,2]}]");
    expect_refusal(onnx_put("m", onnx_file(ONNX_LINEAR)), 409, "conflict", NULL, NULL);
    ck_assert_int_eq(truncate(shelf_path(PLACES[row]), 9), 0);
    await_reply("/v1/models", "cut short", true);
    expect_linear("m");
    shelf_remove(PLACES[row]);
    await_reply("/v1/models", "'models':[]", true);
}

TEST(an_upload_is_stored_replaced_and_deleted)
{
    shelf_serve("");
    ck_assert_int_eq(onnx_put("m", onnx_file(EXTERNAL("w") "; opset 5")).status, 400);
    ck_assert_int_eq(onnx_put("m", onnx_file("input x -1 2; Neg y x; output y")).status, 201);
    ck_assert_int_eq(onnx_put("m", onnx_file(ONNX_LINEAR)).status, 200);
    shelf_serve("");
    expect_linear("m");
    ck_assert_int_eq(http("DELETE /v1/models/m", "", "").status, 200);
    ck_assert_str_eq(shell("ls -d m .draft*").out, "");
}

/* Zeros after the model are one more field, which readers pass over. */
static Text padded_to(size_t length)
{
    Text file = onnx_file(ONNX_LINEAR);
    size_t zeros = length - file.length - 4;
    text_append(&file, (uint8_t[]){6 << 3 | 2, zeros | 0x80, zeros >> 7 | 0x80, zeros >> 14}, 4);
    text_append(&file, scope_alloc(test_scope, zeros), zeros);
    return file;
}

TEST(an_upload_has_the_limit_of_models_and_not_of_bodies)
{
    shelf_serve("--max-body 1 --max-model-memory 4");
    ck_assert_int_eq(onnx_put("m", padded_to(2 << 20)).status, 201);
    int fd = client_connect();
    client_send_head(fd, "PUT /v1/models/m/net.onnx",
                     FORMAT("Content-Length: %d\r\n", (4 << 20) + 1));
    expect_refusal(client_receive(fd), 413, "limit_exceeded", NULL, "--max-model-memory");
    expect_linear("m");
}

TEST(inputs_weights_and_inner_values_have_gradients_and_can_be_replaced)
{
    onnx_write("m.onnx", ONNX_LINEAR);
    shelf_serve("");
    Response slopes = model_run("m", "{'inputs': {'x': [[1, 2]], 'b': [-20, 0]}, 'gradients': "
                                     "{'of': 'y', 'wrt': ['x', 'w', 'p']}}");
    expect_json(slopes, "gradients/x/data", "[2,4]");
    expect_json(slopes, "gradients/w/data", "[0,1,0,2]");
    expect_json(slopes, "gradients/p/data", "[0,1]");
    expect_json(model_run("m", "{'inputs': {'p': [[1, 2]], 'b': [5, 5]}}"), "outputs/y/data",
                "[6,7]");
    expect_json(model_run("m", "{'inputs': {'x': [[1, 1]]}, 'nodes': [{'name': 'sum', 'op': 'Mul', "
                               "'inputs': ['p', 'b']}]}"),
                "outputs/y/data", "[40,120]");
    expect_refusal(model_post("m", "{'inputs': {'p': [[1, 2, 3]]}}"), 400, "shape_mismatch", NULL,
                   "in the model's Add \"sum\"");
}

TEST(a_stored_copy_stands_alone_and_may_have_another_head)
{
    onnx_write("m.onnx", ONNX_LINEAR);
    shelf_serve("");
    model_store("wider", "{'base': 'm', 'inputs': {'w': [[1, 2, 3], [4, 5, 6]], 'b': [0, 0, 1]}}");
    model_store("slope", "{'base': 'wider', 'nodes': [{'name': 'g', 'op': 'Grad', 'inputs': {'of': "
                         "'y', 'wrt': 'x'}}]}");
    shelf_remove("m.onnx");
    shelf_serve("");
    expect_json(model_run("wider", ONES), "outputs/y/data", "[5,7,10]");
    expect_json(model_run("slope", ONES), "outputs/g/data", "[6,15]");
}

TEST(a_node_of_a_stored_copy_replaces_an_inner_one_there_and_in_further_copies)
{
    onnx_write("m.onnx", ONNX_LINEAR);
    shelf_serve("");
    model_store("times",
                "{'base': 'm', 'nodes': [{'name': 'sum', 'op': 'Mul', 'inputs': ['p', 'b']}]}");
    model_store("head", "{'base': 'times', 'inputs': {'v': [[1, 0, 1], [0, 1, 1]]}, 'nodes': "
                        "[{'name': 'y', 'op': 'MatMul', 'inputs': ['sum', 'v']}]}");
    model_store("fixed", "{'base': 'head', 'inputs': {'sum': [[1, 2]]}}");
    shelf_serve("");
    expect_json(model_run("times", ONES), "outputs",
                "{'y':{'dtype':'float32','shape':[1,2],'data':[40,120]}}");
    expect_json(model_run("head", ONES), "outputs/y/data", "[40,120,160]");
    expect_json(model_run("fixed", "{}"), "outputs/y/data", "[1,2,3]");
    Response graph = get("/v1/models/head/graph");
    expect_json(graph, "outputs/0/shape", "[-1,3]");
    ck_assert_int_eq(cJSON_GetArraySize(member(graph, "nodes")), 3);
    ck_assert_str_eq(shell("head -qn1 times/* fixed/*").out,
                     "gradserve model 2\ngradserve model 2\n");
}

/* Users have files like these. Never write them anew: a new form gets a file beside them. */
TEST(recorded_uploads_and_copies_open_whole)
{
    static const char *const forms[][2] = {
        {"onnx-upload", "[14,26]"}, {"onnx-copy", "[5,8]"}, {"format-2", "[4,12]"}};
    for (int i = 0; i < COUNT_OF(forms); i++) {
        size_t length;
        const char *file = files_read(test_scope, FORMAT("tests/server/data/%s", forms[i][0]),
                                      "model.gradserve", &length);
        shelf_write(FORMAT("%s/model.gradserve", forms[i][0]), file, length);
        shelf_write(FORMAT("cut-%s/model.gradserve", forms[i][0]), file, length - 1);
    }
    shelf_serve("");
    for (int i = 0; i < COUNT_OF(forms); i++) {
        expect_json(model_run(forms[i][0], ONES), "outputs/y/data", forms[i][1]);
        expect_failed(FORMAT("cut-%s", forms[i][0]), i ? "ends before" : "cut short");
    }
    expect_json(model_run("onnx-copy", ONES), "outputs/slope/data", "[3,7]");
    Response graph = get("/v1/models/onnx-copy/graph");
    expect_json(graph, "inputs", "[{'name':'x','dtype':'float32','shape':[-1,2]}]");
    expect_json(graph, "labels", "['cat','dog']");
}

TEST(functions_are_written_out_at_each_call)
{
    onnx_write("m.onnx", "input x -1 2; Twice a x; Twice y a; output y; function Twice; Add y x x");
    shelf_serve("");
    expect_json(model_run("m", ONES), "outputs/y/data", "[4,4]");
}

TEST(quantisation_rounds_values_and_passes_gradients)
{
    onnx_write("m.onnx", "input x -1; weight s = 0.5; QuantizeLinear q x s; DequantizeLinear r q "
                         "s; Mul y r r; output y");
    shelf_serve("");
    Response reply =
        model_run("m", "{'inputs': {'x': [1.1, 2.9]}, 'gradients': {'of': 'y', 'wrt': ['x']}}");
    expect_json(reply, "outputs/y/data", "[1,9]");
    expect_json(reply, "gradients/x/data", "[2,6]");
}

TEST(weights_of_4_bits_are_only_dequantised)
{
    onnx_write(
        "m.onnx",
        "input x -1 2; weight q 2 # e7; weight s = 2; DequantizeLinear w q s; Mul y x w; output y");
    onnx_write("n.onnx",
               "input x -1 2; weight z # 0; weight s = 2; QuantizeLinear y x s z; output y");
    shelf_serve("");
    expect_json(model_run("m", ONES), "outputs/y/data", "[14,-4]");
    expect_failed("n", "4 bits");
}

TEST(external_data_is_read_and_watched)
{
    onnx_write("m/model.onnx", EXTERNAL("weights"));
    shelf_write("m/weights", (float[]){2, 3}, 8);
    shelf_serve("");
    expect_json(model_run("m", ONES), "outputs/y/data", "[2,3]");
    shelf_write("m/weights", "x", 1);
    await_reply("/v1/models", "weights ends before the tensor", true);
    expect_refusal(onnx_put("n", onnx_file(EXTERNAL("weights"))), 400, "invalid_model", NULL,
                   "an upload is one file");
}

TEST(bad_files_are_refused_by_their_cause)
{
    static const char *const models[][2] = {
        {EXTERNAL("absent"), "cannot read absent"},
        {EXTERNAL("../outside"), "not a file inside the model's folder"},
        {"input x -1 2; Frobnicate y x; output y", "the op Frobnicate is not supported"},
        {ONNX_LINEAR "; opset 99", "opset 99"},
        {"input x -1 2; Self y x; output y; function Self; Self y x", "nest past the limit"},
        {"input x -1 2; Neg y x; Abs y x; output y", "defined twice"},
        {"input x -1 2; Neg y z; output y", "which the model lacks"},
        {"input x -1 2; weight w 2 = 1; Mul y x w; output y", "its shape needs 8"},
    };
    static const char *const others[][3] = {
        {"pointer", "pointer/model.onnx", "git lfs pull"},
        {"torch", "torch.pt", "torch.onnx.export"},
        {"keras", "keras/1/net.keras", "format=\"onnx\""},
        {"hub", "hub/model.safetensors", "optimum-cli"},
        {"saved", "saved/1/saved_model.pb", "tf2onnx"},
        {"two", "two/a.onnx", "several ONNX files"},
    };
    shelf_write("outside", (float[]){2, 3}, 8);
    onnx_write("two/b.onnx", ONNX_LINEAR);
    for (int i = 0; i < COUNT_OF(models); i++)
        onnx_write(FORMAT("m%d/model.onnx", i), models[i][0]);
    for (int i = 0; i < COUNT_OF(others); i++)
        shelf_write_text(others[i][1], "version https://git-lfs.github.com/spec/v1\n");
    shelf_serve("");
    for (int i = 0; i < COUNT_OF(models); i++)
        expect_failed(FORMAT("m%d", i), models[i][1]);
    for (int i = 0; i < COUNT_OF(others); i++)
        expect_failed(others[i][0], others[i][2]);
}

TEST(no_part_of_a_file_replaces_a_model)
{
    shelf_serve("");
    Text whole = onnx_file(ONNX_LINEAR), part = whole;
    ck_assert_int_eq(onnx_put("m", whole).status, 201);
    for (part.length = 0; part.length < whole.length; part.length++)
        expect_refusal(onnx_put("m", part), 400, "invalid_model", NULL, NULL);
    expect_linear("m");
}

TEST(a_stored_model_is_not_hidden_by_files_that_only_look_like_versions)
{
    shelf_serve("");
    model_store("m", LINEAR);
    onnx_write("m/2/model.onnx", "input x -1 2; Neg y x; output y");
    shelf_write_text("m/3/weights.pt", "PK");
    shelf_serve("");
    expect_linear("m");
}

TEST(inspect_lists_every_unknown_op)
{
    onnx_write("net.onnx", "input x -1 2; First a x; Neg b a; Second y b; output y");
    Outcome outcome = shell("gradserve inspect net.onnx");
    ck_assert_int_eq(outcome.status, 1);
    ck_assert_ptr_nonnull(strstr(outcome.out, "the op First is not supported"));
    ck_assert_ptr_nonnull(strstr(outcome.out, "the op Second is not supported"));
}

TEST(a_triton_repository_keeps_its_shapes_outputs_and_labels)
{
    onnx_write("m/1/net.onnx", ONNX_LINEAR "; output p");
    onnx_write("m/1/unused.onnx", "input x -1 2; Neg y x; output y");
    shelf_write_text("m/classes.txt", "cat\ndog\n");
    shelf_write_text(
        "m/config.pbtxt",
        "# A comment\r\nname: 'm' platform: 'onnxruntime_onnx' max_batch_size : 8\n"
        "default_model_filename: 'net.onnx' dynamic_batching { preferred_batch_size: [4, 8] }\n"
        "input [ { name: 'x' data_type: TYPE_FP32 dims: [ 2, 1 ] reshape { shape: [ 2 ] } } ]\n"
        "output { name: 'y', dims: 1, dims: 2, reshape: { shape: 2 }, label_filename: "
        "'classes.txt' }");
    shelf_serve("");
    expect_json(model_run("m", "{'inputs': {'x': [[[1], [1]]]}}"), "outputs",
                "{'y':{'dtype':'float32','shape':[1,1,2],'data':[14,26]}}");
    expect_json(get("/v1/models/m/graph"), "labels", "['cat','dog']");
    expect_json(get("/v2/models/m"), "platform", "'onnx_onnxv1'");
    shelf_write_text("m/config.pbtxt", "ensemble_scheduling {}");
    await_reply("/v1/models", "ensemble_scheduling is not supported", true);
}

TEST(settings_that_would_change_answers_are_refused_by_name)
{
    static const char *const settings[][2] = {
        {"sequence_batching { }", "sequence_batching"},
        {"backend: 'python'", "backend: python"},
        {"input { name: 'x' allow_ragged_batch: true }", "allow_ragged_batch"},
        {"model_transaction_policy { decoupled: true }", "model_transaction_policy"},
        {"version_policy: { specific: { versions: [2, 3] } }", "leaves out version 1"},
        {"output { name: 'z' }", "which the model lacks"},
        {"input [ { name: 'x' ", "cannot be read"},
    };
    for (int i = 0; i < COUNT_OF(settings); i++) {
        onnx_write(FORMAT("m%d/1/model.onnx", i), ONNX_LINEAR);
        shelf_write_text(FORMAT("m%d/config.pbtxt", i), settings[i][0]);
    }
    shelf_serve("");
    for (int i = 0; i < COUNT_OF(settings); i++)
        expect_failed(FORMAT("m%d", i), settings[i][1]);
}

TEST(files_from_hugging_face_give_labels_and_prepare_pictures)
{
    enum { RGB = 2 };
    onnx_write("m/model.onnx", "input x -1 -1 -1 -1; Identity y x; output y");
    shelf_write_text("m/config.json", "{'id2label': {'1': 'dog', '0': 'cat'}}");
    shelf_write_text("m/preprocessor_config.json",
                     "{'size': {'shortest_edge': 1}, 'crop_size': 1, 'rescale_factor': 0.5, "
                     "'image_mean': [1, 2, 3], 'image_std': [1, 2, 4]}");
    shelf_serve("");
    model_store("copy", "{'base': 'm'}");
    const char *image = base64_of(png_file((PngSpec){3, 1, 8, RGB, "\1\1\1\4\14\36\7\7\7"}));
    for (int copy = 0; copy < 2; copy++) {
        const char *name = copy ? "copy" : "m";
        expect_json(get(FORMAT("/v1/models/%s/graph", name)), "labels", "['cat','dog']");
        expect_json(get(FORMAT("/v1/models/%s/graph", name)), "picture",
                    "{'channels':3,'channelsFirst':true,'size':[1,1],'fit':'crop','margin':1,"
                    "'range':[0,127.5],'mean':[1,2,3],'std':[1,2,4]}");
        expect_json(model_run(name, FORMAT("{'inputs': {'x': {'image': '%s'}}}", image)),
                    "outputs/y", "{'dtype':'float32','shape':[1,3,1,1],'data':[1,2,3]}");
    }
    expect_json(
        model_run("m",
                  FORMAT("{'inputs': {'x': {'image': '%s', 'mean': 0, 'std': [2, 2, 5]}}}", image)),
        "outputs/y/data", "[1,3,3]");
    const char *wrong[] = {"'std': 0", "'mean': [1, 2]", "'fit': 'cover'"};
    for (int i = 0; i < COUNT_OF(wrong); i++)
        ck_assert_int_eq(
            model_post("m", FORMAT("{'inputs': {'x': {'image': '%s', %s}}}", image, wrong[i]))
                .status,
            400);
}

TEST(a_graph_gives_no_made_up_size_as_the_models_own)
{
    static const struct {
        const char *weight, *shape;
    } rows[] = {{"2 3 1 1 = 1 2 3 4 5 6", "[-1,2,-1,-1]"},
                {"2 1 1 1 = 1 2", "[-1,2,-1,-1]"},
                {"1 5 1 1 = 1 2 3 4 5", "[-1,-1,-1,-1]"}};
    shelf_serve("--device cpu");
    for (int i = 0; i < COUNT_OF(rows); i++) {
        onnx_put("m", onnx_file(FORMAT("input x -1 -1 -1 -1; weight w %s; Conv c x w; Relu y c;"
                                       "output y",
                                       rows[i].weight)));
        expect_json(get("/v1/models/m/graph"), "nodes/0/shape", rows[i].shape);
    }
}
