/* Products of quantised tensors, for processors that multiply and add four pairs of bytes at once.
 */
#pragma once

#include "engine/compile/legal/product.h"

/* The result is (the product of bytes - the sum over its depth of each `excess`) * scale. The first
 * have the contraction's loop for their shape, but for the axes along which they do not vary. */
typedef struct {
    Node *excess[2], *factor[2]; /* each sum is multiplied by its factor; NULL if that is 0 */
    Node *scale;                 /* over the kept axes; NULL if the result is an integer */
} Corrections;

/* If both operands stand for bytes, makes them words of four along the depth: unsigned in the first
 * operand and signed in the second. Otherwise returns false, and changes nothing. */
bool bytes_pack(Graph *g, Contraction *c, Corrections *corrections);
/* Whether these floats are dequantised bytes. */
bool bytes_are_scaled_in(Graph *g, Node *x);
