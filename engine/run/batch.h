/* Runs that waiting requests share. */
#pragma once

#include "engine/run/execution.h"

/* Sets up the job's task to go in a batch, if it is of a kind that gains by that. */
void batch_offer(Execution *e);
