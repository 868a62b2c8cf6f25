/* What is known only once values are: sizes that depend on the data, and bad indices. */
#include "tests/graphs/requests.h"
#include "tests/support/test.h"

// clang-format off
#define DISTINCT FIRST(u, Unique, "'x'")
#define CHAIN DISTINCT THEN(big, Greater, "'u', 1") THEN(at, Where, "'big'") THEN(y, GatherNd, "'u', 'at'")
#define BAD_GATHER FIRST(bad, Gather, "'x', 'i'") THEN(y, Neg, "'x'")

static const RequestRow STAGES[] = {
    {"two stages in a chain", "'x': [3, 1, 3, 2]", CHAIN, "'outputs': ['y', 'u:1']", {"[3, 2]", INT([0, 1, 0, 2])}},
    {"the same request with other sizes", "'x': [1, 1, 5, 1]", CHAIN, "'outputs': ['y', 'u:1']", {"[5]", INT([0, 0, 1, 0])}},
    {"the same request with nothing left", "'x': [0, 0, 0, 0]", CHAIN, "'outputs': ['y', 'u:1']", {"[]", INT([0, 0, 0, 0])}},
    {"two stages side by side, listed after their user", "'x': [3, 3], 'z': [1, 2, 1]", FIRST(y, Concat, "'v', 'u'") THEN(u, Unique, "'x'") THEN(v, Unique, "'z'"),
     "'outputs': ['y']", {"[1, 2, 3]"}},
    {"a gradient goes through two stages", "'x': [3, 1, 3, 2]", CHAIN THEN(s, Square, "'y'"), "'gradients': {'of': 's', 'wrt': 'x'}", {"[9, 4]", "[6, 0, 0, 4]"}},
    {"a stage reads a gradient", "'x': [1, -2, 3]", FIRST(a, Abs, "'x'") THEN(g, Grad, "'a', 'x'") THEN(u, Unique, "'g'"), "'outputs': ['u']", {"[1, -1]"}},
    {"every stage sees the same random numbers", "", FIRST(x, RandomUniform, "", "'shape': [64]") THEN(high, Greater, "'x', 0.5") THEN(at, Where, "'high'")
     THEN(picked, GatherNd, "'high', 'at'") THEN(y, All, "'picked'"), "'outputs': ['y']", {"true"}},
    {"a shape fails to fit after a stage", "'x': [3, 1, 3]", DISTINCT THEN(y, Add, "'u', 'x'"), "'outputs': ['y']", .error = ERR_SHAPE_MISMATCH, "/nodes/1"},

    {"a bad index that is needed", "'x': [1, 2], 'i': [2]", BAD_GATHER, "'outputs': ['bad']", .error = ERR_INVALID_VALUE, "/nodes/0/inputs/1"},
    {"a bad index that only a gradient needs", "'x': [1, 2], 'i': [2]", BAD_GATHER, "'gradients': {'of': 'bad', 'wrt': 'x'}", .error = ERR_INVALID_VALUE},
    {"a bad index that only a stage needs", "'x': [1, 2], 'i': [2]", BAD_GATHER THEN(at, Where, "'bad'"), "'outputs': ['at']", .error = ERR_INVALID_VALUE},
    {"a bad index into zeros", "'i': [2]", FIRST(x, Fill, "", "'shape': [2], 'value': 0") THEN(y, Gather, "'x', 'i'"), "'outputs': ['y']", .error = ERR_INVALID_VALUE},
    {"a bad index that is not needed", "'x': [1, 2], 'i': [2]", BAD_GATHER, "'outputs': ['y']", {"[-1, -2]"}},
    {"a bad index before a stage that is not needed", "'x': [1, 2], 'i': [2]", FIRST(y, Neg, "'x'") THEN(bad, Gather, "'x', 'i'") THEN(u, Unique, "'bad'"), "'outputs': ['y']", {"[-1, -2]"}},
    {"bad ids in a stage that is not needed", "'x': [1, 2]", FIRST(y, Neg, "'x'") THEN(bad, SparseSegmentSum, "'x', [0], [-1]"), "'outputs': ['y']", {"[-1, -2]"}},
};
// clang-format on

TEST_EACH(every_staged_request_gives_its_answer_or_refusal, DEVICES_AND_LIMITS)
{
    use_engine(row);
    expect_requests(STAGES, COUNT_OF(STAGES));
}

TEST(a_dry_run_finds_the_sizes_that_depend_on_the_data)
{
    use_engine(DEFAULT_ENGINE);
    Tensor y = run_request("{'inputs': {'x': [3, 1, 3, 2]}, 'nodes': [" CHAIN "], 'dryRun': true}")
                   ->tensor;
    ck_assert(shape_equal(&y.shape, &SHAPE(2)));
    ck_assert_ptr_null(y.data);
}
