/* The tensors that stay on one device between requests, shared by its workers. They are made when
 * a program first needs them, and dropped with their model or when memory is short. */
#pragma once

#include "engine/device/compile_service.h"

#include <pthread.h>
#include <stdatomic.h>

enum { MAX_FORGOTTEN = 64 };

typedef struct {
    const Device *device;
    CompileService *compiler; /* may be NULL */
    pthread_mutex_t lock, making;
    Lru *kept;
    Context *context; /* of the thread that holds the lock */
    uint64_t forgotten[MAX_FORGOTTEN];
    atomic_int forgotten_count; /* past the maximum, every model counts as forgotten */
    atomic_ullong era;          /* the latest that a context has had */
} Residents;

void residents_init(Residents *residents, const Device *device, CompileService *compiler);
void residents_clear(Residents *residents, Context *context);
/* Any thread may call it. The memory is freed on the next run. */
void residents_forget(Residents *residents, uint64_t model);
size_t residents_bytes(Residents *residents);

/* Runs a program on the device, with its residents in place. */
bool residents_run(Residents *residents, Context *context, Run *run);
/* Whether all that the program needs is on the device now. */
bool residents_has(Residents *residents, const Program *program);
