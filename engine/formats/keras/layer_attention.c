/* Attention: each query takes a mean of the values, weighted by how well it fits their keys. */
#include "engine/formats/keras/layers.h"
#include "engine/ops/attention.h"

/* Each projection has a kernel, and then a bias. */
enum { TO_QUERY = 0, TO_KEY = 2, TO_VALUE = 4, TO_OUTPUT = 6, TO_GATE = 8 };

static bool argument_is_set(const LayerCall *c, const char *key)
{
    return option_flag(c->layer->arguments, key, false);
}

/* Either may be NULL, which allows everything. */
static Node *both(Graph *g, Node *a, Node *b)
{
    return a && b ? logical_and(g, a, b) : a ? a : b;
}

/* As booleans, with an axis of size 1 that has `after` axes behind it. NULL stays NULL. */
static Node *spread(Graph *g, LayerCall *c, Node *mask, int after)
{
    if (!mask)
        return NULL;
    require(c, mask->shape.rank >= after, ERR_SHAPE_MISMATCH, "a mask of shape %s has too few axes",
            shape_text(c->scope, &mask->shape));
    return reshape(g, cast(g, mask, DT_BOOL),
                   shape_inserting(g, mask->shape, mask->shape.rank - after, 1));
}

/* [1, queries, keys]: how far each key lies before each query. */
static Node *distances(Graph *g, int queries, int keys)
{
    Shape shape = SHAPE(1, queries, keys);
    return sub(g, iota(g, shape, 1), iota(g, shape, 2));
}

static Node *causal(Graph *g, int queries, int keys)
{
    return reshape(g, causal_mask(g, queries, keys, 0), SHAPE(1, queries, keys));
}

/* Which keys each query may see, or NULL for all. */
static Node *visible_keys(Graph *g, LayerCall *c)
{
    int queries = c->x[QUERY]->shape.dim[1], keys = c->x[VALUE]->shape.dim[1];
    Node *mask = both(g, spread(g, c, c->masks[QUERY], 0),
                      both(g, spread(g, c, c->masks[VALUE], 1), spread(g, c, c->masks[KEY], 1)));
    if (argument_is_set(c, "use_causal_mask"))
        mask = both(g, mask, causal(g, queries, keys));
    if (option(c->config, "sliding_window")) {
        Node *apart = apply(g, FN_abs_int, distances(g, queries, keys));
        int window = option_sizes(c, "sliding_window", 1, 1, -1).dim[0];
        mask = both(g, mask, less(g, apart, like(g, apart, window)));
    }
    return both(g, mask, c->masks[ALLOWED] ? cast(g, c->masks[ALLOWED], DT_BOOL) : NULL);
}

static Node *biased(Graph *g, LayerCall *c, Node *y, int projection)
{
    Node *bias = c->weights[projection + 1];
    return bias ? add(g, y, broadcast(g, bias, y->shape)) : y;
}

/* [..., heads, size] */
static Node *project(Graph *g, LayerCall *c, Node *x, int projection)
{
    require(c, x->shape.rank == c->x[QUERY]->shape.rank, ERR_SHAPE_MISMATCH,
            "the query, the value and the key must have the same number of axes");
    return biased(g, c, times_kernel(g, c, x, weight_with_rank(c, projection, 3)), projection);
}

/* An order of a projection's axes: those of the batch, with the heads, then those that attention
 * runs over, and then the last. */
typedef struct {
    int order[MAX_AXES], back[MAX_AXES];
    int batch_axes, attended_axes;
} Layout;

