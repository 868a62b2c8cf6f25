/* ONNX ops that pick elements by their values. Those whose size depends on the data return NULL
 * while their stage is pending. */
#include "engine/formats/onnx/call.h"

/* The places of the k greatest or least along the last axis. Ties go to the earlier. */
static Node *ranked(Graph *g, OnnxCall *c, Node *x, int k, bool greatest)
{
    if (!greatest) /* for integers, the complement turns the order round without overflow */
        x = x->dtype == DT_BOOL ? logical_not(g, x)
                                : neg(g, dtype_is_float(x->dtype) ? x : offset(g, x, 1));
    return lowering_call(c->l, "TopK", &(Value){x}, 1, WITH({"k", a_number(k)})).at[1].real;
}

static Node *top_k(Graph *g, OnnxCall *c)
{
    int last = c->x[0]->shape.rank - 1, axis = onnx_axis(c, onnx_int(c, "axis", -1), last + 1);
    Node *x = move_axis(g, c->x[0], axis, last);
    Node *places = ranked(g, c, x, onnx_size(c, onnx_scalar(c, 1, onnx_int(c, "k", -1)), 0),
                          onnx_int(c, "largest", 1));
    Node *values = gather_rows(g, around(g, x, last, last + 1),
                               squeeze(g, around(g, places, last, last + 1), AXIS(2)));
    onnx_output(c, move_axis(g, reshape(g, values, places->shape), last, axis));
    return move_axis(g, cast(g, places, DT_INT64), last, axis);
}

static Node *non_zero(Graph *g, OnnxCall *c)
{
    Node *coordinates = OP(c->l, "Where", IN(c->x[0]), NO_ATTRS);
    return coordinates ? cast(g, move_axis(g, coordinates, 0, 1), DT_INT64) : NULL;
}

/* Without an axis, x is flattened. */
static Node *along_axis(Graph *g, OnnxCall *c, int *axis)
{
    Node *x = onnx_attribute(c->node, "axis") ? c->x[0] : reshape(g, c->x[0], SHAPE(c->x[0]->size));
    *axis = onnx_axis(c, onnx_int(c, "axis", 0), x->shape.rank);
    return x;
}

static Node *compress(Graph *g, OnnxCall *c)
{
    int axis;
    Node *x = along_axis(g, c, &axis),
         *places = OP(c->l, "Where", IN(onnx_input(c, 1, 1, 1)), NO_ATTRS);
    return places
               ? take(g, x, onnx_indices(c, squeeze(g, places, AXIS(1)), x->shape.dim[axis]), axis)
               : NULL;
}

/* The order of the slices along an axis, by a stable sort for each of their elements from the last.
 */
static Node *sorting_order(Graph *g, OnnxCall *c, Node *x, int axis)
{
    Node *rows = squeeze(g, around(g, move_axis(g, x, axis, 0), 1, 1), AXIS(1)),
         *order = positions(g, SHAPE(rows->shape.dim[0]));
    for (int column = rows->shape.dim[1] - 1; column >= 0 && order->size; column--) {
        Node *keys = take(g, squeeze(g, slice_axis(g, rows, 1, column, 1), AXIS(1)), order, 0);
        order = take(g, order, ranked(g, c, keys, order->size, false), 0);
    }
    return order;
}

static Node *unique(Graph *g, OnnxCall *c)
{
    int axis;
    Node *x = along_axis(g, c, &axis);
    ValueList found = lowering_call(c->l, "Unique", &(Value){x}, 1, WITH({"axis", a_number(axis)}));
    if (found.count == 0)
        return NULL;
    Node *y = found.at[0].real, *numbers = found.at[1].real;
    int count = y->shape.dim[axis];
    if (onnx_int(c, "sorted", 1)) {
        Node *order = sorting_order(g, c, y, axis);
        y = take(g, y, order, axis);
        numbers = take(g, ranked(g, c, order, count, false), numbers, 0);
    }
    Node *backward = reverse(g, positions(g, numbers->shape), AXIS(0)); /* the last update wins */
    Node *firsts =
        OP(c->l, "TensorScatterUpdate",
           IN(fill(g, DT_INT32, SHAPE(count), 0),
              reshape(g, reverse(g, numbers, AXIS(0)), SHAPE(numbers->size, 1)), backward),
           NO_ATTRS);
    onnx_output(c, y);
    onnx_output(c, cast(g, firsts, DT_INT64));
    onnx_output(c, cast(g, numbers, DT_INT64));
    return cast(g,
                OP(c->l, "UnsortedSegmentSum", IN(like(g, numbers, 1), numbers),
                   WITH({"numSegments", a_number(count)})),
                DT_INT64);
}

// clang-format off
const OnnxOp ONNX_SELECTION[] = {
    {"TopK", top_k, "N?k", "axis k largest sorted"},
    {"NonZero", non_zero, "A"},
    {"Compress", compress, "Ab", "axis"},
    {"Unique", unique, "A", "axis sorted"},
    {0},
};
// clang-format on
