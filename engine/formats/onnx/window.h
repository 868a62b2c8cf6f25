/* ONNX's convolution, which the quantised ops share. */
#pragma once

#include "engine/formats/onnx/call.h"

#define WINDOW_ATTRIBUTES "auto_pad dilations kernel_shape pads strides"

/* The bias may be NULL. */
Node *onnx_convolve(Graph *g, OnnxCall *c, Node *x, Node *filter, Node *bias);
