/* Computes small nodes of constants on the host, for the lowerings that need a value. */
#pragma once

#include "engine/graph/graph.h"

enum { LARGEST_EVALUATED = 4096 };

/* The node's elements, or NULL if it depends on an input, on a large tensor or on a primitive that
 * shape arithmetic does not use. */
const Word *evaluate(Graph *g, const Node *x);
