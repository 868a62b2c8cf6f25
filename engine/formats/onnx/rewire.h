/* Gives a graph the inputs and outputs that a config.pbtxt declares. */
#pragma once

#include "engine/formats/onnx/triton.h"
#include "engine/formats/onnx/wire.h"

void rewire_for_triton(Scope *scope, Wire__Graph *graph, const Triton *triton);
