/* A compiled request. It is immutable, and shared by every request with the same skeleton and the
 * same dtypes and shapes. */
#pragma once

#include "engine/compile/program.h"
#include "engine/engine.h"

#include <stdatomic.h>

/* Where the data of an INPUT node comes from. */
typedef struct {
    int input;
    DType dtype;
} Feed;

typedef struct {
    Scope scope;
    atomic_int references;
    Program program;
    LIST(Feed) feeds; /* by serial */
    Reply reply;      /* without data; result i is the program's result i */
} Plan;

/* Fills in a zeroed plan. Failures and working memory go to `scope`. */
void plan_build(Plan *plan, Scope *scope, const Request *request, const EngineConfig *config,
                const Target *target);
