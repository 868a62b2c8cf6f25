/* The store while files and models change under it, from several sides at once. */
#include "server/store/store.h"
#include "tests/server/shelf.h"
#include "tests/server/traffic.h"
#include "tests/support/runner.h"
#include "tests/support/test.h"

#include <pthread.h>
#include <stdio.h>
#include <unistd.h>

static void write_weight(const char *file, float value)
{
    shelf_write(file, &value, sizeof value);
}

/* y = a - b, with each weight in a shard of its own. It is 0 unless old and new are mixed. */
static void write_difference(float value)
{
    write_weight("m/a.bin", value);
    write_weight("m/b.bin", value);
    shelf_write_text(
        "m/model.json",
        "{'modelTopology': {'node': [{'name': 'a', 'op': 'Const'}, {'name': 'b', 'op': 'Const'},"
        "{'name': 'y', 'op': 'Sub', 'input': ['a', 'b']}]}, 'weightsManifest': [{'paths': "
        "['a.bin', 'b.bin'],"
        "'weights': [{'name': 'a', 'shape': []}, {'name': 'b', 'shape': []}]}]}");
}

/* Returns a. */
static int expect_no_mixture(void)
{
    Response response = model_run("m", "{'outputs': ['y', 'a']}");
    ck_assert_int_eq(member_int(response, "outputs/y/data/0"), 0);
    return member_int(response, "outputs/a/data/0");
}

static void await_weight(int value)
{
    while (expect_no_mixture() != value)
        usleep(20000);
}

static Faults *serve_and_hold_a_load(void)
{
    Faults *faults = start_faulty_server(FORMAT("--device cpu --models %s", shelf_path("")), false);
    await_reply("/readyz", "'ready'", true);
    faults->loads_to_hold = 1;
    return faults;
}

static void await_held_load(const Faults *faults)
{
    while (!faults->loads_waiting)
        usleep(1000);
}

TEST(files_that_are_overwritten_one_by_one_are_never_served_as_a_mixture)
{
    write_difference(1);
    shelf_serve("--device cpu");
    await_weight(1);
    for (int i = 0; i < 30; i++, usleep(50000)) { /* for longer than the time between scans */
        write_weight("m/a.bin", 2);
        ck_assert_int_eq(expect_no_mixture(), 1);
    }
    write_weight("m/b.bin", 2);
    await_weight(2);
}

TEST(a_load_is_dropped_if_its_files_changed_meanwhile)
{
    write_difference(1);
    Faults *faults = serve_and_hold_a_load();
    write_weight("m/a.bin", 2);
    await_held_load(faults);
    write_weight("m/b.bin", 2);
    faults->loads_go_on = true;
    await_weight(2);
}

TEST(other_files_in_a_models_folder_may_keep_changing)
{
    write_difference(1);
    shelf_serve("--device cpu");
    await_weight(1);
    write_difference(2);
    for (int i = 0; expect_no_mixture() != 2; i++, usleep(50000))
        shelf_write_text("m/training.log", FORMAT("%d", i));
}

TEST(a_slow_load_holds_up_no_other_model)
{
    Faults *faults = serve_and_hold_a_load();
    shelf_write_scaler("slow", 2);
    await_held_load(faults);
    int waiting = client_connect();
    client_send_request(waiting, "POST /v1/models/slow:run", "", "{'inputs': {'x': [1]}}");

    expect_refusal(model_post("slwo", "{}"), 404, "not_found", NULL, "did you mean");
    model_store("linear", LINEAR);
    model_store("copy", "{'base': 'linear'}");
    ck_assert_int_eq(http("DELETE /v1/models/linear", "", "").status, 200);
    shelf_write_scaler("unasked", 3);
    await_reply("/v1/models", "'unasked','version':1,'state':'ready'", true);

    ck_assert_int_eq(faults->loads_waiting, 1);
    faults->loads_go_on = true;
    expect_member(finish_request(waiting), "outputs/y", "[2]");
}

