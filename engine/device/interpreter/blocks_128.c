/* For the vectors that every 64-bit processor has. */
#define BLOCKS BLOCKS_128
#define VECTOR_BYTES 16
#include "engine/device/interpreter/blocks.inc"
