/* Legal forms of the sums that scatter. */
#pragma once

#include "engine/compile/legal/product.h"

Node *gather_unview(Graph *g, Node *x, const IndexMap *map, const Target *target);
/* `in` are the legal operands of the CONTRACT `node`. */
Node *gather_contract(Graph *g, const Node *node, Node *const *in, const Steadiness *steady,
                      const Target *target);
