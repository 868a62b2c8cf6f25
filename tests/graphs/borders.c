/* The ends of tensors: slices that meet or overlap, and padding around them. */
#include "tests/graphs/requests.h"
#include "tests/support/random.h"
#include "tests/support/test.h"

// clang-format off
#define BOX(name, begin, size) THEN(name, Slice, "'x'", "'begin': " #begin ", 'size': " #size)
#define WEIGHTED(...) THEN(all, Concat, __VA_ARGS__) THEN(y, Mul, "'all', 'k'")
#define BY_X "'outputs': [], 'gradients': {'of': 'y', 'wrt': 'x'}"

static const RequestRow SLICES[] = {
    {"with gaps", "'x': [0, 0, 0, 0, 0, 0], 'k': [1, 2, 3]", FIRST(a, Slice, "'x'", "'begin': 3, 'size': 2") BOX(b, 1, 1) WEIGHTED("'a', 'b'"), BY_X, {"[0, 3, 0, 1, 2, 0]"}},
    {"that overlap", "'x': [0, 0, 0, 0], 'k': [1, 2, 3, 4, 5]", FIRST(a, Slice, "'x'", "'begin': 0, 'size': 2") BOX(b, 1, 2) BOX(c, 3, 1) WEIGHTED("'a', 'b', 'c'"), BY_X, {"[1, 5, 4, 5]"}},
    {"along two axes", "'x': [[0, 0], [0, 0]], 'k': [[1, 2], [3, 4], [5, 6]]", FIRST(a, Slice, "'x'", "'begin': [1, 0], 'size': [1, 2]") THEN(b, Slice, "'x'", "'begin': [0, 0], 'size': [1, 2]") THEN(c, Slice, "'x'", "'begin': [0, 1], 'size': [2, 1]") THEN(t, Transpose, "'c'") WEIGHTED("'a', 'b', 't'"), BY_X, {"[[3, 9], [1, 8]]"}},
};
// clang-format on

TEST_EACH(the_gradients_of_slices_add_up, BOTH_DEVICES)
{
    use_engine(row);
    expect_requests(SLICES, COUNT_OF(SLICES));
}

/* A native kernel loads up to 32 elements past a tensor's ends, and beyond that tests first. */
TEST_EACH(padding_hides_what_lies_beside_a_tensor, 2)
{
    enum { ROWS = 3, WIDTH = 40 };
    use_engine(row ? INTERPRETER : NATIVE);
    for (int pad = 31; pad <= 34; pad++) {
        Tensor x = random_tensor(SHAPE(ROWS, WIDTH)),
               wanted = tensor_zeros(DT_FLOAT32, SHAPE(ROWS, WIDTH + 2 * pad));
        for (int i = 0; i < ROWS * WIDTH; i++)
            wanted.data[i + (2 * (i / WIDTH) + 1) * pad] = x.data[i];
        Draft draft = draft_create();
        draft_input(&draft, "x", x);
        draft_node(&draft, "y", "Pad", "'x'", FORMAT("'paddings': [[0, 0], [%d, %d]]", pad, pad));
        expect_tensor("y", run_request(draft_json(&draft, "'outputs': ['y']"))->tensor, wanted,
                      EXACTLY);
    }
}
