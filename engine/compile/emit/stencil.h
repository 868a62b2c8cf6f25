/* A short contraction whose innermost axis both operands share, such as a depthwise convolution.
 *
 * It is written out in full for a small tile of neighbouring results. Their windows overlap and
 * they share their weights, and equal loads are emitted once, so a tile loads a fraction of what
 * its results would one by one. */
#pragma once

#include "engine/compile/emit/emit.h"

typedef struct {
    const Node *node;
    Shape kept, depth;
    Shape tile, tiles; /* along each kept axis but the innermost */
} Stencil;

Stencil stencil_create(const Shader *shader);
/* Ends a function that computes `count` results along the innermost axis, from `first`, at each
 * place of a tile. */
void stencil_write_tile(const Stencil *s, Emitter *e, const Index *tile_number, const Index *first,
                        int count);
