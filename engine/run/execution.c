#include "engine/run/execution.h"

#include "engine/base/system.h"
#include "engine/run/placement.h"
#include "engine/run/specialise.h"

#include <math.h>

enum { MAX_STAGES = 64 };

/* Adds the time since the last call to a phase of the profile. */
static void end_phase(Execution *e, double *phase)
{
    double now = system_seconds();
    *phase += now - e->phase_start;
    e->phase_start = now;
}

/* The kernels are those of the last stage. */
static void list_kernels(Execution *e)
{
    const Program *program = &e->plan->program;
    Profile *profile = &e->job.profile;
    profile->device_name = (e->worker ? e->worker->device : e->group->devices)->name;
    profile->exact_sizes = e->plan->exact_sizes;
    profile->kernel_count = program->kernels.count;
    profile->kernels = NEW(e->scope, KernelProfile, profile->kernel_count);
    for (int i = 0; i < profile->kernel_count; i++) {
        const Kernel *kernel = &program->kernels.at[i];
        KernelTime time =
            e->job.reply.dry_run ? (KernelTime){kernel->repeats} : e->run.kernel_times[i];
        profile->kernels[i] = (KernelProfile){kernel->kind,
                                              kernel->nodes.at,
                                              kernel->nodes.count,
                                              time.runs * kernel->flops,
                                              time.runs * kernel->traffic,
                                              time.seconds,
                                              time.interpreted};
    }
    e->job.reply.profile = profile;
}

static const Word *data_for(Execution *e, const Feed *feed)
{
    if (feed->input < 0)
        return feed->input == FEED_ENTROPY ? &e->entropy : feed->data;
    const Input *input = &e->request.inputs[feed->input];
    if (feed->dtype != input->tensor.dtype)
        e->scope->at = input_path(e->scope, input);
    return input_data(e->scope, input, feed->dtype);
}

bool execution_may_wait(const Execution *e)
{
    const Device *device = e->group->devices;
    return !device->contextless || device->options.compile == COMPILE_WAIT;
}

void execution_take_plan(Execution *e, Plan *plan)
{
    Scope *scope = e->scope;
    e->plan = plan;
    if (plan->timeout > 0)
        e->deadline.at = MIN(e->deadline.at, e->deadline.began + plan->timeout);
    Reply *reply = &e->job.reply;
    *reply = plan->reply;
    e->job.complete = reply->dry_run && !plan->stage;
    end_phase(e, &e->job.profile.plan);
    if (e->job.complete && plan->profiled)
        list_kernels(e);
    if (e->job.complete)
        return;
    scope->at = NULL;
    plan_check_cost(plan, scope, &e->engine->config);
    if (execution_may_wait(e))
        plan_check_kernels(plan, scope, &e->engine->config);
    e->job.result_bytes = plan->result_bytes;
    e->run_start = e->phase_start;

    const Word **inputs = NEW(scope, const Word *, plan->feeds.count);
    for (int i = 0; i < plan->feeds.count; i++)
        inputs[i] = data_for(e, &plan->feeds.at[i]);
    scope->at = NULL;
    Word **results = NEW(scope, Word *, plan->program.results.count);
    for (int i = 0; i < plan->program.results.count; i++)
        results[i] = scope_reserve(scope, plan->program.results.at[i].bytes);
    reply->results =
        scope_copy(scope, reply->results, (size_t)reply->result_count * sizeof(Result));
    for (int i = 0; i < reply->result_count; i++)
        reply->results[i].tensor.data = results[i];
    e->run = (Run){.program = &plan->program,
                   .inputs = inputs,
                   .results = results,
                   .busy = &e->engine->busy,
                   .never_compiled = plan->distinct_kernels > e->engine->config.max_kernels,
                   .deadline = e->deadline,
                   .max_flops = e->engine->config.max_flops,
                   .held_bytes = scope->bytes};
    e->run.kernel_times =
        plan->profiled ? NEW(scope, KernelTime, plan->program.kernels.count) : NULL;
}

static Word check_value(const Execution *e, int check)
{
    return (Word){.bits = e->run.results[e->job.reply.result_count + check]->bits ^ 0x80000000U};
}

static void apply_checks(Execution *e)
{
    for (int i = 0; i < e->plan->checks.count; i++) {
        const Check *check = &e->plan->checks.at[i];
        Word greatest = check_value(e, i);
        if (greatest.bits < (uint32_t)check->limit)
            continue;
        e->scope->at = check->path;
        if (check->exact)
            fail(e, ERR_INVALID_VALUE, "%s", check->subject);
        fail(e, ERR_INVALID_VALUE, "%s holds %d, which is not in [0, %d)", check->subject,
             greatest.i, check->limit);
    }
}

