/* Writes kernels as C for the host's cores. */
#pragma once

#include "engine/compile/emit/shader.h"

extern const KernelWriter NATIVE_WRITER;
