/* The nodes of a graph or a function, as JSON, in an order that follows their edges. */
#pragma once

#include "engine/base/json.h"
#include "engine/base/table.h"

typedef struct {
    /* Each comes after its inputs, but for a NextIteration, which leads back to a loop's start. */
    LIST(const cJSON *) nodes;
    Table by_name;
} SortedNodes;

SortedNodes nodes_sorted(Scope *scope, const cJSON *nodes);

/* Whether the node's op is one of these words. `node` may be NULL. */
bool node_is(const cJSON *node, const char *ops);
/* A table's entry for the node in "node", "node:1" or "^node". */
void *table_referred(const Table *by_name, const char *reference);
/* The first of the node's data inputs that comes from such an op, as it is written, or NULL. */
const char *input_that_is(const SortedNodes *sorted, const cJSON *node, const char *op);
