/* From primitives to a program:
 *
 *     slices -> masks -> legalize -> hoist -> fuse -> a kernel for each group -> memory plan */
#pragma once

#include "engine/compile/program.h"
#include "engine/graph/graph.h"

typedef struct {
    const Target *target;
    bool unfused;   /* each node gets a kernel of its own, which tests compare against */
    bool repeated;  /* the kernels will run again, so they must leave their inputs intact */
    uint64_t model; /* if not 0, what depends only on constants is computed once and kept */
    bool named;     /* kernels list their nodes */
} CompileOptions;

/* The program, allocated in `home`, computes the results in order. */
Program compile(Graph *g, Node *const *results, int count, CompileOptions options, Scope *home);
