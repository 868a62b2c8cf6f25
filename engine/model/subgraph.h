/* The body of a model's loop. Its nodes are not the model's own, since each has a value for every
 * step. They are lowered in a network of their own, as often as the loop needs. */
#pragma once

#include "engine/model/lowering.h"

/* Its names are unique in the whole model. */
typedef struct Subgraph {
    Names inputs, outputs;
    LIST(const ForeignNode *) nodes;
    Names captured;  /* the outer values that it reads, which follow the loop's own inputs */
    Table originals; /* the names of values that are copied, by those of the copies */
    bool unread;     /* an inspection has passed over one of its nodes */
} Subgraph;

/* Copies the node. */
void subgraph_add_node(Scope *scope, Subgraph *body, ForeignNode node);
void subgraph_note_copy(Scope *scope, Subgraph *body, const char *copy, const char *original);
/* Call it once the nodes, inputs and outputs are there. It drops the nodes that no output needs.
 * "NAME:N" is an output of the node NAME, unless `values` has that very name. */
void subgraph_finish(Scope *scope, Subgraph *body, const Table *values);
/* Whether an output is merely a copy of an input. */
bool subgraph_copies(const Subgraph *body, int input, int output);

/* The body, with values to lower it on. */
typedef struct {
    const Subgraph *body;
    Node *step; /* an int32 scalar, by which random ops differ */
    const Value *in, *captured;
} SubgraphCall;

/* `count` of the outputs from `first` on, or NULL if a stage is pending. */
Value *subgraph_lower(Lowering *l, SubgraphCall call, int first, int count);
