/* The files under shaders/, which the build embeds. */
#pragma once

#include "engine/base/text.h"

const char *library_file(const char *name);

/* Adds the scalar functions that `code` calls, and those that they call in turn. Leaving out the
 * rest saves the driver most of its parsing. */
void library_add_functions(Text *text, const char *code);
