/* The small matrices of Winograd's convolution, which a TRANSFORM node applies along both axes of
 * each tile. winograd.c has the idea. */
#pragma once

#include "engine/graph/graph.h"

enum { TAPS = 3, LONGEST_TILE = 4, MOST_POINTS = LONGEST_TILE + TAPS - 1 };

/* The three tensors of a convolution. */
typedef enum { ROLE_IMAGE, ROLE_FILTER, ROLE_OUTPUT } Role;

/* It is the `value` of the node. */
typedef struct {
    uint8_t role;
    uint8_t tile;       /* outputs along a side: 2 or 4 */
    bool from_points;   /* it makes the role's tensor. Otherwise it takes that to the points. */
    bool sums_over_all; /* tiles, as a filter's gradient does */
    bool tiles_first;   /* at the points, the tiles are the outer axis, and not the points */
} Transform;

typedef struct {
    int rows, columns;
    float at[MOST_POINTS][MOST_POINTS];
} TransformMatrix;

static inline int transform_points(Transform transform)
{
    return transform.tile + TAPS - 1;
}

TransformMatrix transform_matrix(Transform transform);
Scalar transform_as_value(Transform transform);
Transform transform_of(const Node *node);
