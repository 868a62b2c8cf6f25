/* The GLSL kernel for a group with phases. */
#pragma once

#include "engine/compile/emit/shader.h"

void glsl_rows_write(Shader *shader);
