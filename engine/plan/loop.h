/* "iterate". The body is compiled once, like any graph. Between steps the device copies each
 * carried value over its input, and each traced value to its place in a stack. */
#pragma once

#include "engine/plan/planner.h"

/* The steps of planning it, in order. The first comes before the inputs are added, the last after
 * compiling. Without a loop they do nothing. */
void loop_begin(Planner *p);
void loop_resolve(Planner *p);
/* Makes a check's value the greatest over all steps. */
Node *loop_accumulate(Planner *p, Node *greatest);
/* Appends the loop's own nodes to those to compute, or takes them back after a pass over all. */
void loop_add_nodes(Planner *p);
void loop_take_nodes(Planner *p);
void loop_finish(Planner *p, const Target *target);
