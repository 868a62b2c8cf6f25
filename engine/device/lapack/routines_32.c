typedef float Real;
#define ROUTINE_RUN routine_run_float32
#include "engine/device/lapack/routines.inc"
