/* Storing versions, labelling them, and going back. */
#include "server/store/changes.h"
#include "tests/server/onnx_file.h"
#include "tests/server/protocol.h"
#include "tests/server/traffic.h"
#include "tests/support/test.h"

#include <poll.h>
#include <unistd.h>

#define ONE "{'inputs': {'x': [1]}}"

static const char *scaler(int w)
{
    return FORMAT("{'inputs': {'x': {'shape': [-1]}, 'w': %d}, 'nodes': ['y = x * w']}", w);
}

static int weight_of(const char *model)
{
    return member_int(model_run(model, ONE), "outputs/y/data/0");
}

static Response label(const char *name, int version)
{
    return model_put(FORMAT("m/labels/%s", name), FORMAT("{'version': %d}", version));
}

static Response removal(const char *model)
{
    return http(FORMAT("DELETE /v1/models/%s", model), "", "");
}

static void serve_two_versions(void)
{
    shelf_serve("--device cpu");
    ck_assert_int_eq(model_put("m", scaler(1)).status, 201);
    ck_assert_int_eq(label("stable", 1).status, 201);
    Response second = model_put("m/versions/2", scaler(2));
    ck_assert_int_eq(second.status, 201);
    expect_json(second, "version", "2");
}

TEST(versions_and_labels_outlast_the_server)
{
    serve_two_versions();
    ck_assert_int_eq(label("canary", 2).status, 201);
    ck_assert_int_eq(label("new", 2).status, 201);
    for (int start = 0; start < 2; start++, shelf_serve("--device cpu")) {
        ck_assert_int_eq(weight_of("m/labels/stable"), 1);
        ck_assert_int_eq(weight_of("m/labels/canary"), 2);
        ck_assert_int_eq(weight_of("m/versions/1"), 1);
        ck_assert_int_eq(weight_of("m"), 2);
        Response listing = get("/v1/models");
        expect_json(listing, "models/0/versionLabels", "['stable']");
        ck_assert_int_eq(cJSON_GetArraySize(member(listing, "models/1/versionLabels")), 2);
    }
    Response replaced = model_put("m/versions/1", scaler(7));
    ck_assert_int_eq(replaced.status, 200);
    expect_json(replaced, "versionLabels", "['stable']");
    ck_assert_int_eq(weight_of("m/labels/stable"), 7);
}

TEST(each_protocol_follows_a_label)
{
    static const char infer[] =
        "{'inputs': [{'name': 'x', 'datatype': 'FP32', 'shape': [1], 'data': [5]}]}";
    static const char inferred[] =
        "{'model_name':'m','model_version':'1','outputs':[{'name':'y','datatype':'FP32',"
        "'shape':[1],'data':[5.0]}]}";
    static const Dialogue dialogues[] = {
        {"/v1/models/m/labels/stable:predict", "{'inputs': [5]}", 200, "{'outputs':[5.0]}"},
        {"/v1/models/m/LABELS/stable", NULL, 200,
         "{'model_version_status':[{'version':'1','state':'AVAILABLE',"
         "'status':{'error_code':'OK','error_message':''}}]}"},
        {"/v2/models/m/labels/stable/infer", infer, 200, inferred},
        {"/v2/models/m/versions/stable/infer", infer, 200, inferred},
        {"/v2/models/m/versions/stabl/infer", infer, 404, "has no label"},
        {"/v1/models/m/labels/stable%20x:predict", "{'inputs': [5]}", 404, "has no label"},
    };
    serve_two_versions();
    EXPECT_DIALOGUES(dialogues);
    expect_json(get("/v1/models/m/labels/stable/metadata"), "model_spec/version", "'1'");
    expect_json(get("/v1/models/m/labels/stable/graph"), "version", "1");
    expect_json(get("/v2/models/m/labels/stable"), "versions", "['1']");
}

