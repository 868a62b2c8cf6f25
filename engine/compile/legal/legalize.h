/* Rewrites a graph into the nodes that kernels exist for. */
#pragma once

#include "engine/compile/program.h"
#include "engine/graph/graph.h"

/* Returns the results' counterparts. Under them every node has a kernel or can be inlined, and
 * every loop is short: that keeps sums accurate, fills a GPU, and stays inside the 65535 passes
 * after which llvmpipe silently ends an invocation's loops. */
void legalize(Graph *g, Node **results, int count, const Target *target);
