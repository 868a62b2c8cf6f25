/* Random numbers that are the same on every run and machine. Each test starts from seed 0. */
#pragma once

#include "engine/base/tensor.h"

void random_seed(uint64_t seed);
uint32_t random_bits(void);
/* Both ends are included. */
int random_int(int least, int greatest);
double random_real(double least, double greatest);
/* Every finite bit pattern is as likely as any other. */
float random_float(void);
/* Floats between -1 and 1. */
Tensor random_tensor(Shape shape);
/* Whole numbers from -3 to 3, whose sums and products are exact in any order. */
Tensor random_whole_tensor(DType dtype, Shape shape);
Tensor random_indices(Shape shape, int least, int greatest);

#define RANDOM_CHOICE(array) ((array)[random_int(0, COUNT_OF(array) - 1)])