static Layout layout_for(LayerCall *c)
{
    const Node *x = input_with_rank(c, 3, MAX_RANK - 1);
    int rank = x->shape.rank, attended[MAX_AXES];
    const cJSON *given = option(c->config, "attention_axes");
    Layout layout = {.attended_axes = cJSON_IsArray(given) ? cJSON_GetArraySize(given)
                                      : given              ? 1
                                                           : rank - 2};
    require(c, layout.attended_axes > 0 && layout.attended_axes < rank, ERR_INVALID_MODEL,
            "attention_axes must name from 1 to %d axes", rank - 1);
    Axes chosen = 0;
    for (int i = 0; i < layout.attended_axes; i++) {
        const cJSON *item = cJSON_IsArray(given) ? cJSON_GetArrayItem(given, i) : given;
        attended[i] = item ? axis_from(c, item, x) : i + 1;
        require(c, attended[i] < rank - 1 && !(chosen & AXIS(attended[i])), ERR_INVALID_MODEL,
                "attention_axes cannot have the last axis, or one twice");
        chosen |= AXIS(attended[i]);
    }
    for (int axis = 0; axis < rank; axis++)
        if (!(chosen & AXIS(axis)))
            layout.order[layout.batch_axes++] = axis;
    for (int i = 0; i < layout.attended_axes; i++)
        layout.order[layout.batch_axes + i] = attended[i];
    layout.order[rank] = rank;
    for (int i = 0; i <= rank; i++)
        layout.back[layout.order[i]] = i;
    return layout;
}

/* [batch, places, size] */
static Node *as_matrices(Graph *g, const Layout *layout, Node *arranged)
{
    return around(g, arranged, layout->batch_axes, layout->batch_axes + layout->attended_axes);
}

static Masking masking_of_heads(LayerCall *c)
{
    bool fused = c->layer->writer >= SINCE_FUSED_ATTENTION && c->x[QUERY]->shape.rank == 3 &&
                 !option_flag(c->config, "dropout", false) &&
                 !argument_is_set(c, "return_attention_scores");
    return fused                                             ? REPLACE_MASKED
           : c->layer->writer >= SINCE_SOFTMAX_ZEROES_MASKED ? ZERO_MASKED
                                                             : LOWER_MASKED;
}

/* The weights, with the batch's axes, then the query's, and then the key's. */
static Node *head_weights(Graph *g, LayerCall *c, const Layout *layout, Node *query, Node *key)
{
    int last = query->shape.rank - 1, attended = layout->attended_axes;
    Shape shape = shape_without(query->shape, AXIS(last));
    for (int axis = 0; axis < last; axis++) {
        require(c, axis >= layout->batch_axes || key->shape.dim[axis] == shape.dim[axis],
                ERR_SHAPE_MISMATCH, "the query and the key differ on an axis of the batch");
        if (axis >= layout->batch_axes)
            shape_push(g, &shape, key->shape.dim[axis]);
    }
    Node *scores = scaled_scores(g, as_matrices(g, layout, query), as_matrices(g, layout, key), 0);
    Node *mask = visible_keys(g, c);
    while (mask && mask->shape.rank < shape.rank)
        mask = spread(g, c, mask, MIN(2 * attended, mask->shape.rank));
    return masked_softmax(g, c, reshape(g, scores, shape), (AXIS(attended) - 1) << last, mask,
                          masking_of_heads(c));
}

