/* One request on its way through the engine: a plan and a run for each of its stages. */
#pragma once

#include "engine/run/state.h"

typedef struct {
    Job job;
    WorkerTask task;
    Scope *scope;
    Engine *engine;
    Worker *worker;
    Request request;
    Deadline deadline;
    Word entropy; /* the same in every stage, since each computes its values anew */
    int stages;
    Plan *plan, *first_plan;
    bool cold; /* it is the first of its plan to be queued, so it will do the compiling */
    Run run;
    double phase_start;
} Execution;

static inline Execution *execution_of(const void *task)
{
    return (Execution *)((char *)task - offsetof(Execution, task));
}

/* Sets up the reply and the run for a stage, or fails the scope if that would pass a limit. */
void execution_take_plan(Execution *e, Plan *plan);
/* Takes the job to its end on the calling thread. Failures go to the scope. */
void execution_run_here(Execution *e, Worker *caller);
/* Ends the time that the job counts as queued. */
void execution_leave_queue(Execution *e);
/* Notes that the job kept a worker busy for so long, which the queue will expect of the next. */
void execution_note_time(const Execution *e, double seconds);
/* Takes the job to its end on this worker, and calls its `done`. With `ran`, the results of its
 * plan are in place already. */
void execution_finish(Execution *e, Worker *worker, bool ran);
