/* A node of a GraphDef, and its attrs. */
#pragma once

#include "engine/model/lowering.h"

/* What the nodes of one model share. */
typedef struct {
    Table declared; /* by name, the DType of a Const or Placeholder that may be held in another */
    bool lenient;   /* see graph_model.c */
} GraphContext;

/* ForeignNode.data. Control inputs come after the others, and last what a body captures. */
typedef struct {
    const struct GraphOp *op;
    const cJSON *attrs;
    int data_inputs;
    int branches;        /* of a node that stands for a part of an If or a Case */
    const char *refusal; /* if set, why the node cannot be computed */
    const GraphContext *context;
    const struct Subgraph *body; /* of a While; see ops_loop.c */
    bool may_miss_writes;        /* of an op that reads a TensorArray; see graph_flows.h */
} GraphNode;

/* The node that is being lowered. */
const GraphNode *graph_node_of(const Lowering *l);

AttrValue graph_attr(Scope *scope, const cJSON *attrs, const char *name);
/* The sizes in an attr that is a shape, with -1 for a free size or rank. */
Shape graph_shape(Scope *scope, const cJSON *attrs, const char *name);
/* DTYPE_COUNT for strings, resources and the like. */
DType graph_dtype_if_any(AttrValue type);
/* Fails for those. */
DType graph_dtype(Scope *scope, AttrValue type, DType fallback);

/* The attrs of the node that is being lowered. */
AttrValue node_attr(Lowering *l, const char *name);
int node_int(Lowering *l, const char *name, int fallback);
double node_number(Lowering *l, const char *name, double fallback);
bool node_flag(Lowering *l, const char *name, bool fallback);
DType node_dtype(Lowering *l, const char *name, DType fallback);
bool node_channels_first(Lowering *l);
/* The value of an input that serves as an attr. None if the node lacks the input, or with a stage
 * pending if the value is still to be fetched. */
AttrValue node_input_value(Lowering *l, int input);
