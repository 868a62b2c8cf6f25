/* The definition of one group's kernel. */
#pragma once

#include "engine/compile/emit/shader.h"

Shader *kernel_write(Scope *scope, const Target *target, const Fusion *fusion, const Group *group);
