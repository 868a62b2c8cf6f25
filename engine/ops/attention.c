/* Scaled dot-product attention: each query takes a mean of the values, weighted by the softmax of
 * its products with their keys. The op is that of ONNX. */
#include "engine/ops/attention.h"

#include "engine/ops/activation.h"
#include "engine/ops/attrs.h"
#include "engine/ops/linalg.h"

#include <math.h>

Node *into_heads(Graph *g, Node *x, int heads)
{
    const int *size = x->shape.dim;
    require(g, heads > 0 && size[2] % heads == 0, ERR_SHAPE_MISMATCH,
            "the last axis of shape %s does not make %d heads", shape_text(g->scope, &x->shape),
            heads);
    return move_axis(g, reshape(g, x, SHAPE(size[0], size[1], heads, size[2] / heads)), 2, 1);
}

Node *out_of_heads(Graph *g, Node *y)
{
    return around(g, move_axis(g, y, 1, 2), 1, 2);
}

Node *for_each_query_head(Graph *g, Node *x, int axis, int heads)
{
    int own = x->shape.dim[axis];
    require(g, own > 0 && heads % own == 0, ERR_SHAPE_MISMATCH,
            "%d heads of the queries cannot share %d of the keys and values", heads, own);
    Shape shape = x->shape;
    shape.dim[axis] = heads;
    Node *single = reshape(g, x, shape_inserting(g, x->shape, axis + 1, 1));
    return reshape(g, broadcast(g, single, shape_inserting(g, x->shape, axis + 1, heads / own)),
                   shape);
}

Node *scaled_scores(Graph *g, Node *queries, Node *keys, double factor)
{
    int size = queries->shape.dim[queries->shape.rank - 1];
    return scale(g, matrix_product(g, queries, false, keys, true),
                 factor != 0 ? factor : 1 / sqrt(MAX(size, 1)));
}

Node *masked_scores(Graph *g, Node *scores, Node *allowed, double penalty)
{
    Node *bias = unless(g, allowed, fill(g, scores->dtype, SCALAR, penalty));
    return add(g, scores, broadcast(g, bias, scores->shape));
}

Node *causal_mask(Graph *g, int queries, int keys, int first)
{
    Shape grid = SHAPE(queries, keys);
    return less_equal(g, iota(g, grid, 1), offset(g, iota(g, grid, 0), first));
}

Node *length_mask(Graph *g, Node *lengths, int keys)
{
    DType dtype = dtype_is_64(lengths->dtype) ? DT_INT64 : DT_INT32;
    return less(g, cast(g, iota(g, SHAPE(keys), 0), dtype),
                reshape(g, cast(g, lengths, dtype), SHAPE(lengths->size, 1, 1, 1)));
}

enum { QUERY, KEY, VALUE, MASK, PAST_KEY, PAST_VALUE, LENGTHS };

static Node *input_in_heads(Graph *g, Call *c, int input)
{
    Node *x = input_of_rank(c, input, 3, 4);
    if (x->shape.rank == 4)
        return x;
    const char *name = input == QUERY ? "qNumHeads" : "kvNumHeads";
    require(c, attr_given(c, name), ERR_INVALID_REQUEST,
            "an input of three axes needs the attr \"%s\"", name);
    return into_heads(g, x, attr_at_least(c, name, 1));
}

/* The keys or the values, after those of the past. */
static Node *with_past(Graph *g, Call *c, int input, int past)
{
    Node *x = input_in_heads(g, c, input);
    return c->in[past] ? concat(g, (Node *[]){input_of_rank(c, past, 4, 4), x}, 2, 2) : x;
}

/* A mask that is too short leaves out the last keys. */
static Node *with_mask(Graph *g, Call *c, Node *scores)
{
    Node *mask = input_of_rank(c, MASK, 1, 4);
    Node *bias = mask->dtype == DT_BOOL ? unless(g, mask, fill(g, scores->dtype, SCALAR, -INFINITY))
                                        : cast(g, mask, scores->dtype);
    IndexMap padding = map_aligned(bias->shape, bias->shape);
    int *keys = &padding.loop.dim[bias->shape.rank - 1];
    *keys = *keys == 1 ? 1 : MAX(*keys, scores->shape.dim[3]);
    bias = view_filled(g, bias, &padding, scalar_of(bias->dtype, -INFINITY));
    return add(g, scores, broadcast(g, bias, scores->shape));
}

