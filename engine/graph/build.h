/* Builders for writing formulas. Elementwise ones broadcast their operands as NumPy does, and
 * expect them to have one dtype. */
#pragma once

#include "engine/graph/graph.h"

/* A set of axes: bit i is axis i. */
typedef unsigned Axes;
#define AXIS(i) (1U << (i))

/* The dtype must be able to hold the value. */
Node *fill(Graph *g, DType dtype, Shape shape, Number value);
/* `value` in the dtype and shape of x. */
Node *like(Graph *g, const Node *x, Number value);
/* Each element's index along one axis. */
Node *iota(Graph *g, Shape shape, int axis);

Node *apply(Graph *g, Function function, Node *x);
Node *apply2(Graph *g, Function function, Node *a, Node *b);
Node *where(Graph *g, Node *condition, Node *a, Node *b);
/* Integers wrap and floats round. A float is truncated, and saturates at 32 or 64 bits. */
Node *cast(Graph *g, Node *x, DType dtype);

Node *add(Graph *g, Node *a, Node *b);
Node *sub(Graph *g, Node *a, Node *b);
Node *mul(Graph *g, Node *a, Node *b);
Node *divide(Graph *g, Node *a, Node *b);
Node *neg(Graph *g, Node *x);
Node *scale(Graph *g, Node *x, Number factor);
Node *offset(Graph *g, Node *x, Number term);
/* On a tie the gradient goes to a. */
Node *maximum(Graph *g, Node *a, Node *b);
Node *minimum(Graph *g, Node *a, Node *b);
Node *clip(Graph *g, Node *x, Number low, Number high);

Node *less(Graph *g, Node *a, Node *b);
Node *less_equal(Graph *g, Node *a, Node *b);
Node *equal(Graph *g, Node *a, Node *b);
Node *is_zero(Graph *g, Node *x);
Node *is_positive(Graph *g, Node *x);
Node *logical_and(Graph *g, Node *a, Node *b);
Node *logical_or(Graph *g, Node *a, Node *b);
Node *logical_not(Graph *g, Node *x);
/* x where the condition holds, or where it does not, and zero elsewhere. */
Node *only_if(Graph *g, Node *condition, Node *x);
Node *unless(Graph *g, Node *condition, Node *x);

Shape broadcast_shapes(Graph *g, Shape a, Shape b);
Shape shape_without(Shape shape, Axes axes);
Shape shape_inserting(Graph *g, Shape shape, int axis, int64_t size);
/* The loop space gains a leading axis of this size, and so does the source if it `varies`. */
IndexMap map_with_leading_axis(Graph *g, const IndexMap *map, int size, bool varies);

Node *broadcast(Graph *g, Node *x, Shape shape);
/* Axis i of the result is axis order[i] of x. */
Node *transpose(Graph *g, Node *x, const int *order);
Node *slice_axis(Graph *g, Node *x, int axis, int begin, int size);
Node *move_axis(Graph *g, Node *x, int from, int to);
Node *reverse(Graph *g, Node *x, Axes axes);
/* y[i] = x[i - distance] along an axis, with `value` shifted in. */
Node *shift(Graph *g, Node *x, int axis, int distance, Number value);
/* x as [outer, n, inner], where n spans the axes from `first` to before `end`. */
Node *around(Graph *g, Node *x, int first, int end);
Node *concat(Graph *g, Node *const *pieces, int count, int axis);

/* The reduced axes stay, with size 1. */
Node *reduce(Graph *g, Function function, Node *x, Axes axes);
Node *sum(Graph *g, Node *x, Axes axes);
Node *mean(Graph *g, Node *x, Axes axes);
Node *squeeze(Graph *g, Node *x, Axes axes);
/* The greatest or least element that is not NaN, by FN_maximum or FN_minimum, and the first index
 * that holds it. The axis stays. */
Node *extreme_number(Graph *g, Function function, Node *x, int axis);
Node *arg_extreme(Graph *g, Function function, Node *x, int axis);
