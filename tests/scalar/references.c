#include "tests/scalar/references.h"

#include "tests/scalar/special.h"

#include <float.h>
#include <math.h>

static double wrap(int64_t value)
{
    return (int32_t)(uint32_t)value;
}

static double wrapping_power(int32_t base, int32_t exponent)
{
    if (exponent <= 0)
        return base ? trunc(pow(base, exponent)) : exponent == 0;
    int64_t root = (int64_t)wrapping_power(base, exponent / 2);
    return wrap((int64_t)wrap(root * root) * (exponent % 2 ? base : 1));
}

static double floored_rest(double a, double b)
{
    double rest = fmod(a, b);
    return rest == 0 ? copysign(0, b) : (rest < 0) != (b < 0) ? rest + b : rest;
}

static double in_fewer_digits(double x, int digits, int least_exponent, double greatest)
{
    if (!isnormal(x))
        return x;
    double unit = ldexp(1, MAX(ilogb(x), least_exponent) + 1 - digits),
           y = nearbyint(x / unit) * unit;
    return fabs(y) > greatest ? y * INFINITY : y;
}

/* Only the stored digits count, whatever the exponents say. */
static double lost_in_product(double a, double b)
{
    Word x = {.f = (float)a}, y = {.f = (float)b};
    double product = (1 + (x.bits & 0x7fffff) * 0x1p-23) * (1 + (y.bits & 0x7fffff) * 0x1p-23);
    return (product - (float)product) / (float)product;
}

static double logistic(double x)
{
    return 1 / (1 + exp(-x));
}

static double logistic_slope(double x)
{
    return logistic(x) * logistic(-x);
}

static double sign_of(double x)
{
    return (x > 0) - (x < 0);
}

/* Even a double may round b - 1 to a whole or an even number, so a^b gives the sign. */
static double power_slope(double a, double b)
{
    if (b == 0 || isnan(pow(a, b)))
        return b == 0 ? 0 : NAN;
    return (signbit(a) && fmod(b, 2) == 0 ? -b : b) * pow(fabs(a), b - 1);
}

static double mills_slope(double t, double n)
{
    long double m = reference_mills_fraction(t, n);
    return (double)(m * (m - reference_mills_fraction(t, n + 1)));
}

static double zeta_slope(double z, double s)
{
    return -s * reference_zeta_after(z, s + 1);
}

/* As in TensorFlow, the quotient is rounded to a float first. */
static double floored_quotient(double a, double b)
{
    return floor(fabs(a / b) < FLT_MIN ? a / b : (double)(float)(a / b));
}

/* How many floats lie in [0, x). */
static double floats_below(double x)
{
    int exponent = x < FLT_MIN ? FLT_MIN_EXP - 1 : MIN(ilogb(x), FLT_MAX_EXP);
    return ldexp(fmin(x, 0x1p128), 23 - exponent) + ldexp(exponent - (FLT_MIN_EXP - 1), 23);
}

static uint32_t mixed(uint64_t x)
{
    static const uint64_t rounds[][2] = {{16, 0x7feb352d}, {15, 0x846ca68b}, {16, 1}};
    for (int i = 0; i < COUNT_OF(rounds); i++) {
        x &= UINT32_MAX;
        x = (x ^ x >> rounds[i][0]) * rounds[i][1];
    }
    return (uint32_t)x;
}

/* Any good hash would do, but a seed must give the same numbers on every device and release. */
static double scrambled(int64_t counter, int64_t key)
{
    const int64_t golden = 0x9e3779b9, spread = mixed(key + golden);
    return wrap(mixed(mixed(counter + spread) ^ mixed(spread + golden)));
}

/*   SMOOTH(name, ulps, slope ulps, value, derivative by a, derivative by b)
 *   VALUE(name, ulps, value)
 *   EXACT(name, value)
 *
 * A bound is the worst error seen, rounded up. */
