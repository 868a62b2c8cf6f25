#include "engine/base/system.h"
#include "engine/device/device.h"

enum { STEPS_AHEAD = 256 }; /* of a GPU, whose queue would otherwise outlive any deadline */

typedef struct {
    Run *run;
    const Backend *backend;
    void *self;
    unsigned loop_steps; /* so far, of all loops */
    double flops;
} Runner;

static bool in_time(Run *run, double now)
{
    run->deadline.compiling_since = run->compile_seconds > 0 ? now - run->compile_seconds : 0;
    return deadline_holds(&run->deadline, now, &run->error);
}

/* Reading the clock takes as long as a tiny kernel does. */
static bool run_kernel(Runner *r, int index)
{
    const double tiny = 1e4; /* operations and bytes */
    Run *run = r->run;
    const Kernel *kernel = &run->program->kernels.at[index];
    bool timed =
        run->kernel_times || kernel->repeats == 1 || kernel->flops + kernel->traffic > tiny;
    double start = timed ? system_seconds() : 0, compiling = run->compile_seconds;
    if ((timed && !in_time(run, start)) || !r->backend->dispatch(r->self, index))
        return false;
    run->counts.dispatched += !run->only_compile;
    r->flops += kernel->flops;
    if (run->kernel_times) {
        r->backend->wait(r->self);
        run->kernel_times[index].runs++;
        run->kernel_times[index].seconds +=
            system_seconds() - start - (run->compile_seconds - compiling);
    }
    return true;
}

static void copy_all(const Runner *r, Copies copies, size_t row)
{
    for (int i = 0; i < copies.count; i++) {
        const Copy *copy = &copies.at[i];
        r->backend->copy(r->self, (Span){copy->from.offset, copy->bytes},
                         copy->to.offset + row * copy->bytes);
    }
}

/* The work of a loop that may stop is known only as it runs. */
static bool may_go_on(Runner *r)
{
    Run *run = r->run;
    if (run->max_flops > 0 && r->flops > run->max_flops) {
        error_set(&run->error, ERR_LIMIT_EXCEEDED,
                  "the request's loops pass the limit (--max-flops) of %.3g operations",
                  run->max_flops);
        return false;
    }
    if (++r->loop_steps % STEPS_AHEAD == 0)
        r->backend->wait(r->self);
    return r->loop_steps % (STEPS_AHEAD / 16) || in_time(run, system_seconds());
}

static bool run_list(Runner *r, Steps steps);

static bool run_loop(Runner *r, const LoopStep *loop)
{
    copy_all(r, loop->starts, 0);
    for (int step = 0;; step++) {
        Word done = {0};
        if (!run_list(r, loop->body) || !may_go_on(r) ||
            (loop->may_stop && !r->backend->read(r->self, &(Span){loop->until.offset, sizeof done},
                                                 1, &(Word *){&done})))
            return false;
        copy_all(r, loop->traces, (size_t)step);
        if (done.i || step + 1 == loop->steps)
            break;
        copy_all(r, loop->carries, 0);
    }
    copy_all(r, loop->lasts, 0);
    return true;
}

static bool run_list(Runner *r, Steps steps)
{
    for (int i = 0; i < steps.count; i++)
        if (!(steps.at[i].loop ? run_loop(r, steps.at[i].loop) : run_kernel(r, steps.at[i].kernel)))
            return false;
    return true;
}

bool run_steps(Run *run, const Backend *backend, void *self)
{
    const Program *program = run->program;
    Runner r = {run, backend, self};
    for (int n = 0; run->only_compile && n < run->compile_count; n++)
        if (!run_kernel(&r, (run->compile_from + n) % program->kernels.count))
            return false;
    return run->only_compile ||
           (run_list(&r, program->steps) &&
            backend->read(self, program->results.at, program->results.count, run->results));
}
