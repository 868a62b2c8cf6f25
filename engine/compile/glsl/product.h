/* The GLSL kernel for a PRODUCT. */
#pragma once

#include "engine/compile/emit/shader.h"

void glsl_product_write(Shader *shader);
