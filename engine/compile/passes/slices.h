/* A large batch would send every tensor of a deep network through main memory. If its examples
 * never mix, the graph is rebuilt for a slice of them, and a loop runs over the slices. The
 * tensors between kernels then stay in the caches, memory no longer grows with the batch, and
 * batches of many sizes share their kernels. */
#pragma once

#include "engine/graph/graph.h"

/* Rewrites the results, where that pays. */
void slices_cut(Graph *g, Node **results, int count);
