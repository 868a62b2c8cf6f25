/* Which devices run a request, and by which of its plans. */
#pragma once

#include "engine/run/state.h"

/* Moves to the group that lacks nothing, or fails the scope if there is none. */
void placement_fall_back(DeviceGroup **group, Scope *scope, Lack lack);
/* The request's plan for the group, or else for its fallback, which *group then becomes. Without a
 * deadline it only looks in the caches, and may return NULL. */
Plan *placement_plan(DeviceGroup **group, Scope *scope, const Request *request,
                     const Deadline *deadline);
/* The same for a request that is to be answered as soon as may be. That may be on the host while a
 * GPU's shaders compile, and by the plan for its exact sizes once that has proved worth having. */
Plan *placement_best_plan(DeviceGroup **group, Scope *scope, const Request *request,
                          const Deadline *deadline);
