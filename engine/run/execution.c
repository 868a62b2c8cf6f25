#include "engine/run/execution.h"

#include "engine/base/system.h"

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
    profile->kernel_count = program->kernels.count;
    profile->kernels = NEW(e->scope, KernelProfile, profile->kernel_count);
    for (int i = 0; i < profile->kernel_count; i++) {
        const Kernel *kernel = &program->kernels.at[i];
        double steps = MAX(e->run.steps, 1),
               seconds = e->job.reply.dry_run ? 0 : e->run.kernel_seconds[i];
        profile->kernels[i] =
            (KernelProfile){kernel->kind,          kernel->nodes.at,        kernel->nodes.count,
                            steps * kernel->flops, steps * kernel->traffic, seconds};
    }
    e->job.reply.profile = profile;
}

static const Word *data_for(Execution *e, const Feed *feed)
{
    if (feed->input < 0)
        return feed->input == FEED_ENTROPY ? &e->entropy : feed->data;
    const Input *input = &e->request.inputs[feed->input];
    return feed->dtype == input->tensor.dtype ? input->tensor.data
                                              : input->reread(e->scope, input, feed->dtype);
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
    e->job.result_bytes = plan->result_bytes;

    const Word **inputs = NEW(scope, const Word *, plan->feeds.count);
    for (int i = 0; i < plan->feeds.count; i++)
        inputs[i] = data_for(e, &plan->feeds.at[i]);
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
                   .deadline = e->deadline,
                   .held_bytes = scope->bytes};
    e->run.kernel_seconds = plan->profiled ? NEW(scope, double, plan->program.kernels.count) : NULL;
}

static void apply_checks(Execution *e)
{
    for (int i = 0; i < e->plan->checks.count; i++) {
        const Check *check = &e->plan->checks.at[i];
        Word greatest = {.bits = e->run.results[e->job.reply.result_count + i]->bits ^ 0x80000000U};
        if (greatest.bits < (uint32_t)check->limit)
            continue;
        e->scope->at = check->path;
        if (check->exact)
            fail(e, ERR_INVALID_VALUE, "%s", check->subject);
        fail(e, ERR_INVALID_VALUE, "%s holds %d, which is not in [0, %d)", check->subject,
             greatest.i, check->limit);
    }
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
    execution_take_plan(e, plan_cache_get(&e->engine->plans, e->scope, request, e->deadline));
}

static void take_results(Execution *e)
{
    Reply *reply = &e->job.reply;
    reply->steps = reply->steps ? e->run.steps : 0;
    for (int i = 0; i < reply->result_count; i++)
        if (reply->results[i].section == SECTION_TRACE)
            reply->results[i].tensor.shape.dim[0] = reply->steps;
    if (e->plan->profiled)
        list_kernels(e);
    e->job.complete = true;
}

static void after_run(void *argument)
{
    Execution *e = argument;
    if (e->plan->runs < INT16_MAX) /* the cap spares busy plans a contended write */
        e->plan->runs++;
    apply_checks(e);
    if (e->plan->stage)
        begin_next_stage(e);
    else
        take_results(e);
}

static void run_stages(void *argument)
{
    Execution *e = argument;
    while (!e->job.complete) {
        end_phase(e, &e->job.profile.queue);
        if (!deadline_holds(&e->deadline, e->phase_start, &e->run.error))
            scope_fail_with(e->scope, &e->run.error);
        worker_run(e->worker, e->scope, &e->run);
        end_phase(e, &e->job.profile.device);
        e->job.profile.compile += e->run.compile_seconds;
        e->job.profile.device -= e->run.compile_seconds;
        after_run(e);
    }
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
    if (!scope_try(e->scope, ran ? after_run : run_stages, e))
        e->job.error = e->scope->error;
    double compiling = e->job.profile.compile + (e->job.complete ? 0 : e->run.compile_seconds),
           seconds = MAX(system_seconds() - start - compiling, 0);
    /* A job that failed gives only a lower bound, so it may raise the estimate but not lower it. */
    if (!ran && (e->job.complete || seconds > e->first_plan->seconds))
        execution_note_time(e, seconds);
    if (e->cold)
        queue_note_time(&worker->pool->queue, compiling);
    e->job.done(&e->job);
}

void execution_leave_queue(Execution *e)
{
    end_phase(e, &e->job.profile.queue);
}
