/* A long, irregular graph over tiny tensors, such as a derivative of high order, would take minutes
 * to compile and milliseconds to run. Its program is a list of its nodes, which the host
 * interprets. */
#pragma once

#include "engine/compile/program.h"
#include "engine/graph/graph.h"

/* Returns whether the graph is of that kind, and then fills in a zeroed program in `home`. With
 * `named`, its one kernel lists the nodes' origins. */
bool interpreted_program(Program *program, Graph *g, Node *const *results, int count, bool named,
                         Scope *home);
