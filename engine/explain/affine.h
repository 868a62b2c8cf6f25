/* An affine function takes a line to a line. So along the path of integrated gradients, a model's
 * first convolution need only be computed at the two ends, and its gradient once, on the sum. */
#pragma once

#include "engine/graph/graph.h"

/* The products under y that are affine in xs, and cost far more than storing their results. */
NodeList affine_products(Graph *g, Node *y, NodeList xs);
