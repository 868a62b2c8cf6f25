/* The host's interpreter gives what the devices give, and takes only the graphs meant for it. */
#include "tests/graphs/generate.h"
#include "tests/support/random.h"
#include "tests/support/runner.h"
#include "tests/support/test.h"

enum { BATCHES = 6, SEEDS_PER_BATCH = 6 };

/* The nodes from the input c0 to "last". */
static const char *chain(int length, bool irregular)
{
    static const char *const ops[] = {"Sin", "Cos", "Tanh", "Atan"};
    Text nodes = {.scope = test_scope};
    for (int i = 0; i < length; i++)
        text_printf(&nodes, "{'name': 'c%d', 'op': '%s', 'inputs': ['c%d']}, ", i + 1,
                    irregular ? RANDOM_CHOICE(ops) : ops[i % 2], i);
    return FORMAT("%s{'name': 'last', 'op': 'Abs', 'inputs': ['c%d']}", text_string(&nodes),
                  length);
}

static const char *inserted(const char *json, const char *after, const char *text)
{
    const char *rest = strstr(json, after) + strlen(after);
    return FORMAT("%.*s%s, %s", (int)(rest - json), json, text, rest);
}

/* The seeds are those of fusion.c, whose kernels are then compiled once for both. */
TEST_EACH(random_graphs_agree_interpreted_and_on_either_device, BATCHES)
{
    use_engine(row % 2 ? NATIVE : DEFAULT_ENGINE);
    const char *ballast = chain(5000, true);
    for (int seed = row * SEEDS_PER_BATCH;
         seed < (row + 1) * SEEDS_PER_BATCH && in_sample(seed, SEEDS_PER_BATCH); seed++) {
        const char *request = random_request((uint64_t)seed, 0);
        const Reply *wanted = try_request(request);
        request = inserted(request, "'inputs': {", "'c0': 1");
        request = inserted(request, "'nodes': [", ballast);
        const Reply *got = try_request(inserted(request, "'outputs': [", "'last'"));
        ck_assert_msg(wanted && got, "seed %d: %s", seed, test_scope->error.message);
        ck_assert_int_eq(got->kernels, 1);
        for (int i = 0; i < wanted->result_count; i++)
            expect_tensor(FORMAT("seed %d, result %d", seed, i), got->results[i + 1].tensor,
                          wanted->results[i].tensor,
                          relative_to_largest(&wanted->results[i].tensor, 4e-6));
    }
}

static int kernels_of(const char *nodes, int elements, const char *fields)
{
    Tensor x = tensor_zeros(DT_FLOAT32, SHAPE(elements));
    return try_request(FORMAT("{'inputs': {'c0': %s}, 'nodes': [%s], 'dryRun': true%s}",
                              tensor_json(&x, true), nodes, fields))
        ->kernels;
}

TEST(regular_graphs_large_tensors_and_loops_are_compiled)
{
    use_engine(NATIVE);
    ck_assert_int_eq(kernels_of(chain(1000, true), 4, ""), 1);
    ck_assert_int_gt(kernels_of(chain(1000, false), 4, ""), 1);
    ck_assert_int_gt(kernels_of(chain(1000, true), 1000, ""), 1);
    ck_assert_int_gt(kernels_of(chain(1000, true), 4, ", 'iterate': {'steps': 2}"), 1);
}

TEST_EACH(an_interpreted_graph_checks_its_indices_each_time_it_runs, 2)
{
    use_engine(row ? DISCRETE : DEFAULT_ENGINE);
    const char *nodes = chain(1000, true);
    for (int index = 0; index < 3; index++) {
        try_request(FORMAT("{'inputs': {'c0': [1, 2], 'i': %d}, 'nodes': [%s,"
                           "{'name': 'y', 'op': 'Gather', 'inputs': ['last', 'i']}]}",
                           index, nodes));
        expect_error("Gather", &test_scope->error, index < 2 ? ERR_NONE : ERR_INVALID_VALUE, NULL,
                     NULL);
    }
    ck_assert_int_eq(device_status().shaders_compiled, 0);
}
