#pragma once

#include "engine/compile/program.h"
#include "engine/graph/graph.h"

/* Replaces the results by ones whose convolutions of 3 x 3 take fewer multiplications, where that
 * pays. Returns NULL if it nowhere does. Otherwise returns the guard: a float32 scalar which is not
 * finite if the results cannot be trusted. */
Node *winograd_rewrite(Graph *g, Node **results, int count, const Target *target);
