/* Turns legal nodes into a program's kernels, its steps and its memory plan. */
#pragma once

#include "engine/compile/program.h"
#include "engine/graph/graph.h"

/* The kernels that have been written. Programs with one target and one home may share it, if their
 * graphs share their index maps. Give both tables a scope. */
typedef struct {
    Table kernels; /* by outline */
    Table definitions;
} KernelMemo;

typedef struct {
    const Target *target;
    bool unfused;   /* each node gets a kernel of its own, which tests compare against */
    uint64_t model; /* if not 0, what depends only on constants is computed once and kept */
    bool named;     /* kernels list their nodes */
    bool may_guard; /* the caller has another way if Program.guarded fails */
} CompileOptions;

/* Fills in the program, which is allocated in `home`. */
void schedule(Program *program, Graph *g, NodeList results, CompileOptions options,
              KernelMemo *memo, Scope *home);
