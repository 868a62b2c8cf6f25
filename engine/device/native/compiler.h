/* Turns C source into loaded kernels with the system's compiler, through a cache on disk.
 * Any thread may use it. */
#pragma once

#include "engine/device/native/kernel_cache.h"

enum { COMPILER_START_SECONDS = 60 }; /* for it to show that it works */

typedef struct {
    KernelCache cache;
    int cores;
    const char *command;
    char identity[128]; /* of the compiler and the processor, as hexadecimal */
    char version[96];
} Compiler;

/* Fails the scope unless there is a compiler. */
void compiler_open(Compiler *compiler, Scope *scope, int most_files);
void compiler_close(Compiler *compiler);

/* Sets libraries[i], which starts as NULL, to a dlopen() handle for sources[i], compiling those
 * that the cache lacks in parallel. Returns how many it compiled. Even if it fails the scope, the
 * caller owns the handles that it has set. */
int compiler_load(Compiler *compiler, Scope *scope, const char *const *sources, int count,
                  Deadline deadline, void **libraries);
