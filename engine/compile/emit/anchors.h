/* The arithmetic of anchors, the nodes that are not elementwise, as both languages share it. */
#pragma once

#include "engine/compile/emit/emit.h"
#include "engine/compile/legal/product.h"

/* The position in x [outer, n, inner] of a term of one of its outer * inner lines. */
const Index *term_of_line(Emitter *e, const Node *x, const Index *line, const Index *term);
/* Computes an element of a REDUCE with all its terms written out. */
void reduce_unrolled(Emitter *e, const Node *node, const Index *line);
/* The value of a scan at step `term`, given the one before. */
Ref scan_step(Emitter *e, const Node *node, const Index *position, const Index *term, Ref total);
/* Computes an element of the group's piece of a CONCAT, and returns its position in the whole. */
const Index *place_piece(Emitter *e, const Index *position);

/* The one routine of an unrolled group. It ignores its arguments. */
void write_unrolled(Shader *shader, const char *signature);

/* A round of merging is cut into items, each of which places up to `length` keys. */
typedef struct {
    int count, length;
} MergeItems;

/* Writes all that merge.glsl needs. */
MergeItems merge_write_functions(Shader *shader);

/* Sets the indices of a class's loop axes from a position within the class. */
void product_spread(Emitter *e, const Shape *loop, AxisClass role, const Index *position,
                    const Index **point);
/* A skeleton's argument "batch" also counts the parts of the depth. Sets the batch axes and returns
 * the part. */
const Index *product_enter_batch(Emitter *e, const Node *product, const ProductShape *shape,
                                 const Index **point);
