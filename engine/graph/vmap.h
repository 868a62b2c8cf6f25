/* Runs a graph for many values of one node at once, by giving each primitive a leading axis. */
#pragma once

#include "engine/graph/graph.h"

/* `values` is shaped as x with a leading axis of lanes, and so is the result as y. Lane i of it is
 * y with lane i of `values` in place of x. */
Node *vmap(Graph *g, Node *y, Node *x, Node *values);
