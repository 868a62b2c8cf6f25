/* The Jacobian of a batch's losses by the weights. */
#include "tests/graphs/requests.h"
#include "tests/support/random.h"
#include "tests/support/test.h"

/* The nodes turn "x" [batch, 4, 3] and the weights "w" [3, 3] into "z" [batch, ...]. */
typedef struct {
    const char *what, *nodes;
    bool mixes;
} Network;

// clang-format off
#define LAYER FIRST(p, MatMul, "'x', 'w'") THEN(h, Tanh, "'p'")
#define RECURRENT(rest) LAYER THEN(t, Transpose, "'h'", "'perm': [1, 0, 2]") THEN(u0, Sum, "'x'", "'axis': 1") \
    THEN(z, Loop, "", "'scan': {'row': 't'}, 'carry': {'u': {'start': 'u0', 'next': 'next'}}, 'body': [" FIRST(m, MatMul, "'u', 'w'") rest THEN(next, Sin, "'s'") "]")

static const Network NETWORKS[] = {
    {"two layers share their weights", LAYER THEN(z, MatMul, "'h', 'w'")},
    {"attention", LAYER THEN(s, Einsum, "'h', 'x'", "'equation': 'bqd,bkd->bqk'") THEN(a, Softmax, "'s'") THEN(z, MatMul, "'a', 'h'")},
    {"a convolution", LAYER THEN(i, Reshape, "'h'", "'shape': [-1, 4, 3, 1]") THEN(f, Reshape, "'w'", "'shape': [3, 3, 1, 1]") THEN(z, Conv2D, "'i', 'f'", "'pad': 'same'")},
    {"an embedding", FIRST(i, ArgMax, "'x'", "'axis': 2") THEN(e, Gather, "'w', 'i'") THEN(z, Mul, "'e', 'x'")},
    {"pieces, a scan and a sort", LAYER THEN(c, Concat, "'h', 'x'", "'axis': 1") THEN(s, Cumsum, "'c'", "'axis': 1") THEN(z, TopK, "'s'", "'k': 2")},
    {"a recurrent layer", RECURRENT(THEN(s, Add, "'m', 'row'"))},
    {"a mean over the batch in a loop", RECURRENT(THEN(mean, Mean, "'m'", "'axis': 0") THEN(s, Add, "'mean', 'row'")), true},
    {"a mean over the batch below a wide layer", LAYER THEN(m, Mean, "'h'", "'axis': 0") THEN(c, Sub, "'h', 'm'") THEN(t, Tile, "'c'", "'reps': [1, 20, 1]") THEN(u, MatMul, "'t', 'w'") THEN(z, Sin, "'u'"), true},
    {"a scan along the batch", LAYER THEN(z, Cumsum, "'h'", "'axis': 0"), true},
};
// clang-format on

/* "of" has `each` losses for each example. */
static Draft draft_of(const Network *network, int batch, int each)
{
    Draft draft = draft_create();
    draft_input(&draft, "x", random_tensor(SHAPE(batch, 4, 3)));
    draft_input(&draft, "w", random_tensor(SHAPE(3, 3)));
    text_add(&draft.nodes, network->nodes);
    draft_node(&draft, "terms", "Reshape", "'z'", FORMAT("'shape': [%d, %d, -1]", batch, each));
    draft_node(&draft, "of", "Sum", "'terms'", "'axis': 2");
    draft_node(&draft, "rows", "Jacobian", "'of', 'w'", NULL);
    return draft;
}

/* Any weighted sum of the rows is a gradient, which is found without cutting the batch. The same
 * holds for the derivatives of both. */
TEST_EACH(each_row_is_the_gradient_of_its_loss, BOTH_DEVICES *COUNT_OF(NETWORKS))
{
    enum { BATCH = 7 };
    const Network *network = &NETWORKS[row / BOTH_DEVICES];
    int each = row / BOTH_DEVICES == 0 ? 3 : 1;
    use_engine(row % BOTH_DEVICES);
    Draft draft = draft_of(network, BATCH, each);
    draft_input(&draft, "dy", random_tensor(SHAPE(BATCH, each)));
    draft_node(&draft, "got", "Einsum", "'dy', 'rows'", "'equation': 'bk,bkij->ij'");
    draft_node(&draft, "wanted", "Grad", "'of', 'w', 'dy'", NULL);
    draft_node(&draft, "got2", "Grad", "'got', 'x'", NULL);
    draft_node(&draft, "wanted2", "Grad", "'wanted', 'x'", NULL);
    const Result *r =
        run_request(draft_json(&draft, "'outputs': ['got', 'wanted', 'got2', 'wanted2']"));
    for (int i = 0; i < 4; i += 2)
        expect_tensor(network->what, r[i].tensor, r[i + 1].tensor,
                      relative_to_largest(&r[i + 1].tensor, 2e-5));
}

static const Reply *planned(Draft draft)
{
    const Reply *reply = try_request(draft_json(&draft, "'outputs': ['rows'], 'dryRun': true"));
    ck_assert_msg(reply, "%s", test_scope->error.message);
    return reply;
}

/* Going by columns would be linear too, but would take a pass for each of the nine weights. */
TEST(the_work_is_that_of_a_few_gradients_unless_examples_mix)
{
    use_engine(NATIVE);
    for (const Network *network = NETWORKS; network < NETWORKS + COUNT_OF(NETWORKS); network++) {
        Draft whole = draft_of(network, 500, 1);
        const Reply *gradient = try_request(draft_json(
            &whole, "'outputs': [], 'gradients': {'of': 'of', 'wrt': 'w'}, 'dryRun': true"));
        double ratio = planned(draft_of(network, 500, 1))->flops / gradient->flops;
        EXPECT(network->mixes || ratio < 3, "%s takes %g times a gradient", network->what, ratio);
    }
}

static const Reply *convolution_of(int batch)
{
    Draft draft = draft_create();
    draft_input(&draft, "w", random_tensor(SHAPE(3, 3, 16, 32)));
    draft_node(&draft, "x", "RandomUniform", "",
               FORMAT("'shape': [%d, 32, 32, 16], 'seed': 1", batch));
    draft_node(&draft, "y", "Conv2D", "'x', 'w'", "'pad': 'same'");
    draft_node(&draft, "errors", "Square", "'y'", NULL);
    draft_node(&draft, "of", "Sum", "'errors'", "'axis': [1, 2, 3]");
    draft_node(&draft, "rows", "Jacobian", "'of', 'w'", NULL);
    return planned(draft);
}

TEST_EACH(time_and_memory_are_linear_in_the_batch, BOTH_DEVICES)
{
    use_engine(row);
    const Reply *few = convolution_of(12), *many = convolution_of(96);
    ck_assert_double_le(many->flops, 9 * few->flops);
    ck_assert_uint_le(many->bytes, 9 * few->bytes);
}
