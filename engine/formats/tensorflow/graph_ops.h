/* TensorFlow's GraphDef ops, as rows over the op table. */
#pragma once

#include "engine/formats/tensorflow/graph_attrs.h"

/* The node's inputs are the op's operands, in order, but for those that become attrs. */
typedef struct GraphOp {
    const char *name;
    AttrRule attrs[MAX_ATTRS];
    const char *op;                        /* if not the same name */
    Node *(*lower)(Graph *g, Lowering *l); /* in place of just applying the op */
} GraphOp;

/* NULL if it is not supported. */
const GraphOp *graph_op_named(const char *name);
/* NULL past the last row. */
const GraphOp *graph_op_at(int index);
Node *graph_op_lower(Graph *g, Lowering *l);
