/* One request on its way through the engine, as job.c and flight.c share it. */
#pragma once

#include "engine/state.h"

typedef struct {
    Job job;
    Task task;
    Scope *scope;
    Engine *engine;
    Worker *worker;
    Request request;
    double started;
    Word entropy; /* the same in every stage, since each computes its values anew */
    int stages;
    Plan *plan;
    Run run;
    Profile profile;
    double phase_start;
} Execution;

static inline Execution *execution_of(Task *task)
{
    return (Execution *)((char *)task - offsetof(Execution, task));
}

/* Takes the job to its end on this worker, and calls its `done`. With `ran`, the results of its
 * plan are in place already. */
void execution_finish(Execution *e, Worker *worker, bool ran);

/* Sets up the job's task to go as a flight, if it is of a kind that gains by that. */
bool flight_accepts(Execution *e);
