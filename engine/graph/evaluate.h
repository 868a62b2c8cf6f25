/* Computes small nodes on the host, one element at a time. */
#pragma once

#include "engine/graph/graph.h"

enum { LARGEST_EVALUATED = 4096 };

/* The node's elements, or NULL if it depends on an input or on a large tensor, or if the graph has
 * used up what it may spend on this. */
const Word *evaluate(Graph *g, const Node *x);

/* The passes that evaluate_node() takes. Past MAX_ELEMENTS, it cannot take the node. */
int64_t evaluate_cost(const Node *node);
/* The elements of any primitive but an INPUT, given those of its inputs. */
const Word *evaluate_node(Scope *scope, const Node *node, const Word *const *in);
