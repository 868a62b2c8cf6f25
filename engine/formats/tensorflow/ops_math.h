/* The elementwise formulas that other families share. Their operands have one dtype. */
#pragma once

#include "engine/graph/build.h"

/* a / b, rounded toward zero. */
Node *truncated_quotient(Graph *g, Node *a, Node *b);
/* The converter's Prelu, which stands for relu(x) - alpha * relu(-x) and so has no slope at 0. */
Node *two_sided_relu(Graph *g, Node *x, Node *alpha);
