/* Decides which nodes share a kernel. */
#pragma once

#include "engine/compile/program.h"
#include "engine/graph/graph.h"

/* One kernel. Its members have equal sizes and are computed element for element together; other
 * nodes are inlined into them or read from memory. */
typedef struct Group {
    Node *anchor;     /* the first member, if that is not elementwise */
    NodeList members; /* inputs first */
    int piece, begin; /* under a CONCAT anchor: which input this kernel places, and where */
    int epilogue_cost;
    /* If there are any, the kernel runs these groups in turn on each row, and has all their
     * members. */
    LIST(const struct Group *) phases;
} Group;

typedef struct {
    LIST(Group *) groups; /* in the order to run them */
    struct Facts *facts;
} Fusion;

Fusion fuse(Graph *g, Node *const *results, int count, const Target *target, bool fused);

/* Whether a kernel that uses the node, and does not have it as a member, reads it from memory. */
bool fusion_is_root(const Fusion *fusion, const Node *node);
bool fusion_is_stored(const Fusion *fusion, const Node *member);
/* The cost of one element of a node, with all that is inlined into it. */
int fusion_cost(const Fusion *fusion, const Node *node);

/* Whether a REDUCE of these terms gets a kernel that works along rows, and so needs no rounds. */
bool fusion_folds_rows(const Node *terms, const Target *target);

/* The node whose memory a result shares. */
Node *storage_of(Node *result);
