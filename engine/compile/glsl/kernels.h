/* Pairs each kind of group with its skeleton in shaders/, and writes the functions it calls. */
#pragma once

#include "engine/compile/emit/emit.h"

Shader *kernel_write(Scope *scope, const Target *target, const Fusion *fusion, const Group *group);

void stencil_kernel_write(Shader *shader);
/* For GLSL. */
void product_kernel_write(Shader *shader);
void rows_kernel_write(Shader *shader);
/* For C. The first takes every kind of group that the second and MERGE leave. */
void native_kernel_write(Shader *shader);
void native_product_write(Shader *shader);

/* Completes a kernel on items.comp. Each item takes `passes` passes of the loop in the skeleton, if
 * there is one. */
void finish_items(Shader *shader, int items, int passes, const char *skeleton);
/* Completes a native kernel that has compute(row, lane). */
void native_finish_rows(Shader *shader, int rows, int run);

/* The arithmetic that both dialects' kernels share. */

/* The position in x [outer, n, inner] of a term of one of its outer * inner lines. */
const Index *term_of_line(Emitter *e, const Node *x, const Index *line, const Index *term);
/* The value of a scan at step `term`, given the one before. */
const char *scan_step(Emitter *e, const Node *node, const Index *position, const char *total);
/* Computes an element of the group's piece of a CONCAT, and returns its position in the whole. */
const Index *place_piece(Emitter *e, const Index *position);
