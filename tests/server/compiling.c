/* Who runs a kernel, and when it is compiled. A script in the compiler's place holds it up. */
#include "tests/server/compiler.h"
#include "tests/server/traffic.h"
#include "tests/support/test.h"

#define COMPILING "device_kernels_compiling{device=\"0\"}"
#define SQUARES                                                                                    \
    "{'inputs': {'x': [1, -2]}, 'profile': true, 'nodes': [{'name': 'y', 'op': 'Square', "         \
    "'inputs': ['x']}]}"

/* One head of attention and a normalisation, for any batch and length. */
#define ATTENTION                                                                                  \
    "{'inputs': {'x': {'dtype': 'float32', 'shape': [-1, -1, 8]}}, 'nodes': ["                     \
    "{'name': 'w', 'op': 'RandomUniform', 'attrs': {'shape': [8, 8], 'seed': 1}},"                 \
    "{'name': 'q', 'op': 'MatMul', 'inputs': ['x', 'w']},"                                         \
    "{'name': 's', 'op': 'BatchMatMul', 'inputs': ['q', 'x'], 'attrs': {'transposeB': true}},"     \
    "{'name': 'p', 'op': 'Softmax', 'inputs': ['s']},"                                             \
    "{'name': 'a', 'op': 'BatchMatMul', 'inputs': ['p', 'x']},"                                    \
    "{'name': 'm', 'op': 'Mean', 'inputs': ['a'], 'attrs': {'axis': -1, 'keepDims': true}},"       \
    "{'name': 'c', 'op': 'Sub', 'inputs': ['a', 'm']},"                                            \
    "{'name': 'y', 'op': 'Tanh', 'inputs': ['c']}]}"

static int compiled(void)
{
    return member_int(get("/v1/devices"), "devices/0/shadersCompiled");
}

static const char *way_of_squares(void)
{
    Response response = post_run(SQUARES);
    expect_member(response, "outputs/y", "[1, 4]");
    return member(response, "profile/kernels/0/way")->valuestring;
}

/* A compiler that works until the file "held" exists, and goes on once that is gone. */
static const char *compiler_that_can_be_held(void)
{
    return compiler_script(
        FORMAT("while [ -e '%s' ]; do sleep 0.01; done; exec cc \"$@\"", shelf_path("held")));
}

static void attend(int batch, int length)
{
    Text zeros = {test_scope};
    for (int i = 0; i < batch * length * 8; i++)
        text_printf(&zeros, "%s%d", i ? "," : "", i % 3);
    model_run("m", FORMAT("{'inputs': {'x': {'shape': [%d, %d, 8], 'data': [%s]}},"
                          "'gradients': {'of': 'y', 'wrt': ['x']}}",
                          batch, length, text_string(&zeros)));
}

TEST_EACH(after_a_few_lengths_a_further_length_or_batch_compiles_no_kernel, 2)
{
    use_own_folders();
    shelf_serve(FORMAT("%s --specialise-after 1000", device_flag(row)));
    model_store("m", ATTENTION);
    static const int seen[][2] = {{2, 33}, {3, 40}, {5, 46}, {4, 63}},
                     further[][2] = {{2, 35}, {6, 37}, {3, 44}, {7, 51}, {4, 58}};
    for (int i = 0; i < COUNT_OF(seen); i++)
        attend(seen[i][0], seen[i][1]);
    int before = compiled();
    ck_assert_int_gt(before, 0);
    for (int i = 0; i < COUNT_OF(further); i++) {
        attend(further[i][0], further[i][1]);
        ck_assert_msg(compiled() == before, "%d rows of %d compiled a kernel", further[i][0],
                      further[i][1]);
    }
}

