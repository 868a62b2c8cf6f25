/* Native kernels as shared libraries. */
#pragma once

#include "engine/device/device.h"
#include "engine/device/native/compiler.h"

/* Opens the compiler, and sets the target's vector sizes to those that it builds for. */
bool libraries_find_compiler(Compiler *compiler, int most_files, Target *target, Error *error);
/* These two are a Device's build() and unload(). */
int libraries_build(Compiler *compiler, Compiled *const *kernels, int count,
                    const Deadline *deadline, Error *error);
void libraries_unload(void *library);