TEST(a_base_may_be_a_version_or_a_label)
{
    serve_two_versions();
    model_store("m/versions/3", "{'base': 'm/labels/stable', 'nodes': ['y = 10 * x * w']}");
    model_store("copy", "{'base': 'm/versions/2'}");
    ck_assert_int_eq(weight_of("m"), 10);
    ck_assert_int_eq(weight_of("copy"), 2);
    expect_refusal(model_put("copy", "{'base': 'm/versions/9'}"), 404, "not_found", NULL,
                   "no version 9");
    expect_refusal(model_put("copy", "{'base': 'm/2'}"), 404, "not_found", NULL, "no model");
}

TEST(changes_that_would_break_callers_are_refused)
{
    static const char *const bodies[] = {"{}", "{'version': -1}", "{'version': 1.5}",
                                         "{'version': 'one'}", "{'version': [1]}"};
    serve_two_versions();
    expect_refusal(model_put("m", scaler(3)), 409, "conflict", NULL, "versions/N");
    expect_refusal(removal("m/versions/1"), 409, "conflict", NULL, "stable");
    expect_refusal(removal("m/versions/3"), 404, "not_found", NULL, "no version 3");
    expect_refusal(removal("m/labels/stabl"), 404, "not_found", NULL, "no label");
    expect_refusal(removal("n/labels/stable"), 404, "not_found", NULL, "no model");
    expect_refusal(label("stable", 3), 404, "not_found", NULL, "no version 3");
    expect_refusal(label("2", 2), 400, "invalid_request", NULL, "start with a letter");
    expect_refusal(label("a%20b", 2), 400, "invalid_request", NULL, "letters");
    for (int i = 0; i < COUNT_OF(bodies); i++)
        expect_refusal(model_put("m/labels/stable", bodies[i]), 400, "invalid_request", NULL,
                       "number");
    shelf_write_text("m/4/model.json", "{");
    expect_refusal(label("stable", 4), 400, "invalid_model", NULL, "did not load");
    expect_refusal(model_put("m/versions/4", scaler(4)), 409, "conflict", NULL, "did not write");
    expect_refusal(removal("m"), 409, "conflict", NULL, "did not write");
    ck_assert_int_eq(weight_of("m/labels/stable"), 1);
    ck_assert_int_eq(weight_of("m"), 2);
    ck_assert_int_eq(model_put("m/labels/stable", "{'version': '2'}").status, 200);
}

TEST(the_limits_on_numbers_labels_and_versions_hold_on_both_sides)
{
    shelf_serve("--device cpu --max-models 3");
    model_store("m/versions/0", scaler(5));
    model_store("m/versions/999999999999999999", scaler(6));
    expect_refusal(model_put("m/versions/1000000000000000000", scaler(7)), 400, "invalid_request",
                   NULL, "18 digits");
    model_store("m/labels/last", "{'version': 999999999999999999}");
    ck_assert_int_eq(weight_of("m/labels/last"), 6);
    model_store("m/versions/001", scaler(1));
    expect_refusal(model_put("m/versions/2", scaler(2)), 413, "limit_exceeded", NULL, "models");
    ck_assert(!files_exist(test_scope, shelf_path("m"), "2"));
    for (int i = 1; i < 64; i++)
        ck_assert_int_eq(label(FORMAT("l%d", i), 0).status, 201);
    expect_refusal(label("more", 0), 413, "limit_exceeded", NULL, "64 labels");
    ck_assert_int_eq(label("l1", 1).status, 200);
    ck_assert_int_eq(weight_of("m/labels/l63"), 5);
}

TEST(deleting_goes_back_a_version_and_at_last_leaves_nothing)
{
    serve_two_versions();
    model_store("m/versions/3", scaler(3));
    expect_json(removal("m/versions/3"), "deleted", "'m/versions/3'");
    ck_assert_int_eq(weight_of("m"), 2);
    expect_json(removal("m/labels/stable"), "deleted", "'m/labels/stable'");
    ck_assert_int_eq(removal("m/versions/1").status, 200);
    ck_assert_int_eq(label("stable", 2).status, 201);
    model_store("m/versions/1", scaler(1));
    expect_json(removal("m"), "deleted", "'m'");
    ck_assert_int_eq(files_list(test_scope, shelf_path(""), NULL).count, 0);
    model_store("m", scaler(1));
    expect_refusal(model_post("m/labels/stable", ONE), 404, "not_found", NULL, "no label");
}