TEST(requests_are_answered_while_the_compiler_is_busy_and_equal_ones_compile_once)
{
    enum { REQUESTS = 24 };
    use_own_folders();
    start_server(FORMAT("--device cpu --compile auto --workers 4 --specialise-after 1000 %s",
                        compiler_that_can_be_held()));
    shelf_write_text("held", "");
    int sockets[REQUESTS];
    for (int i = 0; i < REQUESTS; i++)
        sockets[i] = send_run(SQUARES);
    for (int i = 0; i < REQUESTS; i++)
        expect_member(finish_request(sockets[i]), "outputs/y", "[1, 4]");
    ck_assert_str_eq(way_of_squares(), "interpreted");
    ck_assert_double_eq(metric(COMPILING), 1);
    shelf_remove("held");
    await_metric(COMPILING, 0, 0);
    ck_assert_str_eq(way_of_squares(), "compiled");
    ck_assert_int_eq(compiled(), 1);
}

TEST(a_graph_that_is_sent_once_is_not_compiled)
{
    use_own_folders();
    start_server("--device cpu --compile auto");
    ck_assert_str_eq(way_of_squares(), "interpreted");
    ck_assert_double_eq(metric(COMPILING), 0);
    ck_assert_int_eq(compiled(), 0);
}

TEST(a_compiler_that_fails_fails_no_request)
{
    use_own_folders();
    start_server(FORMAT("--device cpu --compile auto %s", compiler_script("exec cc \"$@\"")));
    compiler_script("exit 1");
    for (int i = 0; i < 2; i++)
        way_of_squares();
    await_log("a kernel was not compiled: the C compiler");
    await_metric("device_compile_failures_total{device=\"0\"}", 1, 1);
    ck_assert_str_eq(way_of_squares(), "interpreted");
}

TEST_EACH(the_interpreter_needs_no_compiler, 3)
{
    static const char *const flags[] = {"--compile never",
                                        "--compile auto --device cpu GRADSERVE_CC=/none",
                                        "--compile auto GRADSERVE_CC=/none"};
    use_own_folders();
    start_server(flags[row]);
    for (int i = 0; i < 4; i++)
        ck_assert_str_eq(way_of_squares(), "interpreted");
    ck_assert_int_eq(compiled(), 0);
}

TEST_EACH(a_plan_that_has_run_for_long_enough_gets_exact_sizes, 2)
{
    use_own_folders();
    start_server(FORMAT("%s --specialise-after 0.000000001",
                        row ? "--device cpu --compile auto" : "--device gl"));
    bool exact = cJSON_IsTrue(member(post_run(SQUARES), "profile/exactSizes"));
    ck_assert(!exact);
    for (int i = 0; i < 20 && !exact; i++) {
        await_metric(COMPILING, 0, 0);
        Response response = post_run(SQUARES);
        expect_member(response, "outputs/y", "[1, 4]");
        exact = cJSON_IsTrue(member(response, "profile/exactSizes"));
    }
    ck_assert(exact);
}

TEST_EACH(a_concat_of_many_lengths_takes_few_kernels, 2)
{
    enum { PIECES = 100 };
    use_own_folders();
    start_server(FORMAT("%s --specialise-after 0", device_flag(row)));
    Text inputs = {test_scope}, names = {test_scope};
    for (int i = 1; i <= PIECES; i++) {
        text_printf(&inputs, "%s'x%d': [%d", i > 1 ? "," : "", i, i);
        for (int j = 1; j < i; j++)
            text_printf(&inputs, ",%d", i);
        text_printf(&inputs, "]");
        text_printf(&names, "%s'x%d'", i > 1 ? "," : "", i);
    }
    int before = compiled();
    Response response = post_run(
        FORMAT("{'inputs': {%s}, 'nodes': [{'name': 'y', 'op': 'Concat', 'inputs': [%s]}]}",
               text_string(&inputs), text_string(&names)));
    const cJSON *element = member(response, "outputs/y/data/0");
    for (int i = 1; i <= PIECES; i++)
        for (int j = 0; j < i; j++, element = element->next)
            ck_assert_int_eq(element->valueint, i);
    ck_assert_int_le(compiled() - before, 8);
}
