/* Decides which nodes share a kernel. */
#pragma once

#include "engine/compile/passes/group.h"
#include "engine/compile/program.h"

typedef struct {
    LIST(Group *) groups; /* in the order to run them */
    struct Facts *facts;
} Fusion;

Fusion fuse(Graph *g, Node *const *results, int count, const Target *target, bool fused);

/* Whether a kernel that uses the node, and does not have it as a member, reads it from memory. */
bool fusion_is_root(const Fusion *fusion, const Node *node);
/* Whether it is a member of some kernel. */
bool fusion_is_written(const Fusion *fusion, const Node *node);
bool fusion_is_stored(const Fusion *fusion, const Node *member);
/* The LOOP in whose body the node is computed, or NULL. */
const Node *fusion_loop_of(const Fusion *fusion, const Node *node);
/* The cost of one element of a node, with all that is inlined into it. */
int fusion_cost(const Fusion *fusion, const Node *node);

/* The node whose memory a result shares. */
Node *storage_of(Node *result);
