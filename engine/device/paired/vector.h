/* Vectors of 512 bits, for the files of this folder. */
#pragma once

#include <stdint.h>
#include <string.h>

#define INLINED static inline __attribute__((always_inline))
#define UNROLLED _Pragma("GCC unroll 16")

enum { LANES = 16 };

typedef float Vector __attribute__((vector_size(64), aligned(4)));
typedef int32_t Mask __attribute__((vector_size(64), aligned(4)));

INLINED float sum_of_lanes(const Vector *x)
{
    Vector v =
        *x + __builtin_shufflevector(*x, *x, 8, 9, 10, 11, 12, 13, 14, 15, 0, 1, 2, 3, 4, 5, 6, 7);
    v += __builtin_shufflevector(v, v, 4, 5, 6, 7, 0, 1, 2, 3, 4, 5, 6, 7, 0, 1, 2, 3);
    return (v[0] + v[2]) + (v[1] + v[3]);
}

/* The greatest that is at most x, for a finite x that is not negative. 0 for a subnormal. */
INLINED float power_of_two_below(float x)
{
    uint32_t bits;
    memcpy(&bits, &x, sizeof bits);
    bits &= 0x7f800000;
    memcpy(&x, &bits, sizeof x);
    return x;
}
