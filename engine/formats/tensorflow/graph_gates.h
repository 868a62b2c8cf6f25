/* Which branch each node of a graph lies on, where conditions are written as Switch and Merge. */
#pragma once

#include "engine/formats/tensorflow/graph_order.h"

typedef struct {
    Table by_node;
} Gates;

Gates gates_find(Scope *scope, const SortedNodes *sorted);
/* The output of a Switch, as the graph refers to it, that has a value just when the named node
 * runs. NULL if the node always does. */
const char *gate_of(const Gates *gates, const char *node);
