/* Where a request's time goes, and compiling a model before its first request. */
#include "tests/server/shelf.h"
#include "tests/support/test.h"

#include <stdlib.h>

static const char *const DEVICES[] = {"--device gl", "--device cpu"};

// clang-format off
#define LAYER \
    "'nodes': [{'name': 'p', 'op': 'MatMul', 'inputs': ['x', 'w']}," \
    "{'name': 'y', 'op': 'Relu', 'inputs': ['p']}, {'name': 'unused', 'op': 'Exp', 'inputs': ['p']}]"
#define ROWS "[[1, 2, 3], [-4, -5, -6]]"
#define W "'w': [[1, 0], [0, 1], [1, 1]]"
#define RUN(fields) "{'inputs': {'x': " ROWS ", " W "}, " LAYER ", 'outputs': ['y']" fields "}"
// clang-format on

static double number(const cJSON *object, const char *key)
{
    const cJSON *value = json_get(object, key);
    ck_assert_msg(cJSON_IsNumber(value) && value->valuedouble >= 0, "%s is no amount", key);
    return value->valuedouble;
}

/* The first kernel that covers a node, or NULL. */
static const cJSON *kernel_of(Response response, const char *name)
{
    const cJSON *kernels = member(response, "profile/kernels"), *kernel, *node;
    cJSON_ArrayForEach (kernel, kernels)
        cJSON_ArrayForEach (node, json_get(kernel, "nodes"))
            if (!strcmp(node->valuestring, name))
                return kernel;
    return NULL;
}

static double sum_over_kernels(Response response, const char *key)
{
    const cJSON *kernels = member(response, "profile/kernels"), *kernel;
    double total = 0;
    cJSON_ArrayForEach (kernel, kernels)
        total += number(kernel, key);
    return total;
}

TEST_EACH(a_profile_names_the_kernels_and_the_nodes_that_they_cover, COUNT_OF(DEVICES))
{
    start_server(DEVICES[row]);
    ck_assert_ptr_null(json_get(post_run(RUN(", 'profile': false")).json, "profile"));
    Response response = post_run(RUN(", 'profile': true"));
    expect_member(response, "outputs/y", "[[4, 5], [0, 0]]");
    const cJSON *fused = kernel_of(response, "y");
    ck_assert_ptr_nonnull(fused);
    ck_assert_str_eq(json_get(fused, "kind")->valuestring, "product");
    ck_assert_double_ge(number(fused, "flops"), 2 * 2 * 3 * 2);
    ck_assert_double_gt(number(fused, "bytes"), 0);
    ck_assert_ptr_nonnull(kernel_of(response, "p"));
    ck_assert_ptr_null(kernel_of(response, "unused"));
    ck_assert_ptr_null(kernel_of(response, "p'"));

    response = post_run(RUN(", 'profile': true, 'gradients': {'of': 'y', 'wrt': 'w'}"));
    ck_assert_ptr_nonnull(kernel_of(response, "p'"));
}

TEST_EACH(only_a_first_run_has_a_phase_of_compiling, COUNT_OF(DEVICES))
{
    const double rounding = 0.002;
    start_server(DEVICES[row]);
    for (int run = 0; run < 2; run++) {
        Response response = post_run(RUN(", 'profile': true"));
        const cJSON *phases = member(response, "profile/phasesMs");
        ck_assert_int_eq(number(phases, "compile") > 0, run == 0);
        ck_assert_double_gt(
            number(phases, "plan") + number(phases, "queue") + number(phases, "device"), 0);
        ck_assert_double_le(sum_over_kernels(response, "ms"), number(phases, "device") + rounding);
    }
}

TEST_EACH(a_profile_agrees_with_the_plan_and_counts_every_step, COUNT_OF(DEVICES))
{
    start_server(DEVICES[row]);
    Response dry = post_run(RUN(", 'profile': true, 'dryRun': true"));
    ck_assert_int_eq(cJSON_GetArraySize(member(dry, "profile/kernels")),
                     member_int(dry, "plan/kernels"));
    ck_assert_double_eq(sum_over_kernels(dry, "flops"), member_int(dry, "plan/flops"));
    ck_assert_double_eq(sum_over_kernels(dry, "ms"), 0);
    Response loop =
        post_run(RUN(", 'profile': true, 'iterate': {'steps': 5, 'carry': {'x': 'x'}}"));
    ck_assert_double_eq(number(kernel_of(loop, "y"), "flops"),
                        5 * number(kernel_of(dry, "y"), "flops"));
    expect_refusal(http("POST /v1/run", "", RUN(", 'profile': 1")), 400, "invalid_request",
                   "/profile", NULL);
}

/* The cache on disk is new, or native kernels would not be counted. */
TEST_EACH(the_first_request_to_a_model_of_fixed_shape_compiles_nothing, COUNT_OF(DEVICES))
{
    static const char *const counts[] = {"plansCompiled", "devices/0/shadersCompiled",
                                         "devices/0/weightBytesUploaded"};
    setenv("XDG_CACHE_HOME", shelf_path(".cache"), 1);
    shelf_serve(FORMAT("%s --workers 2", DEVICES[row]));
    model_store("m", "{'inputs': {'x': {'dtype': 'float32', 'shape': [2, 3]}, " W "}, " LAYER
                     ", 'outputs': ['y']}");
    Response before = get("/v1/devices");
    ck_assert_int_eq(member_int(before, "devices/0/runs"), 0);
    for (int i = 0; i < 4; i++)
        expect_member(model_run("m", "{'inputs': {'x': {'dtype': 'float32', 'data': " ROWS "}}}"),
                      "outputs/y", "[[4, 5], [0, 0]]");
    Response after = get("/v1/devices");
    for (int i = 0; i < COUNT_OF(counts); i++) {
        int count = member_int(before, counts[i]), later = member_int(after, counts[i]);
        EXPECT(count > 0 && later == count, "%s went from %d to %d", counts[i], count, later);
    }
}
