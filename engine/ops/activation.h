/* Activations, both as ops and at the end of the fused ops. */
#pragma once

#include "engine/ops/op.h"

Node *relu(Graph *g, Node *x);
Node *relu6(Graph *g, Node *x);
Node *prelu(Graph *g, Node *x, Node *alpha);
Node *elu(Graph *g, Node *x);
/* x times the normal distribution function, or its usual approximation by tanh. */
Node *gelu(Graph *g, Node *x, bool approximate);
Node *softmax_over(Graph *g, Node *x, Axes axes);
/* The x from which softmax_over() made y, or NULL if it did not. */
Node *softmax_input(const Node *y);
Node *log_softmax_over(Graph *g, Node *x, Axes axes);

/* The inputs and attrs that a fused op has after its own. */
#define FUSED_INPUTS                                                                               \
    {"bias", FLOAT | OPTIONAL},                                                                    \
    {                                                                                              \
        "preluActivationWeights", FLOAT | OPTIONAL                                                 \
    }
#define FUSED_ATTRS                                                                                \
    {"activation", ATTR_STRING, OR_STRING("linear")},                                              \
    {                                                                                              \
        "leakyreluAlpha", ATTR_NUMBER, OR_NUMBER(0.2)                                              \
    }

/* Adds input 2 to x and activates the sum. A list of one value per channel lines up with the axis
 * that has `after_channels` axes after it. */
Node *bias_and_activate(Graph *g, Call *c, Node *x, int after_channels);
