/* A classifier of texts reads one token of its last layer, and a language model often only the
 * last. Whatever works on each token alone is then needed for just that one. */
#pragma once

#include "engine/graph/graph.h"

/* Replaces the roots by equal ones, in which the latest such pick computes only its own row.
 * `order` lists the nodes that may change, inputs first. */
void picks_narrow(Graph *g, NodeList roots, NodeList order);
