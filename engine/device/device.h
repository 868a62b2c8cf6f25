/* Something that runs programs: a few functions and a few numbers. */
#pragma once

#include "engine/compile/program.h"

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
    double deadline; /* by system_seconds() */
    int steps;       /* that a loop ran */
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
    bool (*run)(Context *context, Run *run);
    /* Copies a tensor to memory that all of the device's contexts can read. NULL if it is full. */
    void *(*keep)(Context *context, const Word *data, size_t bytes);
    void (*discard)(Context *context, void *kept);
    void (*close)(Context *context);
};

enum { MAX_DEVICES = 16 };

/* Finds the devices that offer GLES 3.1 through EGL. With `minimum_limits`, they report no more
 * than the specification guarantees. Call it before other threads start. */
int egl_find_devices(Device devices[MAX_DEVICES], bool minimum_limits);
