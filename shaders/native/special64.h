/* The twins for 64 bits of the rows in shaders/scalar/normal.glsl and gamma.glsl, which explain
 * them. This follows scalar64.h, and likewise includes nothing. */

#define PI_64 3.141592653589793
#define ROOT_PI_64 1.772453850905516
#define ROOT_2_64 1.4142135623730951

/* exp(-rate a^2), where the rate is a power of two. The rounding of the square comes back as a
 * correction of the first order. */
FN float64 bell_float64(float64 a, float64 rate)
{
    float64 square = a * a;
    if (square > 1600)
        return 0;
    return __builtin_exp(-rate * square) * (1 - rate * __builtin_fma(a, a, -square));
}

/* The nearer t is to 1, the further down the fraction must start. */
FN float64 fn_mills_fraction_float64(float64 a, float64 n)
{
    float64 t = a < 1 ? 1 : a, reach = 16 / t;
    float64 levels = 10 + reach * (reach + 2 * __builtin_sqrt(n));
    int depth = levels < 4096 ? (int)levels : 4096;
    float64 m = 2 * (n + depth) / (t + __builtin_sqrt(t * t + 4 * (n + depth)));
    while (depth-- > 0 && t == t)
        m = (n + depth) / (t + m);
    return m;
}

/* exp(a^2) erfc(a) for a >= 0. */
FN float64 scaled_erfc_float64(float64 a)
{
    if (a > 25)
        return 1 / ROOT_PI_64 / (a + fn_mills_fraction_float64(ROOT_2_64 * a, 1) / ROOT_2_64);
    return __builtin_erfc(a) / bell_float64(a, 1);
}

/* erfc would magnify the rounding of a / sqrt(2), and its scaled form does not. */
FN float64 normal_tail_float64(float64 a)
{
    return bell_float64(a, 0.5) * scaled_erfc_float64(a / ROOT_2_64) / 2;
}

FN float64 fn_log_ndtr_float64(float64 a)
{
    if (a < 0)
        return __builtin_log(scaled_erfc_float64(-a / ROOT_2_64) / 2) - a / 2 * a;
    return __builtin_log1p(-normal_tail_float64(a));
}

FN float64 fn_log_ndtr_slope_float64(float64 a)
{
    if (a < -1e9)
        return -a;
    if (a < 0)
        return ROOT_2_64 / ROOT_PI_64 / scaled_erfc_float64(-a / ROOT_2_64);
    return bell_float64(a, 0.5) / (ROOT_2_64 * ROOT_PI_64) / (1 - normal_tail_float64(a));
}

/* Three steps of Halley's method from a guess that is within a few percent: on erf, or in the tails
 * on ln(erfc), which is nearly a parabola. */
FN float64 inverse_erf_float64(float64 x, float64 rest)
{
    if (!(rest > 0))
        return rest == 0 ? x * __builtin_inf() : __builtin_nan("");
    flag central = rest > 0.5;
    float64 a = __builtin_fabs(x), depth = -__builtin_log(rest);
    float64 y = central ? ROOT_PI_64 / 2 * a
                        : __builtin_sqrt(depth - __builtin_log(PI_64 * depth + 0.4) / 2);
    for (int i = 0; i < 3; i++) {
        float64 step, bend; /* f / f' and f'' / 2f' */
        if (central) {
            step = (__builtin_erf(y) - a) * (ROOT_PI_64 / 2) * __builtin_exp(y * y);
            bend = -y;
        } else {
            float64 scaled = scaled_erfc_float64(y), slope = 2 / ROOT_PI_64 / scaled;
            step = (y * y - depth - __builtin_log(scaled)) / slope;
            bend = slope / 2 - y;
        }
        y -= step / (1 - step * bend);
    }
    return __builtin_copysign(y, x);
}

FN float64 inverse_erf_growth_float64(float64 x, float64 rest, float64 factor)
{
    float64 y = __builtin_fabs(inverse_erf_float64(x, rest));
    return rest == 0 ? y : factor * scaled_erfc_float64(y) / rest;
}

FN float64 both_tails_float64(float64 a)
{
    return 2 * (a > 0.5 ? 1 - a : a);
}

