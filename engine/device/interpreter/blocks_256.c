/* For x86-64 with AVX2 and FMA, which the Makefile enables here. */
#define BLOCKS BLOCKS_256
#define VECTOR_BYTES 32
#include "engine/device/interpreter/blocks.inc"
