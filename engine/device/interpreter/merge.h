/* The items of a round of merging, by the skeleton that the compiled kernels have. */
#pragma once

#include "engine/device/interpreter/machine.h"

void merge_interpreted(Machine *m, const Layout *layout, int begin, int end);
