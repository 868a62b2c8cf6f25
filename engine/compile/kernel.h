/* The source of one group's kernel, in the target's language. */
#pragma once

#include "engine/compile/emit/shader.h"

Shader *kernel_write(Scope *scope, const Target *target, const Fusion *fusion, const Group *group);
