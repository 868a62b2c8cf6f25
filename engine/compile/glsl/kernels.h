/* Writes kernels as GLES 3.1 compute shaders. */
#pragma once

#include "engine/compile/emit/shader.h"

void glsl_kernel_write(Shader *shader);
