/* The fast Fourier transform against the sum that defines it. */
#include "tests/support/random.h"
#include "tests/support/runner.h"
#include "tests/support/test.h"

#include <complex.h>
#include <math.h>

/* One for each method: a single matrix, a power of two, mixed factors, a factor past the usual
 * radix, a prime too large for a matrix, and a multiple of such a prime. */
static const int LENGTHS[] = {31, 1024, 360, 17 * 19, 67, 2 * 101};

static Tensor plain_transform(const Tensor *z, int sign)
{
    size_t n = z->shape.dim[1];
    Tensor result = tensor_zeros(DT_COMPLEX64, z->shape);
    for (size_t i = 0; i < z->shape.dim[0] * n; i++) {
        const Word *row = z->data + 2 * (i - i % n);
        double complex total = 0;
        for (size_t k = 0; k < n; k++)
            total += (row[2 * k].f + I * row[2 * k + 1].f) *
                     cexp(sign * 2 * M_PI * I * (double)(i * k % n) / (double)n);
        total /= sign > 0 ? (double)n : 1;
        result.data[2 * i].f = (float)creal(total);
        result.data[2 * i + 1].f = (float)cimag(total);
    }
    return result;
}

static void check_transform(int n, bool inverse)
{
    Tensor z = {DT_COMPLEX64, SHAPE(2, n), random_tensor(SHAPE(2, n, 2)).data};
    /* This brings the inverse's results to the size of the others, which the tolerance assumes. */
    for (size_t i = 0; inverse && i < tensor_words(&z); i++)
        z.data[i].f *= (float)n;
    Tensor wanted = plain_transform(&z, inverse ? 1 : -1);
    const char *op = inverse ? "IFFT" : "FFT";
    Draft draft = draft_create();
    draft_input(&draft, "z", z);
    draft_node(&draft, "y", op, "'z'", NULL);
    expect_tensor(FORMAT("%s of %d points (%s)", op, n, engine_label()),
                  run_request(draft_json(&draft, "'outputs': ['y']"))->tensor, wanted,
                  relative_to_largest(&wanted, 1e-6));
}

/* The directions share all but a last division, so each engine takes half of each. */
TEST_EACH(transforms_of_prime_composite_and_power_of_two_lengths_are_right, DEVICES_AND_LIMITS)
{
    use_engine(row);
    for (int i = 0; i < COUNT_OF(LENGTHS); i++)
        if (in_sample(i + 2 * row, 2 * DEVICES_AND_LIMITS))
            check_transform(LENGTHS[i], (i + row) % 2);
}