Node *layer_multi_head_attention(Graph *g, LayerCall *c)
{
    Layout layout = layout_for(c);
    Node *query = project(g, c, c->x[QUERY], TO_QUERY);
    int last = query->shape.rank - 1, heads = query->shape.dim[last - 1];
    Node *key = project(g, c, c->x[c->x[KEY] ? KEY : VALUE], TO_KEY);
    key = for_each_query_head(g, key, last - 1, heads);
    Node *value = for_each_query_head(g, project(g, c, c->x[VALUE], TO_VALUE), last - 1, heads);
    query = transpose(g, query, layout.order);
    Node *weights = head_weights(g, c, &layout, query, transpose(g, key, layout.order));

    Shape shape = query->shape;
    shape.dim[last] = value->shape.dim[last];
    Node *values = as_matrices(g, &layout, transpose(g, value, layout.order));
    Node *y = OP(c->l, "BatchMatMul", IN(as_matrices(g, &layout, weights), values), NO_ATTRS);
    y = transpose(g, reshape(g, y, shape), layout.back);
    if (c->weights[TO_GATE])
        y = mul(g, y, apply(g, FN_sigmoid, project(g, c, c->x[QUERY], TO_GATE)));

    /* The heads and their size are summed over together. */
    Node *kernel = weight_with_rank(c, TO_OUTPUT, MAX(c->weights[TO_OUTPUT]->shape.rank, 3));
    Shape joined = shape_without(y->shape, AXIS(last) | AXIS(last - 1));
    shape_push(g, &joined, shape_span(&y->shape, last - 1, last + 1));
    Shape rows = shape_inserting(g, shape_without(kernel->shape, AXIS(0) | AXIS(1)), 0,
                                 shape_span(&kernel->shape, 0, 2));
    y = times_kernel(g, c, reshape(g, y, joined), reshape(g, kernel, rows));
    lowering_output(c->l, biased(g, c, y, TO_OUTPUT));
    return argument_is_set(c, "return_attention_scores") ? weights : NULL;
}

static Node *times_weight(Graph *g, LayerCall *c, Node *x, int i)
{
    return c->weights[i] ? mul(g, x, broadcast(g, c->weights[i], x->shape)) : x;
}

/* [..., queries, keys] */
static Node *single_head_scores(Graph *g, LayerCall *c, Node *query, Node *key)
{
    enum { SCALE, CONCAT_WEIGHT };
    bool additive = c->layer->row->variant == SCORE_ADDITIVE;
    if (!additive && !option_choice(c, "score_mode", (const char *[]){"dot", "concat", NULL}))
        return times_weight(
            g, c, OP(c->l, "BatchMatMul", IN(query, key), WITH({"transposeB", a_flag(true)})),
            SCALE);
    int rank = query->shape.rank;
    Node *pairs = add(g, reshape(g, query, shape_inserting(g, query->shape, rank - 1, 1)),
                      reshape(g, key, shape_inserting(g, key->shape, rank - 2, 1)));
    Node *terms = additive ? times_weight(g, c, apply(g, FN_tanh, pairs), SCALE)
                           : apply(g, FN_tanh, times_weight(g, c, pairs, SCALE));
    Node *scores = squeeze(g, sum(g, terms, AXIS(rank)), AXIS(rank));
    return additive ? scores : times_weight(g, c, scores, CONCAT_WEIGHT);
}

/* Attention and AdditiveAttention, which take a list and project nothing. */
Node *layer_attention(Graph *g, LayerCall *c)
{
    require(c, c->count == 2 || c->count == 3, ERR_INVALID_MODEL, "it takes 2 or 3 inputs, not %d",
            c->count);
    Node *query = input_with_rank(c, 2, MAX_RANK), *key = c->x[c->count - 1];
    int rank = query->shape.rank;
    require(c, key->shape.rank == rank, ERR_SHAPE_MISMATCH,
            "the query and the key must have the same number of axes");
    Node *mask = spread(g, c, c->masks[VALUE], 1);
    if (argument_is_set(c, "use_causal_mask") || option_flag(c->config, "causal", false))
        mask = both(g, mask, causal(g, query->shape.dim[rank - 2], key->shape.dim[rank - 2]));
    Node *weights = masked_softmax(
        g, c, single_head_scores(g, c, query, key), AXIS(rank - 1), mask,
        c->layer->writer >= SINCE_ATTENTION_ZEROES_MASKED ? ZERO_MASKED : LOWER_MASKED);
    Node *y = OP(c->l, "BatchMatMul", IN(weights, c->x[VALUE]), NO_ATTRS);
    lowering_output(c->l, c->masks[QUERY] ? only_if(g, mask_over(g, c->masks[QUERY], y), y) : y);
    return argument_is_set(c, "return_attention_scores") ? weights : NULL;
}
