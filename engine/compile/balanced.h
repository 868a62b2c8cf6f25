/* A weight matrix as a paired product reads it. engine/device/paired/multiply.c has the idea.
 *
 * Its rows and columns are divided by powers of two, which makes them alike in size and loses no
 * digit. It lies in panels of [depth, width]. Each group of 48 rows is in the order 0, 16, 32, 1,
 * 17, 33 and so on, which makes triples of two rows that are paired and one that is not. */
#pragma once

#include "engine/base/macros.h"
#include "engine/compile/definition.h"

#include <stddef.h>

enum {
    TRIPLES = 16, /* in a group */
    GROUP_DEPTH = 3 * TRIPLES,
    CHUNK_DEPTH = 8 * GROUP_DEPTH, /* that is summed in registers */
    PAIRED_BLOCK_ROWS = 96,        /* of the other operand, that meet the weights in one pass */
};

/* Where the parts of one matrix begin, in floats. The panels come first. */
typedef struct {
    size_t row_scales, column_scales;
    size_t pair_sums; /* [chunks, columns]: of the products of paired elements */
    size_t level;     /* the elements' mean size, or 0 if the matrix is not safe to pair */
    size_t end;
} Balanced;

/* The columns fill whole panels. */
static inline Balanced balanced_layout(size_t depth, size_t columns)
{
    Balanced b = {depth * columns};
    b.column_scales = b.row_scales + ROUND_UP(depth, TRIPLES);
    b.pair_sums = b.column_scales + columns;
    b.level = b.pair_sums + CEIL_DIV(depth, CHUNK_DEPTH) * columns;
    b.end = b.level + TRIPLES;
    return b;
}

/* Cuts a product's rows into even blocks, and returns the number of its items. */
static inline int balanced_cut_rows(Layout *layout)
{
    int rows = layout->product.rows;
    layout->product.tile_rows = CEIL_DIV(rows, CEIL_DIV(rows, PAIRED_BLOCK_ROWS));
    layout->product.tiles = CEIL_DIV(rows, layout->product.tile_rows);
    return layout->product.batches * layout->product.tiles * layout->product.panels;
}