static const char *const COPIED[] = {"m.onnx", "m/model.onnx", "m/1/model.onnx"};

TEST_EACH(a_stored_version_stands_beside_a_model_that_was_copied_in, COUNT_OF(COPIED))
{
    onnx_write(COPIED[row], "input x -1; weight w 1 = 1; Mul y x w; output y");
    shelf_serve("--device cpu");
    ck_assert_int_eq(label("stable", 1).status, 201);
    ck_assert_int_eq(
        onnx_put("m/versions/2", onnx_file("input x -1; weight w 1 = 2; Mul y x w; output y"))
            .status,
        201);
    for (int start = 0; start < 2; start++, shelf_serve("--device cpu")) {
        ck_assert_int_eq(weight_of("m"), 2);
        ck_assert_int_eq(weight_of("m/labels/stable"), 1);
    }
    expect_refusal(model_put("m/versions/1", scaler(3)), 409, "conflict", NULL, "did not write");
    ck_assert_int_eq(removal("m/versions/2").status, 200);
    ck_assert_int_eq(weight_of("m"), 1);
}

TEST(a_version_or_a_label_that_cannot_be_written_changes_nothing_by_halves)
{
    Faults *faults = start_faulty_server(FORMAT("--device cpu --models %s", shelf_path("")), false);
    model_store("m", scaler(1));
    for (int labelling = 0; labelling < 2; labelling++) {
        for (int step = 1;; step++) {
            ck_assert_int_eq(label("stable", 1).status / 100, 2);
            faults->writes_until_full = step;
            Response response =
                labelling ? label("stable", 2) : model_put("m/versions/2", scaler(2));
            if (faults->writes_until_full > 0)
                break;
            expect_refusal(response, 500, "storage_failure", NULL, "No space left");
            int served = weight_of(labelling ? "m/labels/stable" : "m");
            ck_assert(served == 1 || served == 2);
            ck_assert_int_eq(files_list(test_scope, shelf_path("m"), ".draft").count, 0);
            ck_assert_int_eq(files_list(test_scope, shelf_path("m/2"), ".draft").count, 0);
        }
        faults->writes_until_full = 0;
        ck_assert_int_eq(weight_of(labelling ? "m/labels/stable" : "m"), 2);
    }
}

/* Callers that keep a request under way at all times. Each must get one of two versions. */
enum { CALLERS = 8 };
typedef struct {
    int sockets[CALLERS];
    int old, new;
} Load;

static void call(const Load *load, int i)
{
    client_send_request(load->sockets[i],
                        i % 2 ? "POST /v1/models/m/labels/stable:run" : "POST /v1/models/m:run", "",
                        ONE);
}

static Load start_load(void)
{
    Load load = {0};
    for (int i = 0; i < CALLERS; i++) {
        load.sockets[i] = client_connect();
        call(&load, i);
    }
    return load;
}

static void turn(const Load *load)
{
    for (int i = 0; i < CALLERS; i++) {
        Response response = client_receive(load->sockets[i]);
        ck_assert_msg(response.status == 200, "%s", response.body);
        int version = member_int(response, "outputs/y/data/0");
        EXPECT(version == load->old || version == load->new, "version %d answered", version);
        call(load, i);
    }
}

static void change_under_load(const Load *load, const char *line, const char *body)
{
    int fd = client_connect();
    client_send_request(fd, line, "", body);
    do
        turn(load);
    while (!poll(&(struct pollfd){fd, POLLIN}, 1, 0));
    Response response = finish_request(fd);
    ck_assert_msg(response.status / 100 == 2, "%s: %s", line, response.body);
    turn(load);
}

