/* Rebuilds a graph for a few examples of its batch, as far down as the examples do not mix. */
#pragma once

#include "engine/graph/build.h"

/* The examples' share of a node. Seen as [outer, batch, run], its middle axis is the batch. */
typedef struct Share {
    Node *node;
    int run;      /* 0 if the node is needed whole */
    bool rebuilt; /* from `in`. Otherwise it is the node itself, or is cut from the whole in[0]. */
    struct Share **in;
    Node *built;
} Share;

typedef LIST(Share *) Shares;

typedef struct {
    Graph *g;
    int batch;
    bool keeps_marks;  /* since derivatives may yet be taken with respect to them */
    Shares roots, all; /* the second has inputs first */
    Table by_node, loops, carries;
} Examples;

/* The first axis of each root must be a multiple of the batch, which is at least 2. */
Examples *examples_find(Graph *g, NodeList roots, int batch, bool keeps_marks);
/* The same for a batch along any axis of one root, in a graph without loops. It rebuilds only nodes
 * of `order`, and none that is needed whole anyway. `whole` has those that others need, by node id,
 * and gains those that the root does. */
Examples *examples_find_unshared(Graph *g, Node *root, int axis, NodeList order, Table *whole);
/* The roots for the examples with these int32 numbers. One that is out of range has zeros for
 * inputs. */
Node **examples_build(Examples *x, Node *numbers);
