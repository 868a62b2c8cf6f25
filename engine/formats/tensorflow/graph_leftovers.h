/* A node is computed only if its row accounts for every attr and input that it has. */
#pragma once

#include "engine/formats/tensorflow/graph_row.h"

/* What the node's row does not account for, as a sentence, or NULL. */
const char *graph_leftover(Scope *scope, const GraphNode *node);
