/* Pairs each kind of group with its skeleton in shaders/, and writes the functions it calls. */
#pragma once

#include "engine/compile/emit.h"

Shader *kernel_write(Scope *scope, const Target *target, const Fusion *fusion, const Group *group);

/* For GLSL. */
void product_kernel_write(Shader *shader);
/* For C. The first takes every kind of group that the second and MERGE leave. */
void native_kernel_write(Shader *shader);
void native_product_write(Shader *shader);

/* The arithmetic that both dialects' kernels share. */

/* The position in x [outer, n, inner] of a term of one of its outer * inner lines. */
const Index *term_of_line(Emitter *e, const Node *x, const Index *line, const Index *term);
/* The value of a scan at step `term`, given the one before. */
const char *scan_step(Emitter *e, const Node *node, const Index *position, const char *total);
/* Computes an element of the group's piece of a CONCAT, and returns its position in the whole. */
const Index *place_piece(Emitter *e, const Index *position);
