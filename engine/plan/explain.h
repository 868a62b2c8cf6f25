/* The part of a plan that a request's Explanation asks for. */
#pragma once

#include "engine/plan/planner.h"

/* Call it before the network is resolved. */
void explain_begin(Planner *p);
/* Adds the attributions, and the examples' results. It may set Planner.found_layer instead. */
void explain_report(Planner *p);
