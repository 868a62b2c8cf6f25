#include "engine/base/system.h"
#include "engine/device/device.h"

#include <stdlib.h>

enum { STEPS_AHEAD = 256 }; /* of a GPU, whose queue would otherwise outlive any deadline */

typedef struct {
    Run *run;
    const Backend *backend;
    void *self;
    unsigned loop_steps; /* so far, of all loops */
    double flops;
    double untimed; /* operations and bytes since the clock was last read */
    size_t *shifts; /* by cursor */
} Runner;

static bool in_time(Run *run, double now)
{
    run->deadline.compiling_since = run->compile_seconds > 0 ? now - run->compile_seconds : 0;
    return deadline_holds(&run->deadline, now, &run->error);
}

/* Reading the clock takes as long as a tiny kernel does. */
static bool run_kernel(Runner *r, int index)
{
    const double between_readings = 2e5, of_starting = 1e3; /* operations and bytes */
    Run *run = r->run;
    const Kernel *kernel = &run->program->kernels.at[index];
    r->untimed += of_starting + kernel->flops + kernel->traffic;
    bool timed = run->kernel_times || kernel->repeats == 1 || r->untimed > between_readings;
    double start = timed ? system_seconds() : 0, compiling = run->compile_seconds;
    r->untimed = timed ? 0 : r->untimed;
    if ((timed && !in_time(run, start)) || !r->backend->dispatch(r->self, index, r->shifts))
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

static size_t offset_of(const Runner *r, Place place)
{
    return place.span.offset + r->shifts[place.cursor];
}

static void copy_all(const Runner *r, Copies copies)
{
    for (int i = 0; i < copies.count; i++) {
        const Copy *copy = &copies.at[i];
        r->backend->copy(r->self, (Span){offset_of(r, copy->from), copy->bytes},
                         offset_of(r, copy->to));
    }
}

static void move_cursors(const Runner *r, const LoopStep *loop, int step)
{
    for (int i = loop->first_cursor; i < loop->first_cursor + loop->cursors; i++) {
        const LoopCursor *cursor = &r->run->program->cursors.at[i - 1];
        unsigned row =
            (unsigned)(cursor->first + cursor->direction * step) % (unsigned)cursor->rows;
        r->shifts[i] = row * cursor->stride + r->shifts[cursor->outer];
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
    if (++r->loop_steps % STEPS_AHEAD)
        return true;
    r->backend->wait(r->self);
    return in_time(run, system_seconds());
}

static bool run_list(Runner *r, Steps steps);

static bool run_loop(Runner *r, const LoopStep *loop)
{
    move_cursors(r, loop, 0);
    copy_all(r, loop->starts);
    for (int step = 1;; step++) {
        Word done = {0};
        Span until = {offset_of(r, loop->until), sizeof done};
        if (!run_list(r, loop->body) || !may_go_on(r) ||
            (loop->may_stop && !r->backend->read(r->self, &until, 1, &(Word *){&done})))
            return false;
        copy_all(r, loop->updates);
        if (done.i || step == loop->steps)
            break;
        move_cursors(r, loop, step);
    }
    copy_all(r, loop->lasts);
    return true;
}

static bool run_list(Runner *r, Steps steps)
{
    for (int i = 0; i < steps.count; i++)
        if (!(steps.at[i].loop ? run_loop(r, steps.at[i].loop) : run_kernel(r, steps.at[i].kernel)))
            return false;
    return true;
}

static bool run_program(Runner *r, int first, int end)
{
    Run *run = r->run;
    const Program *program = run->program;
    for (int n = 0; run->only_compile && n < run->compile_count; n++)
        if (!run_kernel(r, (run->compile_from + n) % program->kernels.count))
            return false;
    if (run->only_compile)
        return true;
    return (first == end || run_list(r, (Steps){program->steps.at + first, end - first})) &&
           (end < program->steps.count ||
            r->backend->read(r->self, program->results.at, program->results.count, run->results));
}

bool run_some_steps(Run *run, const Backend *backend, void *self, int first, int end)
{
    Runner r = {run, backend, self, .flops = run->counts.flops,
                .shifts = calloc((size_t)run->program->cursors.count + 1, sizeof(size_t))};
    if (!r.shifts)
        error_set(&run->error, ERR_UNAVAILABLE, "the server is out of memory");
    bool worked = r.shifts && run_program(&r, first, end);
    run->counts.flops = r.flops;
    free(r.shifts);
    return worked;
}

bool run_steps(Run *run, const Backend *backend, void *self)
{
    return run_some_steps(run, backend, self, 0, run->program->steps.count);
}
