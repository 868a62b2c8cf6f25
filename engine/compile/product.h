/* A contraction seen as a batch of matrix products. */
#pragma once

#include "engine/graph/build.h"

typedef struct {
    Axes axes;
    int64_t size;
} AxisClass;

/* Result axes that only a depends on are rows, those that only b does are columns, and the rest
 * are the batch. The summed axes are the depth. */
typedef struct {
    AxisClass batch, rows, columns, depth;
} ProductShape;

ProductShape product_shape(const IndexMap *map_a, const IndexMap *map_b, int kept);
