/* Matrix products, for the formulas of other ops. */
#pragma once

#include "engine/graph/build.h"

/* Over the last two axes, which either operand may have flipped. The others broadcast. */
Node *matrix_product(Graph *g, Node *a, bool flip_a, Node *b, bool flip_b);
