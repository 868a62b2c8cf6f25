/* Something that runs programs: a few functions and a few numbers. */
#pragma once

#include "engine/compile/program.h"

#include <stdatomic.h>

typedef struct Device Device;
typedef struct Context Context;

typedef struct {
    uint64_t compiled, dispatched, resident_bytes;
} RunCounts;

/* One execution of a program. */
typedef struct {
    const Program *program;
    const Word *const *inputs; /* by the serials of the INPUT nodes */
    void *const *residents;    /* from keep(), in the program's order */
    Word *const *results;
    const atomic_int *busy; /* if set, counts the requests that are keeping a core busy */
    double deadline;        /* by system_seconds() */
    /* Compiles the kernels from this share of the way through them, and round, but runs none. */
    bool only_compile;
    double first_share;
    /* The results are left on their way, for collect(). Only one other run may start meanwhile. */
    bool deferred;
    int ticket;
    double *kernel_seconds; /* if set, each kernel is waited for and its time is added */
    double compile_seconds;
    int steps; /* that a loop ran */
    RunCounts counts;
    Error error;
} Run;

/* A context belongs to the thread that opened it. Functions that can fail set an error. */
struct Device {
    char name[128], driver[128];
    bool software;
    Target target;
    /* If set, the same hardware with less overhead and less power, for small programs. */
    const Device *light;
    void *handles[2]; /* for the functions below */

    Context *(*open)(const Device *device, Error *error);
    bool (*run)(const Device *device, Context *context, Run *run);
    bool (*collect)(Context *context, Run *run);
    /* Copies a tensor to memory that all of the device's contexts can read. NULL if it is full. */
    void *(*keep)(Context *context, const Word *data, size_t bytes);
    void (*discard)(Context *context, void *kept);
    void (*close)(Context *context);
    void (*shut_down)(Device *device); /* if set, after the last context is closed */
};

/* What a device does for run_steps(). */
typedef struct {
    bool (*dispatch)(void *self, int kernel);
    void (*copy)(void *self, Span from, size_t to);
    bool (*read)(void *self, const Span *spans, int count, Word *const *destinations);
    void (*wait)(void *self); /* for all that was dispatched */
} Backend;

/* Runs the kernels, in a loop if the program is one, and reads the results. */
bool run_steps(Run *run, const Backend *backend, void *self);

enum { MAX_DEVICES = 16 };

/* Finds the devices that offer GLES 3.1 through EGL. With `minimum_limits`, they report no more
 * than the specification guarantees. Call it before other threads start. */
int egl_find_devices(Device devices[MAX_DEVICES], bool minimum_limits, bool software_too);
/* The host's own cores, if it has a C compiler that works. Any thread may run a program on this
 * device with a NULL context. */
bool native_find_device(Device *device, Error *error);
