#pragma once

#include "engine/device/device.h"
#include "engine/device/interpreter/interpreter.h"
#include "engine/device/native/compiler.h"
#include "engine/device/native/parallel_for.h"

typedef struct {
    Compiler compiler;
    const Blocks *blocks;
    ThreadPool *threads;
    int cores;
    atomic_int running;
} Native;

/* Each thread of the pool calls it first. */
void native_prepare_thread(void);
/* Of working memory. Companions' lie one after another. */
size_t native_run_bytes(const Run *run);
/* Runs it with its companions, in aligned memory. */
bool native_run(Native *native, Run *run, char *memory);
