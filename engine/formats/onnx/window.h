/* ONNX's convolution, which the quantised and deformable ops share. */
#pragma once

#include "engine/formats/onnx/call.h"
#include "engine/ops/window.h"

#define WINDOW_ATTRIBUTES "auto_pad dilations kernel_shape pads strides"

/* How the filter slides over x, both with their channels first. */
Window onnx_filter_window(OnnxCall *c, const Node *x, const Node *filter);
/* The bias may be NULL. */
Node *onnx_convolve(Graph *g, OnnxCall *c, Node *x, Node *filter, Node *bias);
