#include "tests/support/random.h"

#include "tests/support/test.h"

#include <math.h>

static uint64_t state;

void random_seed(uint64_t seed)
{
    state = seed;
}

/* SplitMix64 */
uint32_t random_bits(void)
{
    uint64_t z = state += 0x9e3779b97f4a7c15;
    z = (z ^ z >> 30) * 0xbf58476d1ce4e5b9;
    z = (z ^ z >> 27) * 0x94d049bb133111eb;
    return (uint32_t)((z ^ z >> 31) >> 32);
}

int random_int(int least, int greatest)
{
    return least + (int)(random_bits() % (uint32_t)(greatest - least + 1));
}

double random_real(double least, double greatest)
{
    return least + (greatest - least) * 0x1p-32 * random_bits();
}

float random_float(void)
{
    for (;;) {
        Word word = {.bits = random_bits()};
        if (isfinite(word.f))
            return word.f;
    }
}

Tensor random_tensor(Shape shape)
{
    Tensor tensor = {DT_FLOAT32, shape, NEW(test_scope, Word, shape_size(&shape))};
    for (size_t i = 0, count = tensor_words(&tensor); i < count; i++)
        tensor.data[i].f = (float)random_real(-1, 1);
    return tensor;
}

Tensor random_whole_tensor(DType dtype, Shape shape)
{
    Tensor tensor = {dtype, shape, NEW(test_scope, Word, shape_size(&shape))};
    for (size_t i = 0, count = tensor_words(&tensor); i < count; i++) {
        int value = random_int(-3, 3);
        tensor.data[i] = dtype == DT_FLOAT32 ? (Word){.f = (float)value} : (Word){.i = value};
    }
    return tensor;
}

Tensor random_indices(Shape shape, int least, int greatest)
{
    Tensor tensor = {DT_INT32, shape, NEW(test_scope, Word, shape_size(&shape))};
    for (size_t i = 0, count = tensor_words(&tensor); i < count; i++)
        tensor.data[i].i = random_int(least, greatest);
    return tensor;
}
