/* Pairs each kind of group with its skeleton in shaders/, and writes the functions it calls. */
#pragma once

#include "engine/compile/shader.h"

Shader *kernel_write(Scope *scope, const Target *target, const Fusion *fusion, const Group *group);

void product_kernel_write(Shader *shader);
