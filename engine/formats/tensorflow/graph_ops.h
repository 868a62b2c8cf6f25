/* The table of TensorFlow's ops, and the lowering of a node by its row. */
#pragma once

#include "engine/formats/tensorflow/graph_row.h"

/* NULL if it is not supported. */
const GraphOp *graph_op_named(const char *name);
/* NULL past the last row. */
const GraphOp *graph_op_at(int index);
/* Why the node cannot be computed, with its name, or NULL. */
const char *graph_node_problem(Scope *scope, const ForeignNode *node);
Node *graph_op_lower(Graph *g, Lowering *l);