static void plan_again(Execution *e)
{
    execution_take_plan(e, placement_best_plan(&e->group, e->scope, &e->request, &e->deadline));
}

/* Calls the host function, and plans the request again with its results as further inputs. */
static void begin_next_stage(Execution *e)
{
    const Stage *stage = e->plan->stage;
    const Reply *reply = &e->job.reply;
    Tensor *in = NEW(e->scope, Tensor, reply->result_count);
    for (int i = 0; i < reply->result_count; i++)
        in[i] = reply->results[i].tensor;
    TensorList out = {0};
    e->scope->at = stage->path;
    require(e, ++e->stages <= MAX_STAGES, ERR_LIMIT_EXCEEDED,
            "a request may have at most %d ops whose size depends on the data", MAX_STAGES);
    Scope *timed = scope_child(e->scope);
    timed->at = stage->path;
    timed->deadline = &e->deadline;
    stage->function(&(StageCall){timed, in, reply->result_count, stage->numbers, &out});

    Request *request = &e->request;
    Input *inputs = NEW(e->scope, Input, request->input_count + out.count);
    for (int i = 0; i < request->input_count + out.count; i++)
        inputs[i] = i < request->input_count ? request->inputs[i]
                                             : (Input){.tensor = out.at[i - request->input_count],
                                                       .keyed = stage->keyed};
    request->inputs = inputs;
    request->input_count += out.count;
    plan_again(e);
}

static void note_steps(Execution *e)
{
    Reply *reply = &e->job.reply;
    reply->steps =
        reply->steps ? e->run.results[reply->result_count + e->plan->checks.count]->i : 0;
    for (int i = 0; i < reply->result_count; i++)
        if (reply->results[i].section == SECTION_TRACE)
            reply->results[i].tensor.shape.dim[0] = reply->steps;
}

static void take_results(Execution *e)
{
    if (e->plan->profiled)
        list_kernels(e);
    e->job.complete = true;
}

/* Whether integrated gradients leave too much unexplained, and there is time for twice the steps.
 * The gaps are the last result. */
static bool needs_more_steps(const Execution *e)
{
    const double small_gap = 0.01, time_factor = 2.5;
    const Explanation *explanation = e->request.explanation;
    const Reply *reply = &e->job.reply;
    double now = system_seconds();
    if (!explanation || explanation->steps >= explanation->most_steps ||
        now + time_factor * (now - e->run_start) > e->deadline.at)
        return false;
    const Tensor *gaps = &reply->results[reply->result_count - 1].tensor;
    bool is_large = false;
    for (int i = 0; i < gaps->shape.dim[0]; i++)
        is_large |= element_number(gaps->dtype, gaps->data, (size_t)i) >= small_gap;
    return is_large;
}

static void go_on(Execution *e)
{
    if (e->plan->stage)
        begin_next_stage(e);
    else if (needs_more_steps(e))
        e->replanning = REPLANS_FINER;
    else
        take_results(e);
}

static bool results_stand(const Execution *e)
{
    const Reply *reply = &e->job.reply;
    const Program *program = &e->plan->program;
    if (program->guarded && !isfinite(e->run.results[program->results.count - 1]->f))
        return false;
    for (int i = 0; e->plan->derived && i < reply->result_count; i++)
        if (e->plan->derived[i] && !tensor_is_finite(&reply->results[i].tensor))
            return false;
    return true;
}

static void after_run(void *argument)
{
    Execution *e = argument;
    if (e->plan->runs < INT16_MAX) /* the cap spares busy plans a contended write */
        e->plan->runs++;
    if (e->plan->demoted && check_value(e, e->plan->checks.count + (e->job.reply.steps > 0)).bits) {
        placement_fall_back(
            &e->group, e->scope,
            (Lack){ERR_DTYPE_MISMATCH, "an integer of 64 bits is beyond int32" LACKS_64_BITS});
        e->replanning = REPLANS_FOR_GROUP;
        return;
    }
    apply_checks(e);
    note_steps(e);
    if (results_stand(e))
        go_on(e);
    else
        e->replanning = REPLANS_CAREFULLY;
}

typedef struct {
    Execution *execution;
    Request request;
    Scope scope; /* whose failure is not the request's */
    DeviceGroup *group;
    Plan *plan;
} LargerPlanning;

