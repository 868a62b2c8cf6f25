/* Large weights, which are mapped from a file of the server's own. */
#include "engine/base/files.h"
#include "schema.pb-c.h"
#include "tests/server/onnx_file.h"
#include "tests/server/shell.h"
#include "tests/support/test.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

enum { FLOAT32 = 1, INT4 = 22 };
enum { ROWS = 3, COLUMNS = 50000, COUNT = ROWS * COLUMNS, BYTES = COUNT * sizeof(float) };

/* The product reads a packed copy of w, and the sum reads v where it lies. */
#define NODES "input x -1 3; MatMul p x w; Add y p v; output y"

static float element(int index)
{
    return (float)(index % 251);
}

static const float *elements(void)
{
    float *values = NEW(test_scope, float, COUNT);
    for (int i = 0; i < COUNT; i++)
        values[i] = element(i);
    return values;
}

/* A message that follows another is merged with it. */
static void append_weight(Text *file, char *name, int type, const void *bytes, size_t length)
{
    Wire__Tensor tensor = WIRE__TENSOR__INIT;
    tensor.name = name;
    tensor.has_data_type = tensor.has_raw_data = true;
    tensor.data_type = type;
    tensor.n_dims = 2;
    tensor.dims = (int64_t[]){ROWS, COLUMNS};
    tensor.raw_data = (ProtobufCBinaryData){length, (uint8_t *)bytes};
    Wire__Graph graph = WIRE__GRAPH__INIT;
    graph.n_initializer = 1;
    graph.initializer = (Wire__Tensor *[]){&tensor};
    Wire__Model model = WIRE__MODEL__INIT;
    model.graph = &graph;
    uint8_t *room = (uint8_t *)text_room(file, wire__model__get_packed_size(&model));
    file->length += wire__model__pack(&model, room);
}

static Text whole_file(void)
{
    Text file = onnx_file(NODES "; weight unused = 1");
    append_weight(&file, "w", FLOAT32, elements(), BYTES);
    append_weight(&file, "v", FLOAT32, elements(), BYTES);
    return file;
}

static void expect_answers(const char *model, int row)
{
    const char *x = (const char *[]){"1, 0, 0", "0, 1, 0", "0, 0, 1"}[row];
    Response reply = model_run(model, FORMAT("{'inputs': {'x': [[%s]]}}", x));
    const cJSON *value;
    int count = 0, wrong = 0;
    cJSON_ArrayForEach (value, member(reply, "outputs/y/data")) {
        wrong += value->valuedouble != element(row * COLUMNS + count % COLUMNS) + element(count);
        count++;
    }
    EXPECT(count == COUNT && !wrong, "%d of %d values are wrong", wrong, count);
}

enum { INSIDE, EXTERNAL, UPLOADED, COPIED, WAYS };

/* Returns the file that holds the weights of the model m. */
static const char *serve_by(int way)
{
    Text file = way == EXTERNAL
                    ? onnx_file(NODES "; weight w 3 50000 @ data; weight v 3 50000 @ data")
                    : whole_file();
    if (way != UPLOADED)
        shelf_write(way == COPIED ? "base.onnx" : "m/model.onnx", file.bytes, file.length);
    if (way == EXTERNAL)
        shelf_write("m/data", elements(), BYTES);
    shelf_serve("");
    if (way == UPLOADED)
        ck_assert_int_eq(onnx_put("m", file).status, 201);
    if (way == COPIED)
        model_store("m", "{'base': 'base'}");
    if (way >= UPLOADED)
        shelf_serve("");
    ck_assert_int_eq(get("/v1/models/m/graph").status, 200);
    return way == INSIDE ? "m/model.onnx" : way == EXTERNAL ? "m/data" : "m/model.gradserve";
}

/* What is written is too short to load, so the old model goes on serving. */
TEST_EACH(a_file_may_be_overwritten_and_truncated_while_its_model_serves, WAYS)
{
    int fd = open(shelf_path(serve_by(row)), O_WRONLY);
    ck_assert(!ftruncate(fd, BYTES - 1));
    ck_assert_int_eq(write(fd, scope_alloc(test_scope, BYTES), BYTES - 1), BYTES - 1);
    expect_answers("m", 0);
    ck_assert(!ftruncate(fd, 0));
    expect_answers("m", 2);
    close(fd);
}

static bool maps_a_file_of(const char *folder)
{
    return !shell(FORMAT("grep -qF '%s/.draft-' /proc/%d/maps", folder, server_pid())).status;
}

TEST(weights_are_mapped_from_the_temporary_folder_until_their_model_goes)
{
    shelf_write_text(".temporary/empty", "");
    SKIP_UNLESS(!strstr(shell("stat -fc %T .").out, "tmpfs"), "a temporary folder on a disk");
    setenv("TMPDIR", shelf_path(".temporary"), 1);
    shelf_serve("");
    ck_assert_int_eq(onnx_put("m", whole_file()).status, 201);
    ck_assert(maps_a_file_of("/.temporary"));
    ck_assert_int_eq(files_list(test_scope, shelf_path(".temporary"), ".draft").count, 0);
    ck_assert_int_eq(http("DELETE /v1/models/m", "", "").status, 200);
    ck_assert(!maps_a_file_of("/.temporary"));
}

enum { MISSING, FULL, FULL_AFTER_ONE_WEIGHT, FOLDER_FAULTS };

/* A limit on the size of files stands for a full disk. */
TEST_EACH(weights_lie_in_memory_if_the_temporary_folder_is_of_no_use, FOLDER_FAULTS)
{
    if (row == MISSING)
        setenv("TMPDIR", shelf_path(".absent"), 1);
    shelf_serve("");
    struct rlimit usual, small;
    ck_assert(!getrlimit(RLIMIT_FSIZE, &usual));
    small = (struct rlimit){row == FULL ? BYTES / 2 : 3 * BYTES / 2, usual.rlim_max};
    ck_assert(row == MISSING || !prlimit(server_pid(), RLIMIT_FSIZE, &small, NULL));
    Text file = whole_file();
    shelf_write("m.onnx", file.bytes, file.length);
    ck_assert_int_eq(get("/v1/models/m/graph").status, 200);
    ck_assert(!prlimit(server_pid(), RLIMIT_FSIZE, &usual, NULL));
    expect_answers("m", 1);
}

TEST_EACH(mapped_weights_count_against_the_limits, 2)
{
    const char *flag = row ? "--max-host-memory" : "--max-model-memory";
    onnx_write("m/model.onnx", "input x 1; weight w 5000000 @ data; Add y x w; output y");
    shelf_write_text("m/data", "");
    ck_assert(!truncate(shelf_path("m/data"), 20000000));
    shelf_serve(FORMAT("%s 16", flag));
    await_reply("/v1/models", flag, true);
}

TEST(weights_of_4_bits_are_widened_piece_by_piece)
{
    uint8_t *nibbles = NEW(test_scope, uint8_t, COUNT / 2);
    nibbles[0] = 0x21;
    nibbles[COUNT / 2 - 1] = 0xe7;
    Text file = onnx_file("input s 1; DequantizeLinear y q s; output y");
    append_weight(&file, "q", INT4, nibbles, COUNT / 2);
    shelf_serve("");
    ck_assert_int_eq(onnx_put("m", file).status, 201);
    expect_json(model_run("m", "{'inputs': {'s': [2]}, 'nodes': [{'name': 'sums', 'op': 'Sum', "
                               "'inputs': ['y'], 'attrs': {'axis': 1}}], 'outputs': ['sums']}"),
                "outputs/sums/data", "[6,0,10]");
}
