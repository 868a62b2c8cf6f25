/* Legal forms of a REDUCE. x is [outer, n, inner]. */
#pragma once

#include "engine/compile/program.h"
#include "engine/graph/build.h"

enum { SHORTEST_PART = 16 }; /* of a sum that is cut up to fill a device */

Node *reduce_in_rounds(Graph *g, Function function, Node *x, const Target *target);
/* The product of float32 factors. */
Node *compensated_product(Graph *g, Node *x, const Target *target);
