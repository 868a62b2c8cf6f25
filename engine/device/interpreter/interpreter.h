/* Runs a native kernel from its definition, with no compiler. Each instruction of a routine is
 * applied to a block of elements at a time, so that choosing it costs little beside doing it. */
#pragma once

#include "engine/compile/program.h"

typedef struct Blocks Blocks;

/* The loops for the widest vectors that this processor has, of at most so many lanes of 32 bits. */
const Blocks *interpreter_blocks(int most_lanes);
/* Sets the target's vector sizes to theirs. */
void interpreter_describe(const Blocks *blocks, Target *target);

/* Computes the kernel's items from `begin` to before `end`. Any thread may call it. */
void interpret(const Blocks *blocks, const Kernel *kernel, void *const *tensors, int begin,
               int end);
