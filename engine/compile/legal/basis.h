/* What each node of a graph is made from. */
#pragma once

#include "engine/graph/graph.h"

/* The most changeable of those things. */
typedef enum { FROM_LITERALS, FROM_WEIGHTS, FROM_INPUTS } Basis;

/* By node id, for the nodes that the graph has now. */
const Basis *bases_of(const Graph *g);
