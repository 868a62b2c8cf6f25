/* Attention, as ONNX and as ONNX Runtime's optimiser write it, and rotary embeddings. Inside,
 * queries, keys and values are [batch, heads, length, size]. */
#include "engine/formats/onnx/call.h"

#include <math.h>

static Node *into_heads(Graph *g, OnnxCall *c, Node *x, const char *attribute)
{
    if (x->shape.rank == 4)
        return x;
    const int *size = x->shape.dim;
    int heads = onnx_size(c, onnx_int(c, attribute, 0), 1);
    return move_axis(g, onnx_reshape(c, x, SHAPE(size[0], size[1], heads, size[2] / heads)), 2, 1);
}

static Node *out_of_heads(Graph *g, Node *y)
{
    return around(g, move_axis(g, y, 1, 2), 1, 2);
}

/* Neighbouring heads of the queries may share one of the keys and values. */
static Node *for_each_query_head(Graph *g, OnnxCall *c, Node *x, int heads)
{
    const int *size = x->shape.dim;
    Shape grouped = shape_inserting(g, x->shape, 2, heads / onnx_size(c, size[1], 1));
    x = broadcast(g, reshape(g, x, shape_inserting(g, x->shape, 2, 1)), grouped);
    return onnx_reshape(c, x, SHAPE(size[0], heads, size[2], size[3]));
}

static Node *scores_of(Graph *g, OnnxCall *c, Node *queries, Node *keys)
{
    double factor = onnx_attribute(c->node, "scale") ? onnx_float(c, "scale", 0) : 0;
    keys = for_each_query_head(g, c, keys, queries->shape.dim[1]);
    Node *products = OP(c->l, "MatMul", IN(queries, keys), WITH({"transposeB", a_flag(true)}));
    return scale(g, products, factor != 0 ? factor : 1 / sqrt(queries->shape.dim[3]));
}

static Node *biased(Graph *g, Node *scores, Node *bias)
{
    return add(g, scores, broadcast(g, bias, scores->shape));
}

static Node *masked(Graph *g, Node *scores, Node *allowed, double penalty)
{
    return biased(g, scores, unless(g, allowed, fill(g, scores->dtype, SCALAR, penalty)));
}

/* Whether each key comes no later than each query, of which the first stands at `first`. */
static Node *causal(Graph *g, const Node *scores, int first)
{
    Shape grid = SHAPE(scores->shape.dim[2], scores->shape.dim[3]);
    return less_equal(g, iota(g, grid, 1), offset(g, iota(g, grid, 0), first));
}

static Node *among_first(Graph *g, OnnxCall *c, const Node *scores, Node *lengths)
{
    return less(g, cast(g, positions(g, SHAPE(scores->shape.dim[3])), DT_INT64),
                onnx_along(c, cast(g, lengths, DT_INT64), 0, 4));
}

static Node *weighted(Graph *g, OnnxCall *c, Node *weights, Node *values)
{
    return onnx_product(c, weights, for_each_query_head(g, c, values, weights->shape.dim[1]));
}

/* A mask that is too short leaves out the last keys. */
static Node *with_mask(Graph *g, OnnxCall *c, Node *scores, Node *mask)
{
    require(c, mask->shape.rank > 0, ERR_SHAPE_MISMATCH, "the mask must have an axis for the keys");
    Node *bias = mask->dtype == DT_BOOL ? unless(g, mask, fill(g, scores->dtype, SCALAR, -INFINITY))
                                        : cast(g, mask, scores->dtype);
    IndexMap padding = map_aligned(bias->shape, bias->shape);
    int *keys = &padding.loop.dim[bias->shape.rank - 1];
    *keys = *keys == 1 ? 1 : MAX(*keys, scores->shape.dim[3]);
    return biased(g, scores, view_filled(g, bias, &padding, scalar_of(bias->dtype, -INFINITY)));
}

