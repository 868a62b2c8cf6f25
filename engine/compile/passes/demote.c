/* Token ids, indices and sizes are int64 in most models, but small. They can be computed in int32
 * as long as every value fits, and the program reports whether they all did. Take
 *
 *     y = x * 3                     x and y are int64 [n]
 *
 * The input is read as int32 [n, 2], and the product is made twice, the second time in floats:
 *
 *     low, high = x[:, 0], x[:, 1]  overflow if high is not the sign of low
 *     r = low * 3                   overflow if r is far from float(low) * 3.0
 *     y = [r, sign of r]
 *
 * Wrapping moves a result by at least 2^32, which is far more than the floats' rounding does. */
#include "engine/compile/passes/demote.h"

#include "engine/graph/evaluate.h"
#include "engine/graph/loop.h"

typedef struct {
    Node *value;    /* NULL if there is an obstacle */
    Node *overflow; /* by element, or NULL */
    const Node *obstacle;
} Demoted;

static Node *is_negative(Graph *g, Node *x)
{
    return less(g, x, like(g, x, 0));
}

static Node *high_word(Graph *g, Node *low)
{
    return only_if(g, is_negative(g, low), like(g, low, -1));
}

static Node *either(Graph *g, Node *a, Node *b)
{
    return a && b ? logical_or(g, a, b) : a ? a : b;
}

static bool fits(DType dtype, Scalar whole)
{
    return whole.l <= INT32_MAX && whole.l >= MAX(DTYPES[dtype].least, INT32_MIN);
}

static bool all_fit(const Node *node, const Word *data)
{
    for (size_t i = 0; i < (size_t)node->size; i++)
        if (!fits(node->dtype, element_get(node->dtype, data, i)))
            return false;
    return true;
}

/* An input or a weight as int32, with a last axis for the two words of each element. */
static Node *as_words(Graph *g, const Node *leaf)
{
    Node words = *leaf;
    words.dtype = DT_INT32;
    shape_push(g, &words.shape, 2);
    return graph_node(g, words, NULL, 0);
}

static Node *word_of(Graph *g, Node *words, int which)
{
    int last = words->shape.rank - 1;
    return squeeze(g, slice_axis(g, words, last, which, 1), AXIS(last));
}

static Demoted demote_constant(Graph *g, const Node *node, const Word *data)
{
    Tensor tensor = {node->dtype, node->shape, (Word *)data};
    if (dtype_is_64(node->dtype) && (dtype_is_float(node->dtype) || !all_fit(node, data)))
        return (Demoted){.obstacle = node};
    if (node->data && node->weight_number)
        return (Demoted){word_of(g, as_words(g, node), 0)};
    if (dtype_is_64(node->dtype))
        tensor = tensor_convert(g->scope, &tensor, DT_INT32);
    return (Demoted){constant(g, &tensor)};
}

/* The same node over other inputs, in their dtype. */
static Node *retyped(Graph *g, const Node *node, Node *const *in, DType dtype)
{
    Node copy = *node;
    copy.dtype = dtype;
    copy.value = (Scalar){.i = node->value.i};
    if (dtype == DT_FLOAT32 && (node->kind == NODE_MAP || node->kind == NODE_REDUCE))
        copy.function--; /* the row for floats */
    return graph_rebuild(g, &copy, in);
}

/* The node computed in floats, from the operands or from their magnitudes. */
static Node *estimate(Graph *g, const Node *node, Node *const *in, bool magnitudes)
{
    Node *floats[2];
    for (int i = 0; i < node->inputs; i++) {
        floats[i] = node->in[i]->dtype == node->dtype ? cast(g, in[i], DT_FLOAT32) : in[i];
        floats[i] = magnitudes ? apply(g, FN_abs, floats[i]) : floats[i];
    }
    return retyped(g, node, floats, DT_FLOAT32);
}

/* True for NaN too. */
static Node *reaches(Graph *g, Node *x, double limit)
{
    return logical_not(g, less(g, apply(g, FN_abs, x), like(g, x, limit)));
}

static Node *has_wrapped(Graph *g, const Node *node, Node *const *in, Node *result)
{
    return reaches(g, sub(g, estimate(g, node, in, false), cast(g, result, DT_FLOAT32)), 0x1p30);
}

static Node *overflow_of_function(Graph *g, const Node *node, Node *const *in, Node *result)
{
    switch (node->function) {
    case FN_add_int:
    case FN_subtract_int:
    case FN_multiply_int:
    case FN_negate_int:
    case FN_abs_int:
        return has_wrapped(g, node, in, result);
    case FN_floor_divide_int:
        return logical_and(g, is_negative(g, in[1]), has_wrapped(g, node, in, result));
    case FN_power_int:
        return logical_and(g, is_positive(g, in[1]), has_wrapped(g, node, in, result));
    case FN_to_int64:
    case FN_to_uint64:
        return logical_or(g, less(g, in[0], fill(g, DT_FLOAT32, SCALAR, -0x1p31)),
                          less_equal(g, fill(g, DT_FLOAT32, SCALAR, 0x1p31), in[0]));
    default:
        return NULL;
    }
}