#define EXACT(name, value) VALUE(name, 0, value)
// clang-format off
#define REFERENCES                                                                                 \
    SMOOTH(add,              0, 0, a + b, 1, 1)                                                    \
    SMOOTH(subtract,         0, 0, a - b, 1, -1)                                                   \
    SMOOTH(multiply,         0, 0, a * b, b, a)                                                    \
    SMOOTH(divide,           0, 2, a / b, 1 / b, -a / b / b)                                       \
    SMOOTH(floor_divide,     0, 0, floored_quotient(a, b), 0, 0)                                   \
    SMOOTH(modulo,           0, 0, floored_rest(a, b), 1, -floored_quotient(a, b))                 \
    SMOOTH(maximum,          0, 0, a >= b || isnan(a) ? a : b, a >= b, a < b)                      \
    SMOOTH(minimum,          0, 0, a <= b || isnan(a) ? a : b, a <= b, a > b)                      \
    SMOOTH(relu,             0, 0, a <= 0 ? 0 : a, a > 0, 0)                                       \
    SMOOTH(relu6,            0, 0, a <= 0 ? 0 : a >= 6 ? 6 : a, a > 0 && a < 6, 0)                 \
    SMOOTH(gate,             0, 0, b == 0 ? 0 : a, b != 0, 0)                                      \
    SMOOTH(copy,             0, 0, a, 1, 0)                                                        \
    SMOOTH(negate,           0, 0, -a, -1, 0)                                                      \
    SMOOTH(abs,              0, 0, fabs(a), sign_of(a), 0)                                         \
    SMOOTH(sign,             0, 0, sign_of(a), 0, 0)                                               \
    SMOOTH(floor,            0, 0, floor(a), 0, 0)                                                 \
    SMOOTH(ceil,             0, 0, ceil(a), 0, 0)                                                  \
    SMOOTH(round,            0, 0, nearbyint(a), 0, 0)                                             \
                                                                                                   \
    EXACT(add_int,           wrap((int64_t)a + (int64_t)b))                                        \
    EXACT(subtract_int,      wrap((int64_t)a - (int64_t)b))                                        \
    EXACT(multiply_int,      wrap((int64_t)a * (int64_t)b))                                        \
    EXACT(floor_divide_int,  b ? wrap((int64_t)floor(a / b)) : 0)                                  \
    EXACT(modulo_int,        b ? floored_rest(a, b) : 0)                                           \
    EXACT(power_int,         wrapping_power((int32_t)a, (int32_t)b))                               \
    EXACT(maximum_int,       fmax(a, b))                                                           \
    EXACT(minimum_int,       fmin(a, b))                                                           \
    EXACT(bitwise_and,       (int32_t)a & (int32_t)b)                                              \
    EXACT(bitwise_or,        (int32_t)a | (int32_t)b)                                              \
    EXACT(bitwise_xor,       (int32_t)a ^ (int32_t)b)                                              \
    VALUE(product_error,     1, lost_in_product(a, b))                                             \
    EXACT(to_float32,        a)                                                                    \
    EXACT(to_float16,        in_fewer_digits(a, 11, -14, 65504))                                   \
    EXACT(to_bfloat16,       in_fewer_digits(a, 8, -126, FLT_MAX))                                 \
    EXACT(to_uint8,          (uint8_t)(int32_t)a)                                                  \
    EXACT(to_int8,           (int8_t)(int32_t)a)                                                   \
    EXACT(to_uint16,         (uint16_t)(int32_t)a)                                                 \
    EXACT(to_int16,          (int16_t)(int32_t)a)                                                  \
    EXACT(scramble,          scrambled((int32_t)a, (int32_t)b))                                    \
    EXACT(copy_int,          a)                                                                    \
    EXACT(negate_int,        wrap(-(int64_t)a))                                                    \
    EXACT(abs_int,           wrap((int64_t)fabs(a)))                                               \
    EXACT(sign_int,          sign_of(a))                                                           \
    EXACT(less,              a < b)                                                                \
    EXACT(less_int,          a < b)                                                                \
    EXACT(less_equal,        a <= b)                                                               \
    EXACT(less_equal_int,    a <= b)                                                               \
    EXACT(equal,             a == b)                                                               \
    EXACT(equal_int,         a == b)                                                               \
    EXACT(is_nan,            isnan(a) != 0)                                                        \
    EXACT(is_inf,            isinf(a) != 0)                                                        \
    EXACT(is_finite,         isfinite(a) != 0)                                                     \
    EXACT(to_int32,          isnan(a) ? 0 : fmax(fmin(trunc(a), INT32_MAX), INT32_MIN))            \
    EXACT(sort_key,          isnan(a) ? INT32_MAX : sign_of(a) * floats_below(fabs(a)))            \
    EXACT(exponent,          fmax(fmin(logb(a), 126), -126))                                       \
    EXACT(power_of_two,      exp2(fmax(fmin(a, 126), -126)))                                       \
    EXACT(to_int32_int,      a)                                                                    \
    EXACT(to_float32_int,    a)                                                                    \
                                                                                                   \
    SMOOTH(sqrt,             1, 2, sqrt(a), 0.5 / sqrt(a), 0)                                      \
    SMOOTH(rsqrt,            2, 3, 1 / sqrt(a), -0.5 / sqrt(a) / a, 0)                             \
    SMOOTH(one_minus_square, 2, 0, (1 - a) * (1 + a), -2 * a, 0)                                   \
    SMOOTH(hypot,            2, 3, hypot(a, b), a ? a / hypot(a, b) : 0, b ? b / hypot(a, b) : 0)  \
    SMOOTH(power,            3, 3, pow(a, b), power_slope(a, b),                                   \
                                   a > 0 ? pow(a, b) * log(a) : 0)                                 \
    VALUE(power_slope,       3, power_slope(a, b))                                                 \
    SMOOTH(exp,              1, 1, exp(a), exp(a), 0)                                              \
    SMOOTH(expm1,            2, 1, expm1(a), exp(a), 0)                                            \
    SMOOTH(log,              1, 1, log(a), 1 / a, 0)                                               \
    SMOOTH(log1p,            2, 2, log1p(a), 1 / (1 + a), 0)                                       \
    SMOOTH(sigmoid,          2, 4, logistic(a), logistic_slope(a), 0)                              \
    SMOOTH(sigmoid_slope,    4, 6, logistic_slope(a), -logistic_slope(a) * tanh(a / 2), 0)         \
    SMOOTH(softplus,         2, 2, fmax(a, 0) + log1p(exp(-fabs(a))), logistic(a), 0)              \
    SMOOTH(sinh,             2, 2, sinh(a), cosh(a), 0)                                            \
    SMOOTH(cosh,             2, 2, cosh(a), sinh(a), 0)                                            \
    SMOOTH(tanh,             3, 4, tanh(a), 1 / cosh(a) / cosh(a), 0)                              \
    SMOOTH(asinh,            2, 2, asinh(a), 1 / hypot(1, a), 0)                                   \
    SMOOTH(asinh_slope,      2, 7, 1 / hypot(1, a), -a / pow(hypot(1, a), 3), 0)                   \
    SMOOTH(sine_of_slope,    2, 4, sin(atan(a)), 1 / pow(hypot(1, a), 3), 0)                       \
    SMOOTH(acosh,            3, 4, acosh(a), 1 / sqrt((a - 1) * (a + 1)), 0)                       \
    SMOOTH(tanh_slope,       4, 6, pow(cosh(a), -2), -2 * tanh(a) * pow(cosh(a), -2), 0)           \
    SMOOTH(atanh,            2, 2, atanh(a), 1 / ((1 - a) * (1 + a)), 0)                           \
    SMOOTH(erf,              2, 3, erf(a), M_2_SQRTPI * exp(-a * a), 0)                            \
    SMOOTH(erfc,             4, 3, erfc(a), -M_2_SQRTPI * exp(-a * a), 0)                          \
    SMOOTH(erf_slope, 2, 2, M_2_SQRTPI * exp(-a * a), -2 * a * M_2_SQRTPI * exp(-a * a), 0)        \
    SMOOTH(erfinv,           3, 5, reference_erfinv(a), reference_erfinv_slope(a), 0)              \
    SMOOTH(erfinv_slope,     5, 10, reference_erfinv_slope(a),                                     \
                                   2 * reference_erfinv(a) * pow(reference_erfinv_slope(a), 2), 0) \
    SMOOTH(ndtri,            4, 6, reference_ndtri(a), reference_ndtri_slope(a), 0)                \
    SMOOTH(ndtri_slope,      6, 9,  reference_ndtri_slope(a),                                      \
                                   reference_ndtri(a) * pow(reference_ndtri_slope(a), 2), 0)       \
    SMOOTH(log_ndtr,         5, 4, reference_log_ndtr(a, 0), reference_log_ndtr(a, 1), 0)          \
    SMOOTH(log_ndtr_slope,   4, 12, reference_log_ndtr(a, 1), reference_log_ndtr(a, 2), 0)         \
    SMOOTH(mills_fraction,   4, 65, (double)reference_mills_fraction(a, b), mills_slope(a, b), 0)  \
    SMOOTH(lgamma,           4, 4, isinf(a) ? a : lgamma(a), reference_polygamma(a, 0), 0)         \
    SMOOTH(digamma,          4, 8, reference_polygamma(a, 0), reference_polygamma(a, 1), 0)        \
    SMOOTH(digamma_pole,     5, 8, reference_digamma_pole(a),                                      \
                                   -pow(reference_digamma_pole(a), 2) - (a < 0) * M_PI * M_PI, 0)  \
    SMOOTH(zeta_after,       5, 6, reference_zeta_after(a, b), zeta_slope(a, b), 0)                \
    SMOOTH(sin,              3, 3, sin(a), cos(a), 0)                                              \
    SMOOTH(cos,              3, 3, cos(a), -sin(a), 0)                                             \
    SMOOTH(tan,              4, 7, tan(a), 1 / cos(a) / cos(a), 0)                                 \
    SMOOTH(asin,             3, 3, asin(a), 1 / sqrt((1 - a) * (1 + a)), 0)                        \
    SMOOTH(acos,             3, 3, acos(a), -1 / sqrt((1 - a) * (1 + a)), 0)                       \
    SMOOTH(atan,             2, 2, atan(a), 1 / (1 + a * a), 0)                                    \
    SMOOTH(atan_slope,       2, 6, 1 / (1 + a * a), -2 * a / pow(1 + a * a, 2), 0)                 \
    SMOOTH(atan2,            2, 5, atan2(a, b), b / (a * a + b * b), -a / (a * a + b * b))
