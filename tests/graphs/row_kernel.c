/* Reductions along rows share a kernel with what follows them in each row. The native device has no
 * such kernel, so it gives the values to compare with. */
#include "tests/graphs/requests.h"
#include "tests/support/random.h"
#include "tests/support/test.h"

#define ALONG "'axis': -1, 'keepDims': true"

static const struct {
    const char *what, *nodes, *fields;
    int kernels; /* on llvmpipe, for rows that one invocation takes */
} GRAPHS[] = {
    // clang-format off
    {"softmax", FIRST(y, Softmax, "'x'"), "'outputs': ['y']", 1},
    {"a normalisation and its parts", FIRST(mean, Mean, "'x'", ALONG) THEN(c, Sub, "'x', 'mean'") THEN(q, Square, "'c'") THEN(v, Mean, "'q'", ALONG)
     THEN(r, Rsqrt, "'v'") THEN(u, Mul, "'c', 'r'") THEN(y, Mul, "'u', 'w'"), "'outputs': ['y', 'r', 'c']", 1},
    {"a gradient", FIRST(s, Softmax, "'x'") THEN(y, Mul, "'s', 'w'"), "'outputs': ['s'], 'gradients': {'of': 'y', 'wrt': ['x']}"},
    {"a bool for each row", FIRST(m, Max, "'x'", ALONG) THEN(b, Greater, "'m', 0.95") THEN(y, Select, "'b', 'x', 'w'"), "'outputs': ['y', 'b']", 1},
    {"the sum of another row", FIRST(s, Sum, "'x'", ALONG) THEN(t, Reverse, "'s'", "'dims': [1]") THEN(y, Sub, "'x', 't'"), "'outputs': ['y']"},
    {"elements of another row", FIRST(s, Max, "'x'", ALONG) THEN(c, Sub, "'x', 's'") THEN(t, Reverse, "'c'", "'dims': [1]") THEN(d, Mul, "'c', 't'")
     THEN(y, Min, "'d'", ALONG), "'outputs': ['y']"},
    // clang-format on
};

/* Rows that a team covers in one pass, unevenly, and in many. The last is too long for one alone.
 */
static const int SHAPES[][3] = {{1, 1, 16}, {2, 67, 28}, {1, 5, 1000}, {1, 2, 4100}};

TEST_EACH(work_along_rows_agrees_with_the_native_device, COUNT_OF(SHAPES))
{
    static const Variant variants[] = {DEFAULT_ENGINE, SHARED_TILES, MINIMUM_LIMITS};
    const int *size = SHAPES[row];
    const char *requests[COUNT_OF(GRAPHS)];
    const Result *wanted[COUNT_OF(GRAPHS)];
    use_engine(NATIVE);
    for (int i = 0; i < COUNT_OF(GRAPHS); i++) {
        Draft draft = draft_create();
        draft_input(&draft, "x", random_tensor(SHAPE(size[0], size[1], size[2])));
        draft_input(&draft, "w", random_tensor(SHAPE(size[2])));
        text_add(&draft.nodes, GRAPHS[i].nodes);
        wanted[i] = run_request(requests[i] = draft_json(&draft, GRAPHS[i].fields));
    }
    for (int v = 0; v < COUNT_OF(variants); v++) {
        if (!in_sample(v + row, COUNT_OF(variants)))
            continue;
        use_engine(variants[v]);
        for (int i = 0; i < COUNT_OF(GRAPHS); i++) {
            const char *label = FORMAT("%s (%s)", GRAPHS[i].what, engine_label());
            const Reply *got = try_request(requests[i]);
            ck_assert_msg(got, "%s: %s", label, test_scope->error.message);
            for (int k = 0; k < got->result_count; k++)
                expect_tensor(label, got->results[k].tensor, wanted[i][k].tensor,
                              relative_to_largest(&wanted[i][k].tensor, 4e-6));
            if (GRAPHS[i].kernels && variants[v] == DEFAULT_ENGINE && size[2] <= 1024)
                EXPECT(got->kernels == GRAPHS[i].kernels, "%s has %d kernels", label, got->kernels);
        }
    }
}
