/* Turns C source into loaded kernels with the system's compiler, through a cache on disk.
 * Any thread may use it. */
#pragma once

#include "engine/device/native/kernel_cache.h"

enum { COMPILER_START_SECONDS = 60 }; /* for it to show that it works */

typedef struct {
    KernelCache cache;
    const char *command;
    char identity[128]; /* of the compiler and the processor, as hexadecimal */
    char version[96];
} Compiler;

/* Fails the scope unless there is a compiler. */
void compiler_open(Compiler *compiler, Scope *scope, int most_files);
void compiler_close(Compiler *compiler);

/* The name under which what this source gives is cached. */
const char *compiler_name(const Compiler *compiler, Scope *scope, const char *source);

/* Some named things, such as kernels, to be had from libraries. */
typedef struct Order {
    const char *const *names;
    void **libraries; /* from dlopen(), for each name. They start as NULL. */
    int count;
    /* The source of one library for all that have none yet. */
    const char *(*source)(Scope *scope, const struct Order *order);
    const void *context;
} Order;

/* Loads what the cache has, and compiles the rest in one run. Returns how many that was. Even if it
 * fails the scope, the caller owns the handles that it has set. */
int compiler_load(Compiler *compiler, Scope *scope, const Order *order, const Deadline *deadline);
