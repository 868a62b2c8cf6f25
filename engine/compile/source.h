/* A kernel's source text, which only a compiler needs. */
#pragma once

#include "engine/base/text.h"
#include "engine/compile/definition.h"

/* A compute shader. */
char *source_in_glsl(Scope *scope, const KernelDefinition *definition);
/* One file of C that exports each kernel under its name. */
char *source_in_c(Scope *scope, const KernelDefinition *const *definitions,
                  const char *const *names, int count);
