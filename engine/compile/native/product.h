/* The C kernel for a PRODUCT. */
#pragma once

#include "engine/compile/emit/shader.h"

void native_product_write(Shader *shader);
