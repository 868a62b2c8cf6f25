/* Gives every stored tensor its place before the first dispatch. Tensors whose lifetimes do not
 * overlap share memory. */
#pragma once

#include "engine/compile/program.h"
#include "engine/graph/graph.h"

typedef struct Memory Memory;

Memory *memory_create(Graph *g, const Target *target);
/* Fails unless a kernel of the device can take the tensor. */
void memory_check_size(const Memory *memory, const Node *node);
/* The gap that is best left after a tensor of this size. */
size_t memory_skew(const Target *target, size_t bytes);
/* Gives the node more room than its elements take, for other tensors to lie in. */
void memory_reserve(Memory *memory, const Node *node, size_t bytes);
/* Notes that step number `time` uses the node. Times must not decrease. memory_place() adds the
 * node's offset to that of the span, if there is one. */
void memory_use(Memory *memory, const Node *node, int time, Span *span);
/* Also sets the program's size and uploads. */
void memory_place(Memory *memory, Program *program, Scope *home);