static Node *attention(Graph *g, OnnxCall *c)
{
    enum { QUERIES, KEYS, VALUES, MASK, PAST_KEYS, PAST_VALUES, LENGTHS };
    Node *in[3], *stages[4];
    for (int i = QUERIES; i <= VALUES; i++) {
        in[i] =
            into_heads(g, c, onnx_input(c, i, 3, 4), i == QUERIES ? "q_num_heads" : "kv_num_heads");
        if (i > QUERIES && c->x[PAST_KEYS + i - KEYS])
            in[i] = concat(g, (Node *[]){onnx_input(c, PAST_KEYS + i - KEYS, 4, 4), in[i]}, 2, 2);
    }
    Node *scores = stages[0] = scores_of(g, c, in[QUERIES], in[KEYS]);
    if (c->x[MASK])
        scores = with_mask(g, c, scores, c->x[MASK]);
    if (onnx_int(c, "is_causal", 0))
        scores = masked(g, scores,
                        causal(g, scores, c->x[PAST_KEYS] ? c->x[PAST_KEYS]->shape.dim[2] : 0),
                        -INFINITY);
    if (c->x[LENGTHS])
        scores = masked(g, scores, among_first(g, c, scores, c->x[LENGTHS]), -INFINITY);
    stages[1] = scores;
    double cap = onnx_float(c, "softcap", 0);
    stages[2] = cap > 0 ? scale(g, apply(g, FN_tanh, scale(g, scores, 1 / cap)), cap) : scores;
    stages[3] = OP(c->l, "Softmax", IN(stages[2]), NO_ATTRS);
    Node *y = weighted(g, c, stages[3], in[VALUES]);
    onnx_output(c, c->x[QUERIES]->shape.rank == 3 ? out_of_heads(g, y) : y);
    onnx_output(c, in[KEYS]);
    onnx_output(c, in[VALUES]);
    return stages[onnx_axis(c, onnx_int(c, "qk_matmul_output_mode", 0), COUNT_OF(stages))];
}

/* What ONNX Runtime's two ops share. `mask` is each example's length, or 1 for each key that
 * counts. */
static Node *runtime_attention(Graph *g, OnnxCall *c, Node *const in[3], Node *mask, Node *bias)
{
    Node *scores = scores_of(g, c, in[0], in[1]);
    const int *size = scores->shape.dim;
    if (mask) {
        int rank = mask->shape.rank;
        require(c, rank == 2 || rank == 3 || (rank == 1 && mask->size == size[0]),
                ERR_UNSUPPORTED_MODEL, "a mask of shape %s is not supported",
                shape_text(c->scope, &mask->shape));
        Node *allowed =
            rank == 1 ? among_first(g, c, scores, mask)
                      : reshape(g, is_positive(g, mask),
                                SHAPE(mask->shape.dim[0], 1, rank == 3 ? mask->shape.dim[1] : 1,
                                      mask->shape.dim[rank - 1]));
        scores = masked(g, scores, allowed, onnx_float(c, "mask_filter_value", -10000));
    }
    scores = bias ? biased(g, scores, bias) : scores;
    if (onnx_int(c, "unidirectional", 0))
        scores = masked(g, scores, causal(g, scores, size[3] - size[2]), -INFINITY);
    return out_of_heads(g, weighted(g, c, OP(c->l, "Softmax", IN(scores), NO_ATTRS), in[2]));
}

static Node *piece(Graph *g, OnnxCall *c, Node *x, Number begin, Number size)
{
    int last = x->shape.rank - 1;
    require(c, last >= 0 && begin + size <= x->shape.dim[last], ERR_SHAPE_MISMATCH,
            "the weights or the bias are too short");
    return slice_axis(g, x, last, onnx_size(c, begin, 0), onnx_size(c, size, 0));
}

static Node *fused_attention(Graph *g, OnnxCall *c)
{
    enum { X, WEIGHTS, BIAS, MASK, PAST, ATTENTION_BIAS };
    Node *all = onnx_product(c, onnx_input(c, X, 3, 3), onnx_input(c, WEIGHTS, 2, 2)), *in[3];
    all = c->x[BIAS] ? biased(g, all, c->x[BIAS]) : all;
    const Number *sizes =
        onnx_list_of(c, NO_INPUT, "qkv_hidden_sizes", 3, floor(all->shape.dim[2] / 3.0));
    Number begin = 0;
    for (int i = 0; i < 3; i++) {
        in[i] = into_heads(g, c, piece(g, c, all, begin, sizes[i]), "num_heads");
        begin += sizes[i];
    }
    for (int i = 0; i < 2 && c->x[PAST]; i++) {
        Node *past = onnx_input(c, PAST, 5, 5);
        in[1 + i] = concat(
            g, (Node *[]){squeeze(g, slice_axis(g, past, 0, i, 1), AXIS(0)), in[1 + i]}, 2, 2);
    }
    onnx_output(c, runtime_attention(g, c, in, c->x[MASK], c->x[ATTENTION_BIAS]));
    return c->node->outputs > 1 ? OP(c->l, "Pack", IN(in[1], in[2]), NO_ATTRS) : NULL;
}

