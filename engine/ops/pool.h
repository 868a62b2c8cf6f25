/* The parts of a pool, for loaders that place their windows themselves. x has its channels last. */
#pragma once

#include "engine/ops/window.h"

/* The windows of x as [positions, elements of a window, channels], with `padding` outside x. */
Node *pool_windows(Graph *g, const Window *window, Node *x, Number padding);
/* Padding that is never chosen. -Infinity would tie with an element, and take its gradient. */
Number pool_skipped(const Node *x);
/* Unlike Max, this skips NaN and gives all of the gradient to the first greatest element. */
Node *pool_maximum(Graph *g, Node *terms);
/* Gives one value for each window of x the shape of an image. */
Node *pool_image(Graph *g, const Window *window, const Node *x, Node *pooled);
