/* Sharing native kernels between cores changes no bit of their results. */
#include "engine/base/system.h"
#include "tests/support/random.h"
#include "tests/support/runner.h"
#include "tests/support/test.h"

#include <sched.h>

/* Every skeleton, large enough to be shared. Helpers must flush the subnormals in `tiny` too. */
static const char *large_request(void)
{
    Draft draft = draft_create();
    draft_input(&draft, "x", random_tensor(SHAPE(2, 61, 67, 35)));
    draft_input(&draft, "taps", random_tensor(SHAPE(3, 3, 35, 1)));
    draft_input(&draft, "mix", random_tensor(SHAPE(1, 1, 35, 41)));
    draft_node(&draft, "a", "DepthwiseConv2dNative", "'x', 'taps'", "'pad': 'same', 'strides': 1");
    draft_node(&draft, "b", "Conv2D", "'a', 'mix'", "'pad': 'same', 'strides': 1");
    draft_node(&draft, "c", "Softmax", "'b'", NULL);
    draft_node(&draft, "y", "Max", "'c'", "'axis': 1");
    draft_node(&draft, "tiny", "Mul", "'x', 2e-38", NULL);
    return draft_json(&draft, "'outputs': ['y', 'tiny'], "
                              "'gradients': {'of': 'y', 'wrt': ['x', 'taps', 'mix']}");
}

static void keep_to_one_core(void)
{
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET(sched_getcpu(), &one);
    ck_assert_int_eq(sched_setaffinity(0, sizeof one, &one), 0);
}

TEST(results_are_the_same_on_all_cores_as_on_one)
{
    SKIP_UNLESS(system_cores() > 1, "two cores");
    const char *request = large_request();
    use_engine(NATIVE);
    const Result *shared = run_request(request);
    keep_to_one_core();
    use_engine(NATIVE);
    ck_assert_ptr_nonnull(strstr(device_status().name, "(1 core"));
    const Reply *alone = try_request(request);
    ck_assert_ptr_nonnull(alone);
    for (int i = 0; i < alone->result_count; i++)
        expect_tensor(alone->results[i].name, shared[i].tensor, alone->results[i].tensor, EXACTLY);
}
