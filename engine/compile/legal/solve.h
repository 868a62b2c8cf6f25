/* Turns a sum that scatters, y[map(i)] += t[i], into one that gathers, so that each invocation
 * owns its results and needs no atomics. */
#pragma once

#include "engine/graph/graph.h"

typedef struct {
    /* From a new loop space into the old. Summing over all but its first `kept` axes gives a
     * tensor that reshapes to placement.source. */
    IndexMap substitution;
    int kept;
    /* The view of that tensor that is y. */
    IndexMap placement;
} Solution;

/* The map must be simple. */
Solution solve(Graph *g, const IndexMap *map);
