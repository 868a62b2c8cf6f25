/* The body of a Loop, Scan or SequenceMap. Its nodes are not the model's own, since each has a
 * value for every step. They are lowered in a network of their own, as often as the op needs. */
#pragma once

#include "engine/formats/onnx/call.h"

/* Its names are unique in the whole model. */
typedef struct Subgraph {
    const Wire__Graph *wire;
    Names inputs, outputs;
    LIST(const ForeignNode *) nodes;
    Names captured;  /* the outer values that it reads, which follow the op's own inputs */
    Table originals; /* the names that Identity nodes copy, by those of the copies */
    bool unread;     /* an inspection has passed over one of its nodes */
} Subgraph;

/* Copies the node. */
void subgraph_add_node(Scope *scope, Subgraph *body, ForeignNode node);
/* Call it once the nodes, inputs and outputs are there. `values` has the names of the model's
 * values. */
void subgraph_finish(Scope *scope, Subgraph *body, const Table *values);
/* Whether an output is merely a copy of an input. */
bool subgraph_copies(const Subgraph *body, int input, int output);

/* The outputs of the op's body for these inputs, or NULL if a stage is pending. `step` is an int32
 * scalar, by which random ops differ. */
Value *subgraph_lower(OnnxCall *c, Node *step, const Value *in, const Value *captured);
