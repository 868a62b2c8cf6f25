/* Rewrites int64 as int32, for a device that has only 32 bits. */
#pragma once

#include "engine/graph/graph.h"

typedef struct {
    const Node *obstacle; /* if set, it cannot be done because of this node, and nothing changed */
    Node *overflow;       /* a bool scalar: some value did not fit. NULL if all must. */
} Demotion;

/* Replaces the results, whose loops are trimmed. Inputs and results keep their layout in memory. */
Demotion demote(Graph *g, Node **results, int count);
