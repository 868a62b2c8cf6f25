/* Attention, as ONNX and as ONNX Runtime's optimiser write it, and rotary embeddings. Inside,
 * queries, keys and values are [batch, heads, length, size]. */
#include "engine/ops/attention.h"
#include "engine/formats/onnx/call.h"

#include <math.h>

static Node *in_heads(Graph *g, OnnxCall *c, Node *x)
{
    return x->shape.rank == 4 ? x : into_heads(g, x, onnx_size(c, onnx_int(c, "num_heads", 0), 1));
}

static Node *biased(Graph *g, Node *scores, Node *bias)
{
    return add(g, scores, broadcast(g, bias, scores->shape));
}

static Node *attention(Graph *g, OnnxCall *c)
{
    (void)g;
    Value in[MAX_INPUTS] = {0};
    for (int i = 0; i < MAX_INPUTS; i++)
        in[i].real = c->x[i];
    ValueList outputs = lowering_call(
        c->l, "Attention", in, MAX_INPUTS,
        WITH({"isCausal", a_flag(onnx_int(c, "is_causal", 0))},
             {"scale", a_number(onnx_float(c, "scale", 0))},
             {"softcap", a_number(onnx_float(c, "softcap", 0))},
             {"qNumHeads", a_number(onnx_int(c, "q_num_heads", 0))},
             {"kvNumHeads", a_number(onnx_int(c, "kv_num_heads", 0))},
             {"qkMatmulOutputMode", a_number(onnx_int(c, "qk_matmul_output_mode", 0))}));
    for (int i = 0; i < outputs.count; i++)
        onnx_output(c, outputs.at[i].real);
    return NULL;
}

/* What ONNX Runtime's two ops share. `mask` is each example's length, or 1 for each key that
 * counts. */
static Node *runtime_attention(Graph *g, OnnxCall *c, Node *const in[3], Node *mask, Node *bias)
{
    int heads = in[0]->shape.dim[1];
    Node *scores =
        scaled_scores(g, in[0], for_each_query_head(g, in[1], 1, heads), onnx_float(c, "scale", 0));
    const int *size = scores->shape.dim;
    if (mask) {
        int rank = mask->shape.rank;
        require(c, rank == 2 || rank == 3 || (rank == 1 && mask->size == size[0]),
                ERR_UNSUPPORTED_MODEL, "a mask of shape %s is not supported",
                shape_text(c->scope, &mask->shape));
        Node *allowed =
            rank == 1 ? length_mask(g, mask, size[3])
                      : reshape(g, is_positive(g, mask),
                                SHAPE(mask->shape.dim[0], 1, rank == 3 ? mask->shape.dim[1] : 1,
                                      mask->shape.dim[rank - 1]));
        scores = masked_scores(g, scores, allowed, onnx_float(c, "mask_filter_value", -10000));
    }
    scores = bias ? biased(g, scores, bias) : scores;
    if (onnx_int(c, "unidirectional", 0))
        scores = masked_scores(g, scores, causal_mask(g, size[2], size[3], size[3] - size[2]),
                               -INFINITY);
    Node *weights = OP(c->l, "Softmax", IN(scores), NO_ATTRS);
    return out_of_heads(g, onnx_product(c, weights, for_each_query_head(g, in[2], 1, heads)));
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
        in[i] = in_heads(g, c, piece(g, c, all, begin, sizes[i]));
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
        in[i] = in_heads(g, c, x);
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
    Node *x = in_heads(g, c, onnx_input(c, 0, 3, 4)), *turn[2];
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
