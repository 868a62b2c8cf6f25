/* Ops that follow or make an order. */
#include "engine/graph/sequence.h"
#include "engine/ops/attrs.h"

static Node *cumulative(Graph *g, Call *c)
{
    Node *x = input_of_rank(c, 0, 1, MAX_RANK);
    bool product = c->op->variant;
    int axis = attr_axis(c, "axis", x->shape.rank);
    Axes flipped = attr_bool(c, "reverse") ? AXIS(1) : 0;
    Node *terms = reverse(g, around(g, x, axis, axis + 1), flipped);
    terms = shift(g, terms, 1, attr_bool(c, "exclusive"), product);
    Node *totals = product ? running_product(g, terms) : running_sum(g, terms);
    return reshape(g, reverse(g, totals, flipped), x->shape);
}

static Node *as_rows(Graph *g, Node *x)
{
    return squeeze(g, around(g, x, x->shape.rank - 1, x->shape.rank), AXIS(2));
}

/* Integers in the order of the values, which gives NaN a place. */
static Node *sort_keys(Graph *g, Node *x)
{
    if (dtype_is_float(x->dtype))
        return apply(g, FN_sort_key, x);
    Node *keys = cast(g, x, dtype_is_64(x->dtype) ? DT_INT64 : DT_INT32);
    return x->dtype == DT_UINT64 ? offset(g, keys, INT64_MIN) : keys;
}

/* Outputs the first `count` of x along an axis, once that is in order, and their indices. */
static Node *first_in_order(Graph *g, Call *c, int axis, int count, bool descending)
{
    int last = c->in[0]->shape.rank - 1;
    Node *x = move_axis(g, c->in[0], axis, last), *rows = as_rows(g, x), *keys = sort_keys(g, rows);
    Node *indices = argsort(g, descending ? sub(g, like(g, keys, -1), keys) : keys, count);
    Shape shape = x->shape;
    shape.dim[last] = count;
    output(c, move_axis(g, reshape(g, take_in_rows(g, rows, indices), shape), last, axis));
    return move_axis(g, reshape(g, indices, shape), last, axis);
}

static Node *top_k(Graph *g, Call *c)
{
    Shape shape = input_of_rank(c, 0, 1, MAX_RANK)->shape;
    int last = shape.rank - 1, k = attr_at_least(c, "k", 0);
    require(c, k <= shape.dim[last], ERR_SHAPE_MISMATCH,
            "k is %d, but the last axis has only %d elements", k, shape.dim[last]);
    return first_in_order(g, c, last, k, true);
}

static Node *sort(Graph *g, Call *c)
{
    Shape shape = input_of_rank(c, 0, 1, MAX_RANK)->shape;
    int axis = attr_axis(c, "axis", shape.rank);
    return first_in_order(g, c, axis, shape.dim[axis], attr_bool(c, "descending"));
}

static Node *search_sorted(Graph *g, Call *c)
{
    Node *sorted = as_rows(g, input_of_rank(c, 0, 1, MAX_RANK)),
         *values = as_rows(g, input_of_rank(c, 1, 1, MAX_RANK));
    if (sorted->shape.dim[0] == 1)
        values = reshape(g, values, SHAPE(1, values->size));
    require(c, sorted->shape.dim[0] == values->shape.dim[0], ERR_SHAPE_MISMATCH,
            "sortedSequence has %d rows, but values has %d", sorted->shape.dim[0],
            values->shape.dim[0]);
    bool right = attr_choice(c, "side", (const char *[]){"left", "right", NULL});
    return reshape(g, count_below(g, sorted, values, right), c->in[1]->shape);
}

#define ALONG_AXIS                                                                                 \
    {                                                                                              \
        {"axis", ATTR_INTS, OR_NUMBER(0)}, {"exclusive", ATTR_BOOL, OR_FLAG(false)},               \
        {                                                                                          \
            "reverse", ATTR_BOOL, OR_FLAG(false)                                                   \
        }                                                                                          \
    }

// clang-format off
const Op ORDER_OPS[] = {
    {"Cumsum", "The running sum along an axis.", cumulative, {{"x", NUMBER | EACH_PART}}, ALONG_AXIS, false},
    {"Cumprod", "The running product along an axis.", cumulative, {{"x", NUMBER}}, ALONG_AXIS, true},
    {"TopK", "The k greatest along the last axis, in order, and their indices. NaN is greatest.", top_k, {{"x", AS_IS}},
     {{"k", ATTR_INT, OR_NUMBER(1)}, {"sorted", ATTR_BOOL, OR_FLAG(true)}}},
    {"Sort", "x in order along an axis, and the indices that it came from. Equal elements keep their order, and NaN is greatest.", sort,
     {{"x", AS_IS}}, {{"axis", ATTR_INTS, OR_NUMBER(-1)}, {"descending", ATTR_BOOL, OR_FLAG(false)}}},
    {"SearchSorted", "Where each value would go in its row of a sorted sequence.", search_sorted,
     {{"sortedSequence", PROMOTED}, {"values", PROMOTED}}, {{"side", ATTR_STRING, OR_STRING("left")}}},
    {0},
};
// clang-format on
