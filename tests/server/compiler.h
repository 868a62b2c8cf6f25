/* A server's C compiler and cache of kernels, in the hands of a test. */
#pragma once

#include "tests/server/shelf.h"

/* Later servers keep their kernels in the shelf's "cache", and temporary files in "temporary". */
void use_own_folders(void);
/* Writes a script to take the compiler's place. Returns the setting that names it. */
const char *compiler_script(const char *commands);
