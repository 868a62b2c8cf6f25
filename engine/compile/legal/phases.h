/* The gradient of a strided convolution has a phase for each place within the stride (solve.c).
 * With 3 taps and a stride of 2, one phase has two taps and the other one, but one product for both
 * would give each two. So each phase can be a product of its own, which in a plane saves 7 terms
 * of 16. */
#pragma once

#include "engine/compile/legal/product.h"

/* The loop axis of the phases, if they have unequal taps and are large enough to part. Else -1. */
int phases_find(const Contraction *c);
/* The contraction for one of them, in which that axis has size 1. */
Contraction phases_take(const Contraction *c, int axis, int phase);
