/* The formula of convolutions, for loaders that place their windows themselves. */
#pragma once

#include "engine/ops/window.h"

/* The channels fall into groups, each with filters of its own. A depthwise convolution has a group
 * for each channel. */
typedef struct {
    int groups, in, out; /* `in` and `out` are channels per group */
} Channels;

/* x has its channels last, and the filter is [window..., in, groups * out]. */
Node *convolve_in(Graph *g, Window window, Channels channels, Node *x, Node *filter);
