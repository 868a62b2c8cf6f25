/* Takes what depends only on a model's weights out of the work of each request. It runs after
 * derivatives and legalising, so it also catches what those add, such as packed weights. */
#pragma once

#include "engine/compile/program.h"
#include "engine/graph/graph.h"

typedef LIST(NodeList) NodeLists;

/* Rewrites the results over RESIDENT nodes, which it adds to the program. Returns the nodes that
 * each of its setups must compute. Those that share no work have separate setups, so that little
 * memory is needed at once, and a missing one is made alone. */
NodeLists hoist(Graph *g, Node **results, int count, Program *program, Scope *home);
