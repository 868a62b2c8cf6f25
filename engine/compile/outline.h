/* All that decides a group's kernel, without which nodes it works on. The layers of a network have
 * equal outlines, so their kernels are written once. */
#pragma once

#include "engine/base/text.h"
#include "engine/compile/passes/fuse.h"

typedef struct {
    Text bytes;
    LIST(const Node *)
    nodes;       /* that the kernel computes or reads. Equal outlines agree in order. */
    int *places; /* in that list, by node id */
} Outline;

/* One outline is drawn again for each of a graph's groups. */
Outline outline_create(const Graph *g);
void outline_draw(Outline *outline, const Fusion *fusion, const Group *group);
