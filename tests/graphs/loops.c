/* "iterate". */
#include "tests/graphs/requests.h"
#include "tests/support/test.h"

// clang-format off
#define DOUBLE FIRST(next, Mul, "'x', 2")
#define LOOP(steps, rest) "'iterate': {'steps': " #steps ", 'carry': {'x': 'next'}" rest "}"
#define LOOKUP FIRST(next, Sub, "'x', 1") THEN(y, Gather, "[10, 20, 30], 'x'")

static const RequestRow LOOPS[] = {
    {"outputs are those of the last step", "'x': [1, 3]", DOUBLE, "'outputs': ['x', 'next'], " LOOP(3, ", 'trace': ['x', 'next']"),
     {"[4, 12]", "[8, 24]", "[[1, 3], [2, 6], [4, 12]]", "[[2, 6], [4, 12], [8, 24]]"}, 3},
    {"one step carries nothing", "'x': [1, 3]", DOUBLE, LOOP(1, ""), {"[2, 6]"}, 1},
    {"gradients are those of the last step", "'x': 2", FIRST(next, Square, "'x'"), "'gradients': {'of': 'next', 'wrt': 'x'}, " LOOP(3, ""), {"256", "32"}, 3},
    {"two carries swap", "'a': 1, 'b': 2", "", "'outputs': ['a', 'b'], 'iterate': {'steps': 4, 'carry': {'a': 'b', 'b': 'a'}, 'trace': ['a']}",
     {"2", "1", "[1, 2, 1, 2]"}, 4},
    {"a carry takes another's old value", "'a': " INT(0) ", 'b': " INT(1), FIRST(sum, Add, "'a', 'b'"),
     "'iterate': {'steps': 45, 'carry': {'a': 'b', 'b': 'sum'}}", {INT(1836311903)}, 45},
    {"two carries share a next value", "'x': 1, 'y': 5", FIRST(next, Add, "'x', 'y'"), "'iterate': {'steps': 3, 'carry': {'x': 'next', 'y': 'next'}}", {"24"}, 3},
    {"a carry keeps its own value", "'x': [1, 3]", DOUBLE, "'iterate': {'steps': 3, 'carry': {'x': 'x'}}", {"[2, 6]"}, 3},
    {"the next value is a constant", "'x': [1, 3]", FIRST(next, OnesLike, "'x'"), "'outputs': ['x'], " LOOP(2, ""), {"[1, 1]"}, 2},
    {"the next value is a view of the old", "'x': [[1, 2], [3, 4]]", FIRST(next, Transpose, "'x'"), LOOP(3, ""), {"[[1, 3], [2, 4]]"}, 3},
    {"other inputs outlive a step", "'x': [[1, 1]], 'm': [[1, 1], [0, 2]]", FIRST(p, MatMul, "'x', 'm'") THEN(next, Cumsum, "'p'", "'axis': 1"), LOOP(3, ""), {"[[1, 22]]"}, 3},
    {"complex state", "'x': " COMPLEX64([1, 0, 0, 2]) ", 'i': " COMPLEX64([0, 1]), FIRST(next, Mul, "'x', 'i'"), LOOP(2, ", 'trace': ['x']"),
     {COMPLEX64([-1, 0, 0, -2]), COMPLEX64([[1, 0, 0, 2], [0, 1, -2, 0]])}, 2},
    {"bool state", "'x': [true, false]", FIRST(next, LogicalNot, "'x'"), LOOP(2, ", 'trace': ['x']"), {"[true, false]", "[[true, false], [false, true]]"}, 2},
    {"empty state", "'x': []", DOUBLE, LOOP(2, ", 'trace': ['x']"), {"[]", EMPTY(2, 0)}, 2},
    {"a bare number is carried as an index", "'x': 2", LOOKUP, LOOP(3, ", 'trace': ['y']"), {"10", "[30, 20, 10]"}, 3},

    {"until ends the loop and cuts the trace", "'x': 1", DOUBLE THEN(done, Greater, "'next', 5"), "'outputs': ['next'], " LOOP(100, ", 'until': 'done', 'trace': ['x']"), {"8", "[1, 2, 4]"}, 3},
    {"until holds at once", "'x': 1, 'done': true", DOUBLE, LOOP(100, ", 'until': 'done'"), {"2"}, 1},
    {"until never holds", "'x': 1, 'done': false", DOUBLE, LOOP(4, ", 'until': 'done'"), {"16"}, 4},
    {"until sees a carried bool before it changes", "'x': false", FIRST(next, LogicalNot, "'x'"), LOOP(9, ", 'until': 'x'"), {"false"}, 2},
    {"until stops before an index goes bad", "'x': 2", LOOKUP THEN(done, Equal, "'x', 0"), "'outputs': ['y'], " LOOP(9, ", 'until': 'done'"), {"10"}, 3},

    {"an index is bad in an early step only", "'x': 3", LOOKUP, LOOP(3, ""), .error = ERR_INVALID_VALUE, "/nodes/1/inputs/1"},
    {"an index goes bad in the last step", "'x': 1", LOOKUP, LOOP(3, ""), .error = ERR_INVALID_VALUE, "/nodes/1/inputs/1"},
    {"a carried index stops being whole", "'x': 1", FIRST(next, Mul, "'x', 0.5") THEN(y, Gather, "[1, 2], 'x'"), LOOP(2, ""), .error = ERR_INVALID_VALUE},
    {"the shape changes", "'x': [1, 3]", FIRST(next, Sum, "'x'"), LOOP(2, ""), .error = ERR_SHAPE_MISMATCH, "/iterate/carry/x"},
    {"the dtype changes", "'x': " INT(1), FIRST(next, Exp, "'x'"), LOOP(2, ""), .error = ERR_DTYPE_MISMATCH, "/iterate/carry/x"},
    {"a bare bool would have to hold a number", "'x': true", FIRST(next, Add, "'x', 0.5"), LOOP(2, ""), .error = ERR_DTYPE_MISMATCH, "/iterate/carry/x"},
    {"a node is carried", "'x': 1", DOUBLE, "'iterate': {'steps': 2, 'carry': {'next': 'x'}}", .error = ERR_UNKNOWN_NAME, "/iterate/carry/next"},
    {"until is a number", "'x': 1", DOUBLE, LOOP(2, ", 'until': 'next'"), .error = ERR_DTYPE_MISMATCH, "/iterate/until"},
    {"until is a list", "'x': 1, 'done': [true, true]", DOUBLE, LOOP(2, ", 'until': 'done'"), .error = ERR_SHAPE_MISMATCH, "/iterate/until"},
    {"no steps", "'x': 1", DOUBLE, LOOP(0, ""), .error = ERR_INVALID_REQUEST, "/iterate/steps"},
    {"too many steps", "'x': 1", DOUBLE, LOOP(1e9, ""), .error = ERR_LIMIT_EXCEEDED, "/iterate/steps"},
    {"a size depends on the data", "'x': [1, 3]", FIRST(next, Unique, "'x'"), LOOP(2, ""), .error = ERR_INVALID_REQUEST, "/nodes/0"},
};

