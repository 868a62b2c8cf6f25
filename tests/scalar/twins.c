/* The scalar functions for 64 bits: against the references in double, and integers against 128
 * bits. The cases of the ops run the same functions in kernels. */
#include "tests/scalar/sweep.h"
#include "tests/support/random.h"
#include "tests/support/tensors.h"
#include "tests/support/test.h"

#include <math.h>

/* The references of these describe the range or the rounding of float32. */
static bool is_tied_to_32_bits(Function f)
{
    return f == FN_floor_divide || f == FN_sort_key || f == FN_exponent || f == FN_to_float32;
}

TEST(float64_functions_have_the_digits_of_their_references)
{
    enum { POINTS = 1 << 14 };
    for (Function f = 0; f < FUNCTION_COUNT; f++) {
        const Reference *reference = reference_for(f);
        if (FUNCTIONS[f].operand != 'f' || !reference || is_tied_to_32_bits(f))
            continue;
        Sweep sweep = sweep_create(f, POINTS);
        DType result = function_result(f, DT_FLOAT64);
        for (size_t i = 0; i < POINTS; i++) {
            double a = tensor_at(&sweep.a, i), b = tensor_at(&sweep.b, i);
            if (!reference_covers(f, a, b))
                continue;
            double wanted = reference->value(a, b);
            if (f == FN_power_slope && isnormal(wanted) &&
                isnormal(pow(a, b))) /* that rounds b - 1 */
                wanted = (double)(b * powl(a, b) / a);
            double got = (double)scalar_number(
                result, function_evaluate(f, DT_FLOAT64, (Scalar){.d = a}, (Scalar){.d = b}));
            /* The reflection formula subtracts terms of about ln(1 - a). */
            double size = fmax(fabs(wanted), f == FN_digamma && a < 0 ? log(2 - a) : 0);
            bool close = got == wanted || (isnan(got) && isnan(wanted)) ||
                         fabs(got - wanted) <= 2e-15 * size + 1e-300;
            if (!EXPECT(close, "%s(%.17g, %.17g) is %.17g, not %.17g", FUNCTIONS[f].name, a, b, got,
                        wanted))
                break;
        }
    }
}

TEST(exp_in_float64_is_within_one_ulp_from_underflow_to_overflow)
{
    for (int i = 0; i < 1 << 20; i++) {
        double a = i % 2 ? random_real(-750, 712) : random_real(-2, 2), nearest = (double)expl(a);
        double got = function_evaluate(FN_exp, DT_FLOAT64, (Scalar){.d = a}, (Scalar){0}).d;
        bool close =
            got == nearest || fabsl(got - expl(a)) < nextafter(nearest, INFINITY) - nearest;
        if (!EXPECT(close, "exp(%.17g) is %.17g, not %.17g", a, got, nearest))
            break;
    }
}

__extension__ typedef __int128 Exact;

static Exact floored(Exact a, Exact b)
{
    return a / b - (a % b != 0 && (a < 0) != (b < 0));
}

static uint64_t product_of(uint64_t base, int count)
{
    return count ? base * product_of(base, count - 1) : 1;
}

static Scalar random_integer(void)
{
    static const int64_t edges[] = {0, 1, -1, INT64_MIN, INT64_MAX, INT32_MIN, (int64_t)1 << 32};
    int64_t any = (int64_t)((uint64_t)random_bits() << 32 | random_bits());
    return (Scalar){.l = random_int(0, 3) ? any >> random_int(0, 63)
                                          : edges[random_int(0, COUNT_OF(edges) - 1)]};
}

TEST_EACH(integers_of_64_bits_are_exact_and_wrap, 2)
{
    DType dtype = row ? DT_UINT64 : DT_INT64;
    for (int i = 0; i < 20000; i++) {
        Scalar x = random_integer(), y = random_integer(), small = {.l = i % 70};
        Exact a = row ? (Exact)x.bits : x.l, b = row ? (Exact)y.bits : y.l;
        const struct {
            Function function;
            Exact wanted;
        } rows[] = {
            {FN_add_int, a + b},
            {FN_subtract_int, a - b},
            {FN_multiply_int, x.bits * y.bits},
            {FN_floor_divide_int, b ? floored(a, b) : 0},
            {FN_modulo_int, b ? a - floored(a, b) * b : 0},
            {FN_maximum_int, MAX(a, b)},
            {FN_minimum_int, MIN(a, b)},
            {FN_negate_int, -a},
            {FN_abs_int, MAX(a, -a)},
            {FN_sign_int, (a > 0) - (a < 0)},
            {FN_less_int, a < b},
            {FN_less_equal_int, a <= b},
            {FN_equal_int, a == b},
            {FN_bitwise_xor, a ^ b},
            {FN_to_int32_int, (uint32_t)a},
            {FN_to_uint32, (uint32_t)a},
            {FN_power_int, product_of(x.bits, i % 70)},
        };
        for (int k = 0; k < COUNT_OF(rows); k++) {
            Function f = rows[k].function;
            EXPECT(function_evaluate(f, dtype, x, f == FN_power_int ? small : y).bits ==
                       (uint64_t)rows[k].wanted,
                   "%s of the %s bits %llx and %llx", FUNCTIONS[f].name, dtype_name(dtype),
                   (unsigned long long)x.bits, (unsigned long long)y.bits);
        }
    }
}
