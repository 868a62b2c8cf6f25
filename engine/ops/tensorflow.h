/* Requests follow TensorFlow.js, which works out coordinates and overlaps in doubles. TensorFlow
 * rounds each step to float32, and at a tie that picks another pixel or box. */
#pragma once

#include "engine/graph/build.h"

#include <math.h>

/* The loader of graph models adds this to the variant of an op that can round either way. */
enum { AS_IN_TENSORFLOW = 1 << 8 };

/* A product that is rounded before it is added to: a compiler cannot fuse the two across a choice.
 */
static inline Node *unfused(Graph *g, Node *product)
{
    return where(g, apply(g, FN_is_nan, product), like(g, product, NAN), product);
}

/* To the nearest whole number, with halves away from zero. */
static inline Node *round_away(Graph *g, Node *x)
{
    Node *size = apply(g, FN_abs, x), *whole = apply(g, FN_floor, size);
    Node *up = less_equal(g, like(g, x, 0.5), sub(g, size, whole));
    return mul(g, apply(g, FN_sign, x), add(g, whole, cast(g, up, x->dtype)));
}
