/* LINALG nodes, which become calls of routines where other nodes become generated kernels. */
#pragma once

#include "engine/compile/program.h"
#include "engine/graph/graph.h"

/* The node over these inputs, in a form that a routine computes. */
Node *routine_legalize(Graph *g, const Node *node, Node *const *in);
/* Its bindings, which are left to the caller, are the node's inputs and then the node. */
Kernel routine_kernel(const Node *node);
