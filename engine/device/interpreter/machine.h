/* Runs a kernel's routines on blocks of [rows, lanes] elements. */
#pragma once

#include "engine/device/interpreter/blocks.h"

/* An instruction's value throughout a block. At row r and lane l it is
 *
 *     base + r * row_step + l * lane_step + data[r]        or + data[r * lanes + l]
 *
 * Only an int32 has steps, or both a base and data. Most addresses have no data, so they cost the
 * same for any size of block, and show at a glance whether their elements lie side by side. */
typedef struct {
    Scalar base;
    uint32_t row_step, lane_step;
    enum { NO_DATA, DATA_BY_ROW, DATA_BY_ELEMENT } reach;
    const void *data;
    void *buffer; /* that it holds, or NULL */
} Cell;

/* Arguments. */
#define SAME(value) ((Cell){.base.i = (value)})
#define BY_ROW(first) ((Cell){.base.i = (first), .row_step = 1})
#define BY_LANE(first) ((Cell){.base.i = (first), .lane_step = 1})
/* A chunk past their end must be readable. */
#define ELEMENTS(array) ((Cell){.reach = DATA_BY_ELEMENT, .data = (array)})

enum { MOST_ROUTINES = 4, LARGEST_BLOCK = 2048, SCRATCH_BUFFERS = 4 };

typedef struct {
    const Blocks *blocks;
    const KernelDefinition *definition;
    void *const *tensors;
    int block; /* the most elements in one */
    Ref routines[MOST_ROUTINES];
    Cell *cells;   /* by instruction */
    Ref *last_use; /* by instruction */
    void **spare;  /* buffers */
    int spare_count;
    void *scratch[SCRATCH_BUFFERS];
    Cell *result; /* of the latest call */
    int rows, lanes;
} Machine;

/* Calls work(machine, kernel, begin, end) with a machine whose memory is on the stack. */
void machine_use(const Blocks *blocks, const Kernel *kernel, void *const *tensors, int begin,
                 int end, void (*work)(Machine *, const Layout *, int, int));

/* Returns the routine's results, if it has any, which last until the next call. */
const void *machine_call(Machine *m, int routine, const Cell *arguments, int rows, int lanes);