static Node *multi_head_attention(Graph *g, OnnxCall *c)
{
    enum { BIAS = 3, MASK, ATTENTION_BIAS, PAST };
    Node *in[3];
    for (int i = 0, begin = 0; i < 3; i++) {
        Node *x = onnx_input(c, i, 3, i && !c->x[BIAS] ? 4 : 3);
        x = c->x[BIAS] ? add(g, x, piece(g, c, onnx_input(c, BIAS, 1, 1), begin, x->shape.dim[2]))
                       : x;
        begin += c->x[BIAS] ? x->shape.dim[2] : 0;
        in[i] = into_heads(g, c, x, "num_heads");
        if (i && c->x[PAST + i - 1])
            in[i] = concat(g, (Node *[]){onnx_input(c, PAST + i - 1, 4, 4), in[i]}, 2, 2);
    }
    onnx_output(c, runtime_attention(g, c, in, c->x[MASK], c->x[ATTENTION_BIAS]));
    onnx_output(c, in[1]);
    return in[2];
}

/* Turns pairs of each head's first elements: neighbours, or one from each half of those. */
static Node *rotary_embedding(Graph *g, OnnxCall *c)
{
    Node *x = into_heads(g, c, onnx_input(c, 0, 3, 4), "num_heads"), *turn[2];
    const int *size = x->shape.dim;
    int turned = onnx_size(c, onnx_int(c, "rotary_embedding_dim", 0), 0),
        interleaved = onnx_int(c, "interleaved", 0) != 0;
    turned = turned ? turned : size[3];
    Shape halves = SHAPE(size[0], size[1], size[2], turned / 2),
          pairs = shape_inserting(g, halves, 3 + interleaved, 2);
    for (int i = 0; i < 2; i++) {
        Node *table = c->x[3] ? onnx_input(c, 1 + i, 2, 2) : onnx_input(c, 1 + i, 3, 3);
        table = c->x[3] ? take(g, table,
                               onnx_indices(c, onnx_input(c, 3, 2, 2), table->shape.dim[0]), 0)
                        : table;
        table = broadcast(g, reshape(g, table, shape_inserting(g, table->shape, 1, 1)), halves);
        turn[i] = reshape(g, table, shape_inserting(g, halves, 3 + interleaved, 1));
    }
    Node *both = onnx_reshape(c, piece(g, c, x, 0, turned), pairs);
    Node *a = slice_axis(g, both, 3 + interleaved, 0, 1),
         *b = slice_axis(g, both, 3 + interleaved, 1, 1);
    both = concat(g,
                  (Node *[]){sub(g, mul(g, turn[0], a), mul(g, turn[1], b)),
                             add(g, mul(g, turn[1], a), mul(g, turn[0], b))},
                  2, 3 + interleaved);
    Node *y = concat(g,
                     (Node *[]){reshape(g, both, SHAPE(size[0], size[1], size[2], turned)),
                                piece(g, c, x, turned, size[3] - turned)},
                     2, 3);
    return c->x[0]->shape.rank == 3 ? out_of_heads(g, y) : y;
}

#define RUNTIME "num_heads unidirectional mask_filter_value scale"

// clang-format off
const OnnxOp ONNX_ATTENTION[] = {
    {"Attention", attention, "FFF?aFFi", "is_causal kv_num_heads q_num_heads qk_matmul_output_mode scale softcap softmax_precision"},
    {"com.microsoft:Attention", fused_attention, "FF?FiFF", RUNTIME " qkv_hidden_sizes"},
    {"com.microsoft:MultiHeadAttention", multi_head_attention, "FFF?FiFFF", RUNTIME},
    {"RotaryEmbedding", rotary_embedding, "FFF?i", "interleaved num_heads rotary_embedding_dim"},
    {0},
};
// clang-format on
