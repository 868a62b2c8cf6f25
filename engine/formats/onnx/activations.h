/* The activations that a recurrent op names in its attributes. */
#pragma once

#include "engine/formats/onnx/call.h"

/* Applies this entry of the attribute "activations", which must be present. */
Node *onnx_named_activation(Graph *g, OnnxCall *c, Node *x, int entry);
