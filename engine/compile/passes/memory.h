/* Gives every stored tensor its place before the first dispatch. Tensors whose lifetimes do not
 * overlap share memory. */
#pragma once

#include "engine/compile/program.h"
#include "engine/graph/graph.h"

typedef struct Memory Memory;

Memory *memory_create(Graph *g, const Target *target);
/* Fails unless a kernel of the device can take the tensor. */
void memory_check_size(const Memory *memory, const Node *node);
/* Notes that step number `time` uses the node. Times must not decrease.
 * memory_place() fills in *span, padded to whole vectors. */
void memory_use(Memory *memory, const Node *node, int time, Span *span);
/* Also sets the program's size and uploads. */
void memory_place(Memory *memory, Program *program, Scope *home);
