/* Something that runs programs: a few functions and a few numbers. */
#pragma once

#include "engine/base/compile_mode.h"
#include "engine/base/deadline.h"
#include "engine/compile/program.h"

#include <stdatomic.h>

typedef struct Device Device;
typedef struct Context Context;

typedef struct {
    uint64_t compiled, dispatched, interpreted, resident_bytes;
    double flops;
} RunCounts;

typedef struct {
    double runs, seconds;
    bool interpreted; /* in any of them */
} KernelTime;

/* A kernel that may become ready at any moment. */
typedef struct {
    const KernelDefinition *definition;
    _Atomic(void *) entry; /* NULL until then. On the host, its function. */
    void *library;         /* if set, for unload() */
} Compiled;

enum { MOST_COMPANIONS = 4 };

/* One execution of a program. */
typedef struct Run {
    const Program *program;
    const Word *const *inputs; /* by the input_index of the INPUT nodes */
    void *const *residents;    /* from keep(), in the program's order */
    Word *const *results;
    /* By the program's definitions. The host interprets those that are missing or not ready. */
    Compiled *const *compiled;
    bool never_compiled;    /* it would not repay that */
    const atomic_int *busy; /* if set, counts the requests that are keeping a core busy */
    Deadline deadline;
    double max_flops;  /* 0 for no limit */
    size_t held_bytes; /* by the request on the host, for budget_take() */
    int requests;      /* that share it, if more than one */
    /* On the host, the next of the runs that go in step, so that they read their weights together.
     * If one of them fails, so does the first. */
    struct Run *companion;
    /* Runs nothing. A context compiles `compile_count` kernels, from `compile_from` on and round;
     * a contextless device compiles them all. */
    bool only_compile;
    int compile_from, compile_count;
    /* The results are left on their way, for collect(). Only one other run may start meanwhile. */
    bool deferred;
    int ticket;
    uint64_t era;             /* of the context, when it ran */
    KernelTime *kernel_times; /* if set, each kernel is waited for and its time is added */
    double compile_seconds;
    RunCounts counts;
    Error error;
} Run;

typedef struct {
    CompileMode compile;
    double max_compile_time; /* seconds, for one run of a compiler */
    bool minimum_limits;     /* report no more than GLES 3.1 guarantees */
    int shaders;             /* that each GL context keeps */
    size_t shader_bytes;     /* if not 0, those of llvmpipe must also fit in this */
    int kernels, files;      /* native ones, kept in memory and on disk */
    size_t weight_bytes;     /* that a device keeps */
    size_t idle_bytes;       /* of working memory that a context keeps for the next run */
} DeviceOptions;

/* A context belongs to the thread that opened it. Functions that can fail set an error. */
struct Device {
    char name[128], driver[128];
    bool software;
    bool contextless;    /* any thread may run programs on it, with a NULL context */
    bool reads_in_place; /* the address of a mapped weight serves as what keep() returns */
    DeviceOptions options;
    Target target;
    /* If set, the same hardware with less overhead and less power, for small programs. */
    const Device *light;
    void *handle; /* for the functions below */

    Context *(*open)(const Device *device, Error *error);
    /* If set, contexts can be lost, and all that they kept with them. This makes a lost one usable
     * again, and returns its era, which counts the device's losses from 1. 0 if that failed. */
    uint64_t (*renew)(Context *context, Error *error);
    bool (*run)(const Device *device, Context *context, Run *run);
    /* Makes kernels ready, and returns how many of them were in no cache. Without it the device
     * only interprets. */
    int (*build)(const Device *device, Context *context, Compiled *const *kernels, int count,
                 const Deadline *deadline, Error *error);
    void (*unload)(void *library);
    bool (*collect)(Context *context, Run *run);
    /* Copies a tensor to memory that all of the device's contexts can read. NULL if it is full. */
    void *(*keep)(Context *context, const Word *data, size_t bytes);
    void (*discard)(Context *context, void *kept);
    /* What a context keeps for the next run. Both may be NULL. */
    size_t (*working_bytes)(const Context *context);
    void (*free_working_memory)(Context *context);
    void (*close)(Context *context);
    void (*shut_down)(Device *device); /* if set, after the last context is closed */
};

/* What a device does for run_steps(). */
typedef struct {
    /* `shifts` has the bytes that each cursor adds. */
    bool (*dispatch)(void *self, int kernel, const size_t *shifts);
    void (*copy)(void *self, Span from, size_t to);
    bool (*read)(void *self, const Span *spans, int count, Word *const *destinations);
    void (*wait)(void *self); /* for all that was dispatched */
} Backend;

/* Runs the steps, and reads the results. */
bool run_steps(Run *run, const Backend *backend, void *self);
/* The same for those from `first` to before `end`. It reads the results if no step is left. */
bool run_some_steps(Run *run, const Backend *backend, void *self, int first, int end);

enum { MAX_DEVICES = 16 };

/* Finds the devices that offer GLES 3.1 through EGL. Call it before other threads start. */
int egl_find_devices(Device devices[MAX_DEVICES], const DeviceOptions *options, bool software_too);
/* The host's own cores. If no C compiler works it says why in the error, and fails only under
 * COMPILE_WAIT. */
bool native_find_device(Device *device, const DeviceOptions *options, Error *error);
