/* Loops. A body is ordinary nodes of the graph over CARRY nodes, and may read any node outside.
 * Three doublings of x are:
 *
 *     Loop loop = loop_begin(g, 3);
 *     Node *u = loop_carry(&loop, x), *next = scale(g, u, 2);
 *     loop_set_next(&loop, u, next);
 *     loop_end(&loop, (NodeList){&next, 1}, (NodeList){0});        next is now 8 x
 *
 * A node belongs to the body only if it depends on a carry, which its `open` set records. So
 * whatever is the same in every step is computed once, and most passes need not know of loops.
 * A node of the body may be used outside it only through loop_end(). */
#pragma once

#include "engine/graph/build.h"

/* The bytes that a gradient may keep of one loop's steps before it recomputes them. */
enum { LOOP_SAVED_BYTES = 128 << 20 };

/* A loop that is being built, or a LOOP node taken apart. */
typedef struct {
    Graph *g;
    int id;
    int steps; /* with `until`, the most */
    NodeList carries, starts, nexts;
    Node *until;   /* a bool scalar: the step on which it is true is the last. NULL for none. */
    NodeList kept; /* whose LAST or TRACE may be taken, as may those of the nodes under them */
} Loop;

Loop loop_begin(Graph *g, int steps);
/* The int32 scalar that counts the steps from 0. It is the first carry. */
Node *loop_step(const Loop *loop);
/* A value that starts so. Until loop_set_next() it stays the same. */
Node *loop_carry(Loop *loop, Node *start);
/* `next` has the carry's dtype and shape. */
void loop_set_next(Loop *loop, const Node *carry, Node *next);
/* x folded over the steps so far, this one included. */
Node *loop_fold(Loop *loop, Function function, Node *x);
/* x[index] along its first axis, for an int32 scalar. Zeros if that is out of range. */
Node *row_at(Graph *g, Node *x, Node *index);

/* Replaces each of `lasts` by its value in the last step, and each of `traces` by its values in
 * all steps, along a new first axis. Returns how many ran, as an int32 scalar. The loop must have
 * at least one step. A trace's rows past the last step are undefined. */
Node *loop_end(Loop *loop, NodeList lasts, NodeList traces);
/* A trace with zeros from row `count` on. */
Node *trace_until(Graph *g, Node *trace, Node *count);

/* For passes. */

Loop loop_of(Graph *g, const Node *node);
Node *loop_node(const Loop *loop);
Node *loop_last(Graph *g, Node *loop, Node *x);
Node *loop_trace(Graph *g, Node *loop, Node *x);
/* Puts a new count of the steps before the carries. */
void loop_recount(Loop *loop);
/* The nodes under the roots that vary with the loop's steps, inputs first. */
NodeList loop_body(Graph *g, NodeList roots, int loop_id);

/* In step t, row first + direction * t. */
typedef struct {
    int first, direction;
} RowWalk;

/* How a GATHER of the body goes through the rows of a tensor outside. The direction is 0 unless it
 * takes one row in each step, the next one up or down, and stays in range. */
RowWalk loop_row_walk(const Node *loop, const Node *gather);

/* Adds to `found`, which is keyed by node id, the nodes of `order` that depend on those in it, also
 * by way of a loop's earlier steps. With `smoothly`, only on paths that a derivative can take. */
void find_dependents(Graph *g, NodeList order, Table *found, bool smoothly);

/* The sources and the nodes of `order` that depend on them, keyed by node id. */
Table dependents_of(Graph *g, NodeList order, NodeList sources, bool smoothly);
/* Replaces each root by what it is with values[i] in place of xs[i]. */
void substitute(Graph *g, NodeList roots, NodeList xs, Node *const *values);

void loop_mark_copied(Table *copied, int loop_id);
/* Rebuilds the roots with some nodes replaced, which `replaced` maps by id. `order` lists the nodes
 * that may change. The loops marked in `copied` become new loops, since no two may share their
 * carries. */
void replace_nodes(Graph *g, NodeList roots, NodeList order, Table *replaced, Table *copied);
/* The same for nodes of one loop's body. */
void replace_in_body(Graph *g, NodeList roots, int loop_id, Table *replaced);