TEST(puts_of_different_names_at_once_keep_to_the_limit_on_models)
{
    enum { PUTS = 12, MOST = 5 };
    shelf_serve(FORMAT("--device cpu --max-models %d", MOST));
    int sockets[PUTS], stored = 0;
    for (int i = 0; i < PUTS; i++)
        client_send_request(sockets[i] = client_connect(), FORMAT("PUT /v1/models/m%d", i), "",
                            LINEAR);
    for (int i = 0; i < PUTS; i++)
        stored += finish_request(sockets[i]).status == 201;
    ck_assert_int_eq(stored, MOST);
    ck_assert_int_eq(files_list(test_scope, shelf_path(""), NULL).count, MOST);
}

TEST(a_stored_node_that_cannot_be_read_fails_only_the_requests_that_need_it)
{
    shelf_write_text("m/model.gradserve",
                     "gradserve model 1\n{'source': null, 'inputs': [], 'weights': [], 'nodes': [["
                     "{'name': 'y', 'op': 'Abs', 'inputs': [-2]}, {'name': 'z', 'op': 'Abs', "
                     "'inputs': [[1, [2]]]}]],"
                     "'outputs': ['y'], 'labels': []}\n");
    shelf_serve("--device cpu");
    expect_member(model_run("m", "{}"), "outputs/y", "2");
    expect_refusal(model_post("m", "{'outputs': ['z']}"), 400, "invalid_tensor",
                   "/(model)/1/inputs/0/1", NULL);
}

/* What a server does to one name, without its HTTP. */
typedef struct {
    Scope scope;
    Engine *engine;
    Store *store;
    HostTask task;
    pthread_barrier_t *finished;
    Error error;
    int value;
    long version; /* that it stores and labels, or NO_VERSION */
} Rival;

static void put_or_delete(void *argument)
{
    Rival *r = argument;
    if (r->value % 4 < 2) {
        store_delete(r->store, &r->scope, "m", NO_VERSION);
        return;
    }
    Input weight = {{DT_INT32, SCALAR, &(Word){.i = r->value}}, .name = "y"};
    FileContents file;
    Request request = {&weight, 1, .text = "{\"outputs\":[\"y\"]}"};
    Model *model = model_compose(r->engine, &r->scope, &request, &file);
    store_put(r->store, &r->scope, "m", r->version, model, file);
    store_label(r->store, &r->scope, "m", (VersionLabel){"stable", r->version});
}

static void compete(HostTask *task)
{
    Rival *r = (Rival *)((char *)task - offsetof(Rival, task));
    for (int round = 0; round < 400; round++, r->value += 2 + 2 * (round % 5 == 0)) {
        if (!scope_try(&r->scope, put_or_delete, r))
            r->error = r->scope.error;
        scope_free(&r->scope);
    }
    pthread_barrier_wait(r->finished);
}

TEST_EACH(two_servers_may_put_and_delete_one_name_in_one_folder, 2)
{
    Engine *engine = use_engine(NATIVE);
    pthread_barrier_t finished;
    pthread_barrier_init(&finished, NULL, 3);
    ck_assert_ptr_nonnull(freopen("/dev/null", "w", stderr)); /* a line for each load */
    Rival rivals[2];
    for (int i = 0; i < 2; i++) {
        rivals[i] =
            (Rival){.engine = engine,
                    .store = store_start(engine, shelf_path(""), (StoreLimits){10, 1 << 20, 10}),
                    .task.perform = compete,
                    .finished = &finished,
                    .value = i,
                    .version = row ? i + 1 : NO_VERSION};
        store_submit(rivals[i].store, "m", &rivals[i].task);
    }
    pthread_barrier_wait(&finished);
    for (int i = 0; i < 2; i++) {
        store_stop(rivals[i].store);
        ck_assert_msg(!rivals[i].error.code, "%s", rivals[i].error.message);
    }
}
