/* Finds the ops on a TensorArray whose flow may lack some of its writes.
 *
 * In TensorFlow an array is changed in place, through its handle, and a read sees every write that
 * happens to have run. Here the flow is the contents (ops_list.c). The two agree if the writes form
 * one chain of flows, and the read takes the end of it or comes before the next link:
 *
 *     array -> write a -> write b -> read y      y is certain
 *                 '-----> read z                 z is not: a control edge may put b before it
 *
 * TensorFlow lets an item be written only once, so even z is right about the items that it has.
 * What it cannot know is that an item is unwritten, or how long a growing array is. */
#pragma once

#include "engine/formats/tensorflow/graph_attrs.h"

/* A node of the graph, with its functions inlined. */
typedef struct {
    ForeignNode node;
    GraphNode *data;
    const struct Subgraph *home; /* the body that it lies in, or NULL */
} PlacedNode;

typedef LIST(PlacedNode) PlacedNodes;

/* Sets GraphNode.may_miss_writes, and gives a refusal to each array whose handle and flow do not go
 * together. It needs all nodes, also those that no output depends on. */
void flows_check(Scope *scope, PlacedNodes nodes);
