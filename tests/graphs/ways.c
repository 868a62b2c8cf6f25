/* A kernel may be compiled for its sizes or for any, or be interpreted. All must agree. */
#include "tests/graphs/generate.h"
#include "tests/support/random.h"
#include "tests/support/runner.h"
#include "tests/support/test.h"

enum { SEEDS = 36 };

/* The seeds are those of fusion.c, whose kernels are then compiled once for both. */
TEST_EACH(random_graphs_agree_whichever_way_they_run, OTHER_WAYS)
{
    Variant way = ANY_SIZE_GLES + row;
    const Reply *wanted[SEEDS] = {0};
    use_engine(way == ANY_SIZE_GLES ? DEFAULT_ENGINE : NATIVE);
    for (int seed = 0; seed < SEEDS; seed++)
        if (in_sample(seed, way <= ANY_SIZE_NATIVE ? 18 : 6))
            ck_assert(wanted[seed] = try_request(random_request((uint64_t)seed, 0)));
    use_engine(way);
    for (int seed = 0; seed < SEEDS; seed++) {
        const Result *got = wanted[seed] ? run_request(random_request((uint64_t)seed, 0)) : NULL;
        for (int i = 0; got && i < wanted[seed]->result_count; i++)
            expect_tensor(FORMAT("seed %d, result %d (%s)", seed, i, engine_label()), got[i].tensor,
                          wanted[seed]->results[i].tensor,
                          relative_to_largest(&wanted[seed]->results[i].tensor, 4e-6));
    }
    DeviceStatus status = device_status();
    ck_assert_uint_eq(status.interpreted, way <= ANY_SIZE_NATIVE ? 0 : status.dispatches);
}
