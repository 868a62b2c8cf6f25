/* One request on its way through the engine: a plan and a run for each of its stages. */
#pragma once

#include "engine/run/state.h"

typedef struct {
    Job job;
    WorkerTask task;
    Scope *scope;
    Engine *engine;
    DeviceGroup *group;
    Worker *worker;
    Request request;
    Deadline deadline;
    Word entropy; /* the same in every stage, since each computes its values anew */
    int stages;
    Plan *plan, *first_plan;
    bool cold; /* it is the first of its plan to be queued, so it will do the compiling */
    /* It has run, but needs another plan: a careful one, that of another group, or one that
     * integrates in more steps. */
    enum { KEEPS_PLAN, REPLANS_CAREFULLY, REPLANS_FOR_GROUP, REPLANS_FINER } replanning;
    Run run;
    double phase_start, run_start;
} Execution;

static inline Execution *execution_of(const void *task)
{
    return (Execution *)((char *)task - offsetof(Execution, task));
}

/* Whether it waits for any kernels that are not compiled. */
bool execution_may_wait(const Execution *e);
/* Sets up the reply and the run for a stage, or fails the scope if that would pass a limit. */
void execution_take_plan(Execution *e, Plan *plan);
/* Runs the job on the calling thread, which leaves it incomplete if it then needs another plan.
 * Failures go to the scope. */
void execution_run_here(Execution *e, Worker *caller);
/* Ends the time that the job counts as queued. */
void execution_leave_queue(Execution *e);
/* Notes that the job kept a worker busy for so long, which the queue will expect of the next. */
void execution_note_time(const Execution *e, double seconds);
/* Takes the job to its end on this worker and calls its `done`, or passes it to another group. With
 * `ran`, the results of its plan are in place already. */
void execution_finish(Execution *e, Worker *worker, bool ran);
/* The same as a task, for a job that has not run. */
void execution_perform(WorkerTask *task, Worker *worker);