/* m and v are Adam's running means, and the step length decays. */
#define ADAM \
    FIRST(fit, MatMul, "'points', 'w'") THEN(loss, SquaredDifference, "'fit', 'targets'") THEN(g, Grad, "'loss', 'w'") \
    THEN(m1, Mul, "'m', 0.9") THEN(m2, Mul, "'g', 0.1") THEN(m_next, Add, "'m1', 'm2'") \
    THEN(gg, Square, "'g'") THEN(v1, Mul, "'v', 0.999") THEN(v2, Mul, "'gg', 0.001") THEN(v_next, Add, "'v1', 'v2'") \
    THEN(size, Sqrt, "'v_next'") THEN(direction, Div, "'m_next', 'size'") THEN(step, Mul, "'direction', 'rate'") \
    THEN(rate_next, Mul, "'rate', 0.995") THEN(w_next, Sub, "'w', 'step'")
// clang-format on

TEST_EACH(every_loop_gives_its_answer_or_refusal, DEVICES_AND_LIMITS)
{
    use_engine(row);
    expect_requests(LOOPS, COUNT_OF(LOOPS));
}

TEST_EACH(adam_fits_a_line_in_one_request, BOTH_DEVICES)
{
    use_engine(row);
    const Result *w = run_request(
        "{'inputs': {'points': [[0, 1], [1, 1], [2, 1]], 'targets': [[-1], [1], [3]], 'rate': 0.1,"
        "'w': [[0], [0]], 'm': [[0], [0]], 'v': [[0], [0]]}, 'nodes': [" ADAM "], 'iterate': {"
        "'steps': 500, 'carry': {'w': 'w_next', 'm': 'm_next', 'v': 'v_next', 'rate': "
        "'rate_next'}}}");
    expect_tensor("w", w->tensor, tensor_from("[[2], [-1]]"), (Tolerance){.absolute = 1e-5});
}
