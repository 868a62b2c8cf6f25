/* A backward pass needs of a Relu only which side each element was on, but would keep the whole
 * activation for that, and a deep network's activations outgrow the processor's caches. So such
 * masks are packed into bits while the activation is fresh, and its memory is used again. */
#pragma once

#include "engine/graph/graph.h"

/* Rewrites the results. */
void masks_pack(Graph *g, Node **results, int count);
