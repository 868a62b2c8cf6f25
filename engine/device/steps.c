#include "engine/base/system.h"
#include "engine/device/device.h"

enum { STEPS_AHEAD = 256 }; /* of a GPU, whose queue would otherwise outlive any deadline */

static bool run_kernels(Run *run, const Backend *backend, void *self)
{
    int count = run->program->kernels.count;
    for (int n = 0; n < (run->only_compile ? run->compile_count : count); n++) {
        int kernel = (run->compile_from + n) % count;
        double start = system_seconds(), compiling = run->compile_seconds;
        run->deadline.compiling_since = compiling > 0 ? start - compiling : 0;
        if (!deadline_holds(&run->deadline, start, &run->error))
            return false;
        if (!backend->dispatch(self, kernel))
            return false;
        run->counts.dispatched += !run->only_compile;
        if (run->kernel_seconds) {
            backend->wait(self);
            run->kernel_seconds[kernel] +=
                system_seconds() - start - (run->compile_seconds - compiling);
        }
    }
    return true;
}

static size_t advance(const Copy *copy, int step)
{
    return MIN((size_t)step * copy->stride, copy->furthest);
}

static void copy_all(const Backend *backend, void *self, const Copy *copies, int count, int step)
{
    for (int i = 0; i < count; i++)
        backend->copy(self, copies[i].from, copies[i].to + advance(&copies[i], step));
}

bool run_steps(Run *run, const Backend *backend, void *self)
{
    const Program *program = run->program;
    const Loop *loop = &program->loop;
    if (run->only_compile)
        return run_kernels(run, backend, self);
    for (;;) {
        for (int i = 0; i < loop->feeds.count; i++) {
            const Copy *feed = &loop->feeds.at[i];
            Span slice = {feed->from.offset + advance(feed, run->steps), feed->from.bytes};
            backend->copy(self, slice, feed->to);
        }
        Word done = {0};
        if (!run_kernels(run, backend, self) ||
            !backend->read(self, &loop->until, 1, &(Word *){&done}))
            return false;
        copy_all(backend, self, loop->traces.at, loop->traces.count, run->steps++);
        if (done.i || run->steps >= loop->steps)
            return backend->read(self, program->results.at, program->results.count, run->results);
        copy_all(backend, self, loop->carries.at, loop->carries.count, 0);
        if (run->steps % STEPS_AHEAD == 0)
            backend->wait(self);
    }
}
