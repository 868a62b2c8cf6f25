/* Derivatives as more graph. What they build can be differentiated again. */
#pragma once

#include "engine/graph/graph.h"

/* Sets gradients[i] to dy times the Jacobian of `of` with respect to wrt[i].
 *
 * Each wrt must be a MARK made before its users, or sharing and folding may have merged or lost
 * it. The derivative is total: it flows on through one wrt to the others. */
void vjp(Graph *g, Node *of, Node *dy, Node *const *wrt, int count, Node **gradients);
/* The change in `of` when each wrt[i] moves along dx[i]. */
Node *jvp(Graph *g, Node *of, Node *const *wrt, Node *const *dx, int count);
/* Each is shaped as `of` followed by wrt[i], and takes one batched pass. */
void jacobian(Graph *g, Node *of, Node *const *wrt, int count, Node **jacobians);

/* The vjp of y at the MARK x, for the ops that are defined as one. */
Node *pull_back_to(Graph *g, Node *y, Node *dy, Node *x);
