/* "iterate", which makes the whole graph the body of a loop. Without it these do nothing. */
#pragma once

#include "engine/plan/planner.h"

/* Call it before the inputs are added. */
void iterate_begin(Planner *p);
/* Call it after the outputs and gradients are, which become those of the last step. It adds the
 * traces, and returns the number of steps that ran. NULL if a stage is pending. */
Node *iterate_end(Planner *p);
