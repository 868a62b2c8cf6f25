/* An affine map from the points of a loop space to the elements of a tensor:
 *
 *     source index j = (offset[j] + sum over i of step[j][i] * loop index i) / divisor[j]
 *
 * A point is out of range if some index is, or if a division leaves a rest. That one form covers
 * transposing, broadcasting, slicing, flipping, padding and sliding windows.
 *
 * Until the compiler takes over, maps are simple: divisors are 1 and a loop axis moves at most one
 * source axis. Only simple maps are differentiated. */
#pragma once

#include "engine/base/tensor.h"

typedef struct {
    Shape loop, source;
    int offset[MAX_AXES], divisor[MAX_AXES];
    int step[MAX_AXES][MAX_AXES];
} IndexMap;

typedef struct {
    int64_t least, greatest;
} Range;

/* Sends every point to the first element. */
IndexMap map_constant(Shape loop, Shape source);
/* Pairs the last axes of the two shapes, except those where the source has size 1. */
IndexMap map_broadcast(Shape loop, Shape source);
/* Sends loop axis i to source axis i. */
IndexMap map_aligned(Shape loop, Shape source);

/* The values of source index `axis` before its division. */
Range map_range(const IndexMap *map, int axis);
bool map_axis_in_range(const IndexMap *map, int axis);
bool map_in_range(const IndexMap *map);
bool map_uses(const IndexMap *map, int loop_axis);
/* How far a step along a loop axis moves in the source's memory. */
int64_t map_stride(const IndexMap *map, int loop_axis);
/* Whether the points visit the elements once each, in order. */
bool map_is_reshape(const IndexMap *map);
/* Whether several points may reach one element. */
bool map_repeats(const IndexMap *map);

/* `outer` followed by `inner`, whose loop space is outer's source. Points that `outer` sends out
 * of range stay so only on axes that `inner` copies plainly. Such an axis alone may divide. */
IndexMap map_compose(const IndexMap *outer, const IndexMap *inner);
/* Whether composing them keeps the points that are out of range so, and for only one of them. */
bool map_can_compose(const IndexMap *outer, const IndexMap *inner);