// clang-format on

#define FORMULA(name, expression)                                                                  \
    static double name(double a, double b)                                                         \
    {                                                                                              \
        (void)a;                                                                                   \
        (void)b;                                                                                   \
        return expression;                                                                         \
    }
#define VALUE(name, ulps, value) FORMULA(value_##name, value)
#define SMOOTH(name, ulps, slope_ulps, value, by_a, by_b)                                          \
    FORMULA(value_##name, value) FORMULA(by_a_##name, by_a) FORMULA(by_b_##name, by_b)
REFERENCES
#undef VALUE
#undef SMOOTH

const Reference *reference_for(Function function)
{
#define VALUE(name, ulps, value) [FN_##name] = {value_##name, ulps},
#define SMOOTH(name, ulps, slope_ulps, ...)                                                        \
    [FN_##name] = {value_##name, ulps, {by_a_##name, by_b_##name}, slope_ulps},
    static const Reference references[FUNCTION_COUNT] = {REFERENCES};
    return references[function].value ? &references[function] : NULL;
}

bool reference_covers(Function function, double a, double b)
{
    if (function == FN_erfinv_slope) /* its slope uses erfinv, which may have been flushed */
        return fpclassify((float)(a / M_2_SQRTPI)) != FP_SUBNORMAL;
    bool is_order = b == rint(b) && b <= 12;
    if (function == FN_mills_fraction)
        return a >= 1 && a < 1e37 && is_order && b >= 1;
    if (function == FN_zeta_after) /* no term of its sum, or of its slope's, may be flushed */
        return a >= 0 && is_order && b >= 2 && pow(a + 5, -b - 1) > FLT_MIN;
    return true;
}

bool is_beside_negative_zero(Function function, double a, double wanted)
{
    return (function == FN_lgamma || function == FN_digamma) && a < 0 && fabs(wanted) < 0.01;
}
