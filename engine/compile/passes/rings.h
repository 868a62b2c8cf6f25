/* Lays out a loop's carries and traces so that its steps need not copy them. */
#pragma once

#include "engine/compile/passes/fuse.h"
#include "engine/compile/passes/memory.h"

/* Where a tensor lies that has no memory to itself. */
typedef struct {
    const Node *host;  /* in whose memory, or NULL if the tensor has its own */
    const Node *owner; /* it must last through the loops that this node does not vary with */
    size_t offset;
    int cursor;
} Lodging;

/* A value that is copied at the end of each step after all. */
typedef struct {
    Node *from;
    Lodging to;
} Update;

typedef LIST(Update) Updates;

typedef struct {
    Graph *g;
    const Fusion *fusion;
    const Target *target;
    Memory *memory;
    Program *program;
    Scope *home;
    Lodging *lodgings; /* by node id */
} Rings;

Lodging rings_lodging(const Rings *rings, const Node *node);
/* Lodges the tensors of a loop's group, and adds their cursors to the program. Loops must come
 * before those inside them. Each host is that of a carry or of a trace. */
Updates rings_lay_out(Rings *rings, const Group *loop);
