/* From primitives to a program:
 *
 *     legalize -> fuse -> a kernel for each group -> memory plan */
#pragma once

#include "engine/compile/program.h"
#include "engine/graph/graph.h"

/* The program, allocated in `home`, computes the results in order. Without `fused`, each node gets
 * a kernel of its own, which tests compare against. */
Program compile(Graph *g, Node *const *results, int count, const Target *target, bool fused,
                Scope *home);