/* Unlike lgamma, it writes no global variable. */
float64 lgamma_r(float64, int *); // NOLINT(readability-redundant-declaration)

FN float64 fn_lgamma_float64(float64 a)
{
    int sign;
    return __builtin_isinf(a) ? a : lgamma_r(a, &sign);
}

FN float64 fn_digamma_pole_float64(float64 a)
{
    if (!(a < 0))
        return 1 / a;
    float64 r = a - __builtin_rint(a), size = __builtin_fabs(r);
    if (size < 0.25)
        return size < 1e-9 ? 1 / r : PI_64 / __builtin_tan(PI_64 * r);
    return __builtin_copysign(PI_64 * __builtin_tan(PI_64 * (0.5 - size)), r);
}

/* The series below start at this many steps past their argument. */
enum { GAMMA_STEPS = 12, BERNOULLI_TERMS = 8 };

/* The Bernoulli number B(2k), for k from 1. */
FN float64 bernoulli(int k)
{
    return (
        const float64[BERNOULLI_TERMS]){1.0 / 6,  -1.0 / 30,     1.0 / 42, -1.0 / 30,
                                        5.0 / 66, -691.0 / 2730, 7.0 / 6,  -3617.0 / 510}[k - 1];
}

/* digamma(a) - digamma(zero), with the factor a - zero taken out of every term, so that the result
 * keeps its digits beside that zero. */
FN float64 positive_digamma(float64 a)
{
    if (a > 1e17) /* further on, 1 / a would be flushed to zero */
        return __builtin_log(a);
    const float64 zero = 1.4616321449683622, w0 = 1 / (zero + GAMMA_STEPS);
    float64 distance = a - zero - 9.549995429965697e-17, w = 1 / (a + GAMMA_STEPS);
    /* The divided difference between w^2 and w0^2 of the sum of B(2k) u^k / 2k, by Horner. */
    float64 at_zero = 0, difference = 0;
    for (int k = BERNOULLI_TERMS; k > 0; k--) {
        at_zero = at_zero * (w0 * w0) + bernoulli(k) / (2 * k);
        difference = difference * (w * w) + at_zero;
    }
    float64 sum = distance * w * w0 * (0.5 + (w + w0) * difference);
    for (int k = GAMMA_STEPS - 1; k >= 0; k--)
        sum += distance / (zero + k) / (a + k);
    return sum + __builtin_log1p(distance * w0);
}

FN float64 fn_digamma_float64(float64 a)
{
    if (a < 0)
        return a == __builtin_rint(a) ? __builtin_nan("")
                                      : positive_digamma(1 - a) - fn_digamma_pole_float64(a);
    return a == 0 ? -1 / a : positive_digamma(a);
}

FN float64 fn_zeta_after_float64(float64 z, float64 s)
{
    float64 w = z + GAMMA_STEPS, series = 0;
    for (int k = BERNOULLI_TERMS; k > 0; k--)
        series = (bernoulli(k) + series) * (s + 2 * k - 3) * (s + 2 * k - 2) /
                 (2 * k * (2 * k - 1) * w * w);
    float64 sum = __builtin_pow(w, 1 - s) * ((1 + series) / (s - 1) + 0.5 / w);
    for (int k = GAMMA_STEPS - 1; k > 0; k--)
        sum += __builtin_pow(z + k, -s);
    return sum;
}

// clang-format off
LIBM(erf) LIBM(erfc)
FLOAT_ONE(erf_slope,    1.1283791670955126 * bell_float64(a, 1))
FLOAT_ONE(erfinv,       inverse_erf_float64(a, 1 - __builtin_fabs(a)))
FLOAT_ONE(erfinv_slope, inverse_erf_growth_float64(a, 1 - __builtin_fabs(a), ROOT_PI_64 / 2))
FLOAT_ONE(ndtri,        ROOT_2_64 * inverse_erf_float64(2 * a - 1, both_tails_float64(a)))
FLOAT_ONE(ndtri_slope,  inverse_erf_growth_float64(2 * a - 1, both_tails_float64(a), ROOT_2_64 * ROOT_PI_64))
    // clang-format on
