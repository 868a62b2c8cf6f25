/* Products that Grappler or the converter has fused with the steps after them. */
#pragma once

#include "engine/formats/tensorflow/graph_row.h"

/* Applies the row's op to the first two inputs, and then each of "fused_ops" with the next ones. */
Node *fused(Graph *g, Lowering *l);
const char *fused_refusal(Scope *scope, const GraphNode *node);

/* A list with a value for each channel of x, shaped to broadcast in the node's data format. */
Node *per_channel(Graph *g, Lowering *l, Node *values, const Node *x);
/* From the lists scale, offset, mean and variance, by the node's epsilon. */
Node *normalised(Graph *g, Lowering *l, Node *x, Node *const lists[4]);
