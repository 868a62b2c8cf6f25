/* From primitives to a program:
 *
 *     slices -> trim -> layouts -> masks -> legalize -> hoist -> fuse -> a kernel for each group ->
 * memory plan */
#pragma once

#include "engine/compile/schedule.h"

/* The program, allocated in `home`, computes the results in order. */
Program compile(Graph *g, Node *const *results, int count, CompileOptions options, Scope *home);
