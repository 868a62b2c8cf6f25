/* Normalisation by a tensor's own statistics, for the ops and for every model format. */
#pragma once

#include "engine/graph/build.h"

/* The statistics keep their axes, with size 1. `factor` is 1 / sqrt(variance + epsilon). */
typedef struct {
    Node *y, *mean, *variance, *factor;
} Normalized;

/* Without `centred`, the mean is taken to be 0. */
Normalized normalized(Graph *g, Node *x, Axes axes, double epsilon, bool centred);
/* x * gain + bias, in the dtype and shape of x. Either may be NULL. */
Node *affine(Graph *g, Node *x, Node *gain, Node *bias);