TEST_EACH(under_load_a_version_is_stored_labelled_and_rolled_back_and_no_request_fails, 2)
{
    shelf_serve(FORMAT("--workers 2 %s", device_flag(row)));
    model_store("m", scaler(1));
    model_store("m/labels/stable", "{'version': 1}");
    Load load = start_load();
    load.old = 1;
    for (load.new = 2; load.new < 12; load.new ++) {
        const char *version = FORMAT("/v1/models/m/versions/%d", load.new);
        change_under_load(&load, FORMAT("PUT %s", version), scaler(load.new));
        ck_assert_int_eq(weight_of("m/labels/stable"), 1);
        change_under_load(&load, "PUT /v1/models/m/labels/stable",
                          FORMAT("{'version': %d}", load.new));
        ck_assert_int_eq(weight_of("m/labels/stable"), load.new);
        change_under_load(&load, "PUT /v1/models/m/labels/stable", "{'version': 1}");
        ck_assert_int_eq(weight_of("m/labels/stable"), 1);
        change_under_load(&load, FORMAT("DELETE %s", version), "");
        ck_assert_int_eq(weight_of("m"), 1);
    }
}

/* The test changes the folder as a second server would, all before this one has looked. */
TEST(a_replica_keeps_a_label_on_its_old_version_until_the_new_one_has_loaded)
{
    Faults *faults = start_faulty_server(FORMAT("--device cpu --models %s", shelf_path("")), false);
    model_store("m", scaler(1));
    model_store("m/labels/stable", "{'version': 1}");
    Load load = start_load();
    load.old = load.new = 1;
    faults->loads_to_hold = 1;
    model_store("other", scaler(2));
    size_t length;
    const char *file = files_read(test_scope, shelf_path("other"), STORED_MODEL_FILE, &length),
               *root = shelf_path("");
    change_write(test_scope, root, "m", 2, (FileContents){NULL, file, length});
    change_label(test_scope, root, "m", (VersionLabel){"stable", 2});
    ck_assert(change_remove(test_scope, root, "m", 1));
    while (!faults->loads_waiting)
        turn(&load);
    turn(&load);
    load.new = 2;
    faults->loads_go_on = true;
    while (strstr(get("/v1/models/m").body, requote("'version':'1'")))
        turn(&load);
    ck_assert_int_eq(weight_of("m/labels/stable"), 2);
}

TEST(a_label_that_is_meant_for_a_broken_version_stays_where_it_was)
{
    serve_two_versions();
    shelf_write_text("m/3/model.json", "{");
    shelf_write_text("m/stable.label", "3\r\n");
    shelf_write_text("m/canary.label", "3");
    await_reply("/v1/models", "'failed','versionLabels':['canary']", true);
    ck_assert_int_eq(weight_of("m/labels/stable"), 1);
    expect_refusal(model_post("m/labels/canary", ONE), 400, "invalid_model", NULL, "did not load");
    shelf_write_scaler("m/3", 3);
    while (weight_of("m/labels/stable") != 3)
        usleep(20000);
}

TEST(the_protocols_readiness_means_every_model_but_readyz_does_not)
{
    Faults *faults = start_faulty_server(FORMAT("--device cpu --models %s", shelf_path("")), false);
    model_store("m", scaler(1));
    get("/v2/health/ready");

    shelf_write_text("m/2/model.gradserve", "gradserve model 99\n");
    Response refusal = await_reply("/v2/health/ready", "failed to load", true);
    ck_assert_int_eq(refusal.status, 503);
    get("/readyz");
    ck_assert_int_eq(weight_of("m"), 1);
    ck_assert_int_eq(removal("m/versions/2").status, 200);
    get("/v2/health/ready");

    faults->loads_to_hold = 1;
    shelf_write_scaler("late", 2);
    await_reply("/v2/health/ready", "is loading", true);
    get("/readyz");
    faults->loads_go_on = true;
    await_reply("/v2/health/ready", "'ready':true", true);
    ck_assert_int_eq(http("POST /v2/repository/models/late/unload", "", "").status, 200);
    get("/v2/health/ready");
}
