/* Writes kernels as C for the host's cores. */
#pragma once

#include "engine/compile/emit/shader.h"

void native_kernel_write(Shader *shader);
