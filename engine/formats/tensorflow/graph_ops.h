/* TensorFlow's GraphDef ops, as rows over the op table. */
#pragma once

#include "engine/model/lowering.h"

typedef struct {
    const char *name;
    /* What to pass, as words:
     *
     *     $0 $* $< $>    an input; all of them; all but the last; all but the first
     *     axis=$1        an attr from the value of an input; $-1 is the last
     *     pad=padding    an attr from one of the node's, if it is there
     *     alpha=0.5      an attr as it stands, unless an earlier word gave it
     *
     * A value may end in a filter: |space keeps the spatial entries of a list, |pad reads explicit
     * padding, |dtype names a type, |lower lowers the case, and |one unwraps a list of one. */
    const char *recipe;
    const char *op;                        /* if not the same name */
    Node *(*lower)(Graph *g, Lowering *l); /* in place of following the recipe */
} GraphOp;

/* ForeignNode.data. Control inputs come after the others. */
typedef struct {
    const GraphOp *op;
    const cJSON *attrs;
    int data_inputs;
} GraphNode;

/* NULL if it is not supported. */
const GraphOp *graph_op_named(const char *name);
/* NULL past the last row. */
const GraphOp *graph_op_at(int index);
Node *graph_op_lower(Graph *g, Lowering *l);

/* graph_recipe.c */
ValueList recipe_follow(Lowering *l, const char *recipe, const char *op);
/* An attr of the node as plain JSON, or NULL. */
const cJSON *graph_attr(Scope *scope, const cJSON *attrs, const char *name);
const cJSON *node_attr(Lowering *l, const char *name);
int node_int(Lowering *l, const char *name, int fallback);
bool node_channels_first(Lowering *l);
/* Fails for strings, resources and the like. */
DType graph_dtype(Scope *scope, const cJSON *type);
