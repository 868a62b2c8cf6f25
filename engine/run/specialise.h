/* A plan's kernels take their sizes as parameters, so that a new length or batch finds them
 * compiled. A plan that proves hot earns a second, whose kernels have its exact sizes in their
 * text. That takes over when they are compiled, and stays unless it measures slower. */
#pragma once

#include "engine/run/state.h"

/* The plan to run in this one's place, which lives as long as it does. NULL if that must first be
 * built and there is no deadline to do it by. */
Plan *specialised_plan(DeviceGroup *group, Plan *plan, const Request *request,
                       const Deadline *deadline);
/* Notes how long the device took over a plan. */
void specialise_note_run(Plan *plan, const Run *run, double seconds, bool alone);
