/* What fusion makes, and what each kernel is written from. */
#pragma once

#include "engine/graph/graph.h"

/* One kernel. Its members have equal sizes and are computed element for element together; other
 * nodes are inlined into them or read from memory.
 *
 * A group whose anchor is a LOOP has that loop's results as members, and no kernel. It stands twice
 * in the order, before and after the groups of its body. */
typedef struct Group {
    Node *anchor;     /* the first member, if that is not elementwise */
    NodeList members; /* inputs first */
    int piece, begin; /* under a CONCAT anchor: which input this kernel places, and where */
    int epilogue_cost;
    NodeList rows; /* under a LOOP anchor: GATHERs of its body that are read where they lie */
    /* Its members are tiny, of any sizes and kinds, and the kernel computes each of their elements
     * in turn. It has no anchor. */
    bool unrolled;
    /* If there are any, the kernel runs these groups in turn on each row, and has all their
     * members. */
    LIST(const struct Group *) phases;
} Group;

static inline NodeKind group_kind(const Group *group)
{
    return group->anchor ? group->anchor->kind : NODE_MAP;
}
