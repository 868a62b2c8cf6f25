/* Named inputs and nodes, in any order, lowered to primitives on demand. */
#pragma once

#include "engine/ops/call.h"

Network *network_create(Graph *g, Host *host);

/* `given` has a value, and may have a way to reread it. Without a value, using the name fails. */
void network_add_input(Network *network, const char *name, Argument given);
/* The spec must outlive the network. A `lazy` node is lowered only if something needs it. */
Definition *network_add_node(Network *network, const NodeSpec *spec, bool lazy);

/* A block is the body of a loop. Its names hide those outside it. NULL stands for the outermost. */

/* `opening` is lowered before any node of the block, and gives the host's `step` in it. */
Block *network_open_block(Network *network, Block *outer, const NodeSpec *opening);
int block_depth(const Block *block);
/* The node belongs to one block, and its inputs are looked up in the other. */
Definition *network_add_in_block(Network *network, const NodeSpec *spec, Block *block,
                                 Block *inputs, bool lazy);
/* Has `earlier` lowered before `later` is. */
void definition_await(Network *network, Definition *later, Definition *earlier);
/* Lets its floats serve where integers are needed, for as long as they are whole. */
void definition_allow_casts(Network *network, Definition *definition);
/* From the function of a node: has the block lowered anew, and then that node. */
void network_lower_again(Network *network, const Block *block);
Scope *network_scope(const Network *network);

typedef struct Lowering Lowering;

/* A node of a model in another format. It is always lazy. */
typedef struct {
    const char *name;
    const char *kind;          /* the op or layer, as its format calls it */
    const char *const *inputs; /* names; NULL for one that is absent */
    int input_count;
    /* Returns the output, or NULL after adding to `outputs` or leaving a stage pending. */
    Node *(*lower)(Graph *g, Lowering *l);
    const void *data;
    /* An output without a value lies on a branch that is not taken, and so does every node that
     * reads it, unless that `joins` branches. */
    bool joins;
} ForeignNode;

struct Lowering {
    Scope *scope;
    Graph *g;
    Host *host;
    const ForeignNode *node;
    const Value *in;
    ValueList outputs;
};

void network_add_foreign(Network *network, const ForeignNode *node);
/* Another name for "name" or "name:N". A name that is defined wins over it. */
void network_add_alias(Network *network, const char *alias, const char *name);
bool network_defines(const Network *network, const char *name);

/* Call it after the last addition. */
void network_resolve(Network *network);
/* Call it last. It lowers the remaining nodes that are not lazy, only to find their mistakes, and
 * passes over those that would need a stage. */
void network_check_rest(Network *network);

/* Lowers "name" or "name:N" if need be. It has no value if a stage is pending. */
Value network_value(Network *network, const char *name, const Path *path);
/* Whether any resolved node has named the input. */
bool network_uses(const Network *network, const char *name);
/* Fails with the nearest other name. */
_Noreturn void network_fail_unknown(Network *network, const char *name);
/* The outputs of a node or input if it has been lowered, or none. */
ValueList network_peek(const Network *network, const char *name);
/* Lowers it if need be. There are none if a stage is pending. */
ValueList definition_outputs(Network *network, Definition *definition);
