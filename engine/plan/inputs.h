/* The request's tensors and a stored model's, as named nodes. */
#pragma once

#include "engine/plan/planner.h"

/* Defines the request's inputs, then whatever they leave of its model. */
void planner_add_inputs(Planner *p);
/* Refuses an input to a model that replaces nothing and that nothing uses. */
void planner_check_inputs(Planner *p);
