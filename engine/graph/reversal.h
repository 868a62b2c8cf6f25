/* The derivative of a loop, which is a loop over the same steps from the last to the first.
 *
 * The caller walks back through the body once, from the seeds that reversal_begin() gives, and
 * hands reversal_end() the cotangents that reached the carries and the nodes outside. */
#pragma once

#include "engine/graph/rules.h"

typedef struct {
    Node *node;
    Cotangent cotangent;
} Flow;

typedef LIST(Flow) Flows;

typedef struct Reversal Reversal;

/* `results` are the loop's LAST and TRACE nodes. `active` has, by id, the nodes that depend on a
 * wrt. */
Reversal *reversal_begin(Graph *g, Node *loop, Flows results, const Table *active, Flows *seeds);
/* Returns what the whole loop adds to the cotangents of the nodes outside. */
Flows reversal_end(Reversal *r, Flows reached);