static void find_larger_plan(void *argument)
{
    LargerPlanning *l = argument;
    const Execution *e = l->execution;
    l->plan = placement_best_plan(&l->group, &l->scope, &l->request, &e->deadline);
    plan_check_cost(l->plan, &l->scope, &e->engine->config);
    if (execution_may_wait(e))
        plan_check_kernels(l->plan, &l->scope, &e->engine->config);
}

static void free_scope(void *scope)
{
    scope_free(scope);
}

/* Takes the plan for a changed request. If that would pass a limit, it returns false, and the
 * results that there are stand. */
static bool take_larger_plan(Execution *e, Request request)
{
    LargerPlanning *l =
        scope_copy(e->scope, &(LargerPlanning){e, request, .group = e->group}, sizeof *l);
    scope_defer(e->scope, free_scope, &l->scope);
    if (!scope_try(&l->scope, find_larger_plan, l)) {
        if (l->scope.error.code != ERR_LIMIT_EXCEEDED)
            scope_fail_with(e->scope, &l->scope.error);
        return false;
    }
    e->request = request;
    e->group = l->group;
    execution_take_plan(e, l->plan);
    return true;
}

static void plan_carefully(Execution *e)
{
    Request careful = e->request;
    careful.careful = true;
    if (!take_larger_plan(e, careful))
        go_on(e);
}

static void plan_finer(Execution *e)
{
    Request finer = e->request;
    Explanation *explanation = scope_copy(e->scope, finer.explanation, sizeof *explanation);
    explanation->steps *= 2;
    finer.explanation = explanation;
    if (!take_larger_plan(e, finer))
        take_results(e);
}

/* A caller's thread must not wait for a plan or its kernels. */
static bool can_go_on_here(const Execution *e)
{
    const Pool *pool = &e->group->pool;
    return e->worker == &pool->caller ? !e->replanning : e->worker->pool == pool;
}

static void run_stages(void *argument)
{
    Execution *e = argument;
    while (!e->job.complete && can_go_on_here(e)) {
        if (e->replanning) {
            void (*replan)(Execution *) = e->replanning == REPLANS_CAREFULLY ? plan_carefully
                                          : e->replanning == REPLANS_FINER   ? plan_finer
                                                                             : plan_again;
            e->replanning = KEEPS_PLAN;
            replan(e);
            continue;
        }
        end_phase(e, &e->job.profile.queue);
        if (!deadline_holds(&e->deadline, e->phase_start, &e->run.error))
            scope_fail_with(e->scope, &e->run.error);
        double start = e->phase_start;
        worker_run(e->worker, e->scope, &e->run);
        end_phase(e, &e->job.profile.device);
        specialise_note_run(e->plan, &e->run, e->phase_start - start - e->run.compile_seconds,
                            true);
        e->job.profile.compile += e->run.compile_seconds;
        e->job.profile.device -= e->run.compile_seconds;
        after_run(e);
    }
}

static void finish_run(void *argument)
{
    after_run(argument);
    run_stages(argument);
}

void execution_run_here(Execution *e, Worker *caller)
{
    e->worker = caller;
    run_stages(e);
}

void execution_note_time(const Execution *e, double seconds)
{
    double before = e->first_plan->seconds;
    e->first_plan->seconds = before > 0 ? before + (seconds - before) / 4 : seconds;
}

void execution_finish(Execution *e, Worker *worker, bool ran)
{
    e->worker = worker;
    double start = system_seconds();
    if (ran)
        end_phase(e, &e->job.profile.device);
    if (!scope_try(e->scope, ran ? finish_run : run_stages, e))
        e->job.error = e->scope->error;
    double compiling = e->job.profile.compile + (e->job.complete ? 0 : e->run.compile_seconds),
           seconds = MAX(system_seconds() - start - compiling, 0);
    /* A job that failed gives only a lower bound, so it may raise the estimate but not lower it. */
    if (!ran && (e->job.complete || seconds > e->first_plan->seconds))
        execution_note_time(e, seconds);
    if (e->cold)
        queue_note_time(&worker->pool->queue, compiling);
    if (e->job.complete || e->job.error.code) {
        e->job.done(&e->job);
        return;
    }
    e->cold = false;
    e->task.perform = execution_perform;
    e->task.ticket.batch_key = NULL;
    queue_offer(&e->group->pool.queue, &e->task.ticket);
}

void execution_perform(WorkerTask *task, Worker *worker)
{
    worker_settle(worker);
    execution_finish(execution_of(task), worker, false);
}

void execution_leave_queue(Execution *e)
{
    end_phase(e, &e->job.profile.queue);
}
