/* A large batch would send every tensor of a deep network through main memory. If its examples
 * never mix, the graph is rebuilt for a slice of them, and the program loops over the slices. The
 * tensors between kernels then stay in the caches, memory no longer grows with the batch, and
 * batches of many sizes share their kernels. */
#pragma once

#include "engine/compile/program.h"
#include "engine/graph/graph.h"

typedef struct {
    int count;       /* 1 if the graph is left whole */
    int batch, size; /* examples in all, and in a slice */
    Table inputs;    /* the INPUT nodes that are cut, by input_index */
} Slices;

/* Where that pays, replaces the results with those of one slice. */
Slices slices_cut(Graph *g, Node **results, int count);
/* Turns the program for one slice into the loop over all, with whole inputs and results. */
void slices_loop(const Slices *slices, Program *program, const Target *target, Scope *home);
