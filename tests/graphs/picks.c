/* Where one token of a layer is read, the others are not computed. */
#include "tests/graphs/twins.h"
#include "tests/support/random.h"
#include "tests/support/test.h"

enum { BATCH = 2, TOKENS = 24, WIDTH = 128 };

static const struct {
    const char *outputs;
    bool narrows;
} REQUESTS[] = {
    {"'y'", true},           {"'y', 'dx', 'dw'", true},   {"'second'", true},
    {"'y', 'layer'", false}, {"'both', 'both:1'", false},
};

/* The reference reads the token through a product with a mask, which is no pick. */
static Twins attention_and_a_pick(void)
{
    Twins t = twins_create(random_tensor(SHAPE(BATCH, TOKENS, WIDTH)));
    Tensor w = random_tensor(SHAPE(WIDTH, WIDTH));
    for (int i = 0; i < WIDTH * WIDTH; i++)
        w.data[i].f /= 16;
    twins_weight(&t, "w", w);
    twins_node(&t, "queries", "MatMul", "'x', 'w'", NULL);
    twins_node(&t, "scores", "MatMul", "'queries', 'x'", "'transposeB': true");
    twins_node(&t, "shares", "Softmax", "'scores'", NULL);
    twins_node(&t, "mixed", "MatMul", "'shares', 'x'", NULL);
    twins_node(&t, "sum", "Add", "'mixed', 'x'", NULL);
    twins_node(&t, "layer", "MatMul", "'sum', 'w'", NULL);
    Tensor mask = tensor_zeros(DT_FLOAT32, SHAPE(1, TOKENS));
    mask.data[5].f = 1;
    twins_weight(&t, "mask", mask);
    draft_node(&t.drafts[0], "token", "Slice", "'layer'",
               "'begin': [0, 5, 0], 'size': [-1, 1, -1]");
    draft_node(&t.drafts[1], "token", "MatMul", "'mask', 'layer'", NULL);
    twins_node(&t, "y", "Tanh", "'token'", NULL);
    twins_node(&t, "dx", "Grad", "'y', 'x'", NULL);
    twins_node(&t, "dw", "Grad", "'y', 'w'", NULL);
    twins_node(&t, "second", "Grad", "'dx', 'x', 'x'", NULL);
    return t;
}

static double product_flops(const Profile *profile)
{
    double flops = 0;
    for (int i = 0; i < profile->kernel_count; i++)
        flops += strcmp(profile->kernels[i].kind, "product") ? 0 : profile->kernels[i].flops;
    return flops;
}

TEST_EACH(only_the_token_that_is_read_is_computed, COUNT_OF(REQUESTS) * BOTH_DEVICES)
{
    const __typeof__(*REQUESTS) *request = &REQUESTS[row / BOTH_DEVICES];
    Twins t = attention_and_a_pick();
    for (int i = 0; i < 2 && strstr(request->outputs, "both"); i++)
        text_add(&t.drafts[i].nodes,
                 ", {'name': 'both', 'op': 'Grad', 'inputs': {'of': 'y', 'wrt': ['x', 'token']}}");
    const Profile *profile = twins_compare(&t, row % BOTH_DEVICES, false, request->outputs, 1e-5);
    ck_assert_int_eq(product_flops(profile) < 2.0 * BATCH * TOKENS * WIDTH * WIDTH,
                     request->narrows);
}
