/* The interpreter's loops over blocks of elements. blocks.inc is built once for each width of
 * vector. */
#pragma once

#include "engine/compile/program.h"

/* Elementwise loops go on to a multiple of this many elements, so blocks have that much to spare.
 */
enum { CHUNK = 16 };

typedef struct {
    const void *at;
    int step; /* from one chunk to the next, in elements: CHUNK, or 0 to repeat the first */
} Stream;

typedef void Elementwise(void *out, const Stream *in, int count);
/* Folds each row of x [rows, length] into its total. */
typedef void Fold(void *totals, const void *x, int rows, int length);
/* The first operand of a product. Each row is some runs of equal length, which may lie anywhere. */
enum { MOST_ROWS = 120, MOST_RUNS = 9 };
typedef struct {
    int count, runs, length;
    const void *starts[MOST_RUNS][MOST_ROWS];
} Rows;

/* sums [rows, width] = a [rows, depth] times panel [depth, width] */
typedef void Multiply(void *sums, const Rows *a, const void *panel, int width);

/* Tables are by the dtype of the operands. */
typedef struct Blocks {
    int lanes, registers;
    Elementwise *calls[FUNCTION_COUNT][DTYPE_COUNT];
    Elementwise *others[DO_LOAD][DTYPE_COUNT]; /* by action */
    Fold *folds[FUNCTION_COUNT][DTYPE_COUNT];
    Multiply *multiply[DTYPE_COUNT], *multiply_bytes;
    /* Row r of out [rows, lanes] counts from starts[r] in steps. It may write a chunk too much. */
    void (*count_up)(uint32_t *out, const uint32_t *starts, int rows, int lanes, uint32_t step);
    /* Row r of out [rows, lanes] is the words of x from starts[r] on. */
    void (*copy_rows)(uint32_t *out, const uint32_t *x, const uint32_t *starts, int rows,
                      int lanes);
} Blocks;

extern const Blocks BLOCKS_128, BLOCKS_256, BLOCKS_512;
