/* Runs a graph for many values of some nodes at once, by giving each primitive a leading axis. */
#pragma once

#include "engine/graph/graph.h"

/* values[i] is shaped as xs[i] with a leading axis of lanes. Replaces each of ys by a node with
 * such an axis, whose lane k is y with lane k of the values in place of the xs. */
void vmap(Graph *g, int lanes, NodeList ys, NodeList xs, Node *const *values);