static Node *overflow_of(Graph *g, const Node *node, Node *const *in, Node *result)
{
    switch (node->kind) {
    case NODE_MAP:
    case NODE_REDUCE:
        return overflow_of_function(g, node, in, result);
    case NODE_CONTRACT: /* huge terms that cancel would leave the estimate with no digits */
        return logical_or(g, has_wrapped(g, node, in, result),
                          reaches(g, estimate(g, node, in, true), 0x1p50));
    case NODE_UNVIEW:
    case NODE_SCATTER:
    case NODE_SCAN:
        return has_wrapped(g, node, in, result);
    default:
        return NULL;
    }
}

static Demoted demote_integers(Graph *g, const Node *node, Node **in)
{
    Demoted demoted = {0};
    if (node->kind == NODE_INPUT) {
        Node *words = as_words(g, node), *low = word_of(g, words, 0);
        demoted = (Demoted){low, logical_not(g, equal(g, word_of(g, words, 1), high_word(g, low)))};
    } else {
        bool converts = node->kind == NODE_MAP && FUNCTIONS[node->function].result == 'c';
        if (converts && dtype_is_float(in[0]->dtype))
            in[0] = cast(g, in[0], DT_FLOAT32);
        demoted.value = converts ? cast(g, in[0], DT_INT32) : retyped(g, node, in, DT_INT32);
        demoted.overflow = overflow_of(g, node, in, demoted.value);
    }
    if (DTYPES[node->dtype].least == 0)
        demoted.overflow = either(g, demoted.overflow, is_negative(g, demoted.value));
    return demoted;
}

/* Whatever depends on no input is first computed on the host, with all its bits. */
static Demoted demote_node(Graph *g, const Node *node, const Demoted *all)
{
    bool is_64 = dtype_is_64(node->dtype), changed = is_64;
    const Node *obstacle = node->dtype == DT_FLOAT64 ? node : NULL;
    Node **in = NEW(g->scope, Node *, node->inputs);
    for (int i = node->inputs - 1; i >= 0; i--) {
        const Demoted *source = &all[node->in[i]->id];
        obstacle = source->obstacle ? source->obstacle : obstacle;
        changed |= (in[i] = source->value) != node->in[i];
    }
    if (!changed)
        return (Demoted){(Node *)node};
    if (node->size == 0)
        return (Demoted){fill(g, is_64 ? DT_INT32 : node->dtype, node->shape, 0)};
    const Word *known = node->data ? node->data : is_64 || obstacle ? evaluate(g, node) : NULL;
    if (known && node->kind != NODE_SPLAT)
        return demote_constant(g, node, known);
    if (is_64 && !obstacle && !fits(node->dtype, node->value))
        obstacle = node;
    if (obstacle)
        return (Demoted){.obstacle = obstacle};
    return is_64 ? demote_integers(g, node, in) : (Demoted){graph_rebuild(g, node, in)};
}

static Node *with_high_words(Graph *g, Node *low)
{
    Shape column = low->shape;
    shape_push(g, &column, 1);
    low = reshape(g, low, column);
    return where(g, is_zero(g, positions(g, SHAPE(2))), low, high_word(g, low));
}

static Node *any_of(Graph *g, Node *flags)
{
    return reshape(g, reduce(g, FN_maximum, reshape(g, flags, SHAPE(flags->size)), AXIS(0)),
                   SCALAR);
}

/* The loop also carries whether anything in its body has overflowed, and the flags of that body
 * become one. */
static Node *fold_over_steps(Graph *g, Node *node, NodeList *flags)
{
    Loop loop = loop_of(g, node);
    Node *any = NULL;
    int kept = 0;
    for (int i = 0; i < flags->count; i++) {
        if (node_varies_with(flags->at[i], loop.id))
            any = either(g, any, flags->at[i]);
        else
            flags->at[kept++] = flags->at[i];
    }
    if (!any)
        return node;
    any = loop_fold(&loop, FN_maximum, any);
    PUSH(g->scope, loop.kept, any);
    node = loop_node(&loop);
    flags->at[kept] = loop_last(g, node, any);
    flags->count = kept + 1;
    return node;
}

Demotion demote(Graph *g, Node **results, int count)
{
    bool any = false;
    for (int id = 0; id < g->nodes.count && !any; id++)
        any = dtype_is_64(g->nodes.at[id]->dtype);
    if (!any)
        return (Demotion){0};

    NodeList order = graph_reachable(g, results, count);
    Demoted *all = NEW(g->scope, Demoted, g->nodes.count);
    NodeList flags = {0};
    for (int n = 0; n < order.count; n++) {
        const Node *node = order.at[n];
        g->origin = node->origin;
        Demoted demoted = demote_node(g, node, all);
        if (demoted.overflow)
            PUSH(g->scope, flags, any_of(g, demoted.overflow));
        if (node->kind == NODE_LOOP && demoted.value)
            demoted.value = fold_over_steps(g, demoted.value, &flags);
        all[node->id] = demoted;
    }
    for (int i = 0; i < count; i++)
        if (all[results[i]->id].obstacle)
            return (Demotion){all[results[i]->id].obstacle};

    Node *overflow = NULL;
    for (int i = 0; i < flags.count; i++)
        overflow = either(g, overflow, flags.at[i]);
    for (int i = 0; i < count; i++) {
        Node *value = all[results[i]->id].value;
        results[i] = !dtype_is_64(results[i]->dtype)  ? value
                     : results[i]->kind == NODE_INPUT ? as_words(g, results[i])
                                                      : with_high_words(g, value);
    }
    return (Demotion){.overflow = overflow};
}
