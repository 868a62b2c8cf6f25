/* A TRANSFORM, written out in full for one tile. */
#pragma once

#include "engine/compile/emit/emit.h"

int transform_tiles(const Node *node);
int transform_channels(const Node *node);
/* Ends a function that computes a tile for `count` channels, from `first`. */
void transform_write_tile(Emitter *e, const Index *tile_number, const Index *first, int count);
