/* Derivatives as more graph. What they build can be differentiated again. */
#pragma once

#include "engine/graph/graph.h"

/* Sets gradients[i] to dy times the Jacobian of `of` with respect to wrt[i].
 *
 * Each wrt must be a MARK made before its users, or sharing and folding may have merged or lost
 * it. The derivative is total: it flows on through one wrt to the others. */
void vjp(Graph *g, Node *of, Node *dy, Node *const *wrt, int count, Node **gradients);
