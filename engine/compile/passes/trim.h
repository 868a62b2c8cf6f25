/* Takes out of each loop the carries and the kept nodes that no result needs. A gradient's loop,
 * for one, carries a total for every tensor that it could be asked about. Afterwards a loop keeps
 * exactly the nodes that have a LAST or a TRACE, and cannot be differentiated. */
#pragma once

#include "engine/graph/graph.h"

/* Rewrites the results. */
void trim_loops(Graph *g, Node **results, int count);
