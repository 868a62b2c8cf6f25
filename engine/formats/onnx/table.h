/* The ONNX ops, a family to a file. */
#pragma once

#include "engine/formats/onnx/call.h"

/* NULL if there is none. */
const OnnxOp *onnx_op_named(const char *name);
