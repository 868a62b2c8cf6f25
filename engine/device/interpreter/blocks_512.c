/* For x86-64 with AVX-512, which the Makefile enables here. */
#define BLOCKS BLOCKS_512
#define VECTOR_BYTES 64
#include "engine/device/interpreter/blocks.inc"
