/* One device's compiled kernels, and the threads that compile more. Any thread may call.
 *
 * A kernel is compiled once however many requests want it. It joins the queue when it has run twice
 * or for long, so a flood of graphs that never return compiles next to nothing. The hottest go
 * first. Those that have cost less than compiling them would get a small share of one core. */
#pragma once

#include "engine/device/device.h"

typedef struct CompileService CompileService;

/* NULL when out of resources. */
CompileService *compile_service_start(const Device *device);
/* Ends any compiler at work. It takes NULL. */
void compile_service_stop(CompileService *service);

/* Runs a program on the device, or on its light twin, with the kernels that are ready. Under
 * COMPILE_WAIT, it first waits for them all. The service may be NULL. */
bool compile_service_run(CompileService *service, const Device *device, Context *context, Run *run);
/* Whether all the program's kernels are ready. The others count as wanted, and as having lost this
 * share of their time for not being there. A share of 0 only looks. */
bool compile_service_ask(CompileService *service, const Program *program, double share);

typedef struct {
    uint64_t compiled, failed;
    int pending; /* in the queue or being compiled */
} CompileCounts;

CompileCounts compile_service_counts(CompileService *service);
/* Gives why a kernel could not be compiled, unless that was also the last reason given. */
bool compile_service_take_failure(CompileService *service, Error *error);
