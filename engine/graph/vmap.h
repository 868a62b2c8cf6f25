/* Runs a graph for many values of some nodes at once, by giving each primitive a leading axis. */
#pragma once

#include "engine/graph/graph.h"

/* values[i] is shaped as xs[i] with a leading batch axis. Replaces each of ys by a node with
 * such an axis, whose example k is y with example k of the values in place of the xs. */
void vmap(Graph *g, int batch_size, NodeList ys, NodeList xs, Node *const *values);
