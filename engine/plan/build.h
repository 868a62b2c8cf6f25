/* Lowers a request's nodes, and compiles what the reply needs. */
#pragma once

#include "engine/plan/plan.h"

/* Fills in a zeroed plan. The request's inputs end with the results of the stages run so far.
 * Failures and working memory go to `scope`. */
void plan_build(Plan *plan, Scope *scope, const Request *request, const EngineConfig *config,
                const Target *target);
