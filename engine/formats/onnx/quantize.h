/* Gradients through the integers of quantised models. */
#pragma once

#include "engine/graph/graph.h"

/* As cast(), but an integer that quantisation made passes the gradient on to the float that it
 * stands for. */
Node *cast_straight_through(Graph *g, Node *x, DType dtype);
