typedef double Real;
#define ROUTINE_RUN routine_run_float64
#include "engine/device/lapack/routines.inc"
