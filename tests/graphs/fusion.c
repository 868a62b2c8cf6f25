/* However a graph is cut into kernels, and on either device, its results are the same to rounding.
 */
#include "tests/graphs/generate.h"
#include "tests/support/runner.h"
#include "tests/support/test.h"

enum { BATCHES = 6, SEEDS_PER_BATCH = 6 };

static void compare(int seed, const char *request, const Result *wanted)
{
    const Reply *reply = try_request(request);
    bool agrees = EXPECT(reply, "seed %d: %s", seed, test_scope->error.message);
    for (int i = 0; agrees && i < reply->result_count; i++)
        agrees = expect_tensor(FORMAT("seed %d, result %d (%s)", seed, i, engine_label()),
                               reply->results[i].tensor, wanted[i].tensor,
                               relative_to_largest(&wanted[i].tensor, 4e-6));
    EXPECT(agrees, "its nodes: %s", strstr(request, "'nodes'"));
}

TEST_EACH(random_graphs_agree_unfused_fused_natively_at_the_minimum_limits_and_in_shared_tiles,
          BATCHES)
{
    const char *requests[SEEDS_PER_BATCH];
    const Result *unfused[SEEDS_PER_BATCH];
    int first = row * SEEDS_PER_BATCH, seeds = in_sample(1, SEEDS_PER_BATCH) ? SEEDS_PER_BATCH : 1;
    use_engine(UNFUSED);
    for (int i = 0; i < seeds; i++) {
        requests[i] = random_request((uint64_t)first + i, 0);
        unfused[i] = run_request(requests[i]);
    }
    for (Variant variant = DEFAULT_ENGINE; variant <= SHARED_TILES; variant++) {
        use_engine(variant);
        for (int i = 0; i < seeds; i++)
            compare(first + i, requests[i], unfused[i]);
    }
}

TEST_EACH(careful_plans_agree_with_the_usual_ones, BATCHES / 2)
{
    const Result *usual[SEEDS_PER_BATCH];
    int first = row * SEEDS_PER_BATCH, seeds = in_sample(1, SEEDS_PER_BATCH) ? SEEDS_PER_BATCH : 1;
    use_engine(NATIVE);
    for (int i = 0; i < seeds; i++)
        usual[i] = run_request(random_request((uint64_t)first + i, 0));
    use_engine(CAREFUL);
    for (int i = 0; i < seeds; i++)
        compare(first + i, random_request((uint64_t)first + i, 0), usual[i]);
}

TEST(the_unfused_engine_really_has_a_kernel_for_each_node)
{
    const char *request = "{'inputs': {'x': [1, 2]}, 'nodes': ["
                          "{'name': 'a', 'op': 'Abs', 'inputs': ['x']},"
                          "{'name': 'b', 'op': 'Floor', 'inputs': ['a']},"
                          "{'name': 'c', 'op': 'Neg', 'inputs': ['b']}]}";
    use_engine(UNFUSED);
    ck_assert_int_eq(try_request(request)->kernels, 3);
    use_engine(DEFAULT_ENGINE);
    ck_assert_int_eq(try_request(request)->kernels, 1);
}