static Node *with_all_masks(Graph *g, Call *c, Node *scores)
{
    int queries = scores->shape.dim[2], keys = scores->shape.dim[3],
        past = c->in[PAST_KEY] ? c->in[PAST_KEY]->shape.dim[2] : 0;
    if (c->in[MASK])
        scores = with_mask(g, c, scores);
    if (attr_bool(c, "isCausal"))
        scores = masked_scores(g, scores, causal_mask(g, queries, keys, past), -INFINITY);
    if (c->in[LENGTHS])
        scores = masked_scores(g, scores, length_mask(g, blame_input(c, LENGTHS), keys), -INFINITY);
    return scores;
}

/* A key that is masked out stays so, as in ONNX Runtime. tanh alone would let it back in. */
static Node *soft_capped(Graph *g, Node *scores, double cap)
{
    Node *capped = scale(g, apply(g, FN_tanh, scale(g, scores, 1 / cap)), cap);
    Node *lowest = like(g, scores, -INFINITY);
    return where(g, equal(g, scores, lowest), lowest, capped);
}

static Node *attention(Graph *g, Call *c)
{
    enum { SCALED, MASKED, CAPPED, WEIGHTS, STAGES };
    Node *queries = input_in_heads(g, c, QUERY), *keys = with_past(g, c, KEY, PAST_KEY),
         *values = with_past(g, c, VALUE, PAST_VALUE), *stages[STAGES];
    int heads = queries->shape.dim[1], shown = attr_at_least(c, "qkMatmulOutputMode", 0);
    require(c, shown < STAGES, ERR_INVALID_ATTR, "qkMatmulOutputMode is %d, not 0 to %d", shown,
            STAGES - 1);
    double factor = attr_given(c, "scale") ? attr_number(c, "scale") : 0,
           cap = attr_number(c, "softcap");

    blame_input(c, KEY);
    stages[SCALED] = scaled_scores(g, queries, for_each_query_head(g, keys, 1, heads), factor);
    stages[MASKED] = with_all_masks(g, c, stages[SCALED]);
    stages[CAPPED] = cap > 0 ? soft_capped(g, stages[MASKED], cap) : stages[MASKED];
    stages[WEIGHTS] = softmax_over(g, stages[CAPPED], AXIS(3));
    blame_input(c, VALUE);
    Node *y =
        matrix_product(g, stages[WEIGHTS], false, for_each_query_head(g, values, 1, heads), false);
    output(c, c->in[QUERY]->shape.rank == 3 ? out_of_heads(g, y) : y);
    output(c, keys);
    output(c, values);
    return stages[shown];
}

// clang-format off
const Op ATTENTION_OPS[] = {
    {"Attention",
     "Softmax(query key' * scale + mask) value, over [batch, heads, length, size] or [batch, length, heads * size]. "
     "A bool mask says which keys count. Outputs: that, all keys, all values, and the scores.", attention,
     {{"query", FLOAT}, {"key", FLOAT}, {"value", FLOAT}, {"mask", AS_IS | OPTIONAL},
      {"pastKey", FLOAT | OPTIONAL}, {"pastValue", FLOAT | OPTIONAL}, {"keyLengths", INDEX | SATURATES | OPTIONAL}},
     {{"isCausal", ATTR_BOOL, OR_FLAG(false), "is_causal"}, {"scale", ATTR_NUMBER, MAY_BE_ABSENT}, {"softcap", ATTR_NUMBER, OR_NUMBER(0)},
      {"qNumHeads", ATTR_INT, MAY_BE_ABSENT, "q_num_heads"}, {"kvNumHeads", ATTR_INT, MAY_BE_ABSENT, "kv_num_heads"},
      {"qkMatmulOutputMode", ATTR_INT, OR_NUMBER(0), "qk_matmul_output_mode"}}},
    {0},
};
// clang-format on
