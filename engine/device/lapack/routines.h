/* Runs the kernels that are calls of routines (engine/graph/routine.h). */
#pragma once

#include "engine/compile/program.h"
#include "engine/device/lapack/openblas.h"

/* Each computes the kernel's items from `begin` to before `end`. */
void routine_run_float32(const Blas *blas, const Kernel *kernel, void *const *tensors, int begin,
                         int end);
void routine_run_float64(const Blas *blas, const Kernel *kernel, void *const *tensors, int begin,
                         int end);
