/* Moves transpositions down through elementwise work, where they meet and cancel. */
#pragma once

#include "engine/graph/graph.h"

/* Rewrites the results, which can then no longer be differentiated. */
void sink_transposes(Graph *g, Node **results, int count);
