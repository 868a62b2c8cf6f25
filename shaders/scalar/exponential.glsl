// Exponentials, logarithms and their relatives, to a few units in the last place everywhere.
// The built-in ones lose all relative accuracy near their zeros and mishandle special values.

// ln 2 in two parts. The first has 9 bits, so that its multiples by an exponent are exact.
#define LN2_HEAD 0.693359375f

#define LN2_TAIL (-2.12194440e-4f)

#define LN2 0.693147181f

// The k that leaves x - k ln 2 nearest to zero, for |x| < 170.
FN int nearest_doubling(float x)
{
    return to_int(x * 1.44269504f + 256.5f) - 256;
}

// exp(r) - 1 for |r| up to ln 2 / 2, by the Taylor series with its eighth term folded into the
// sixth.
FN float expm1_series(float r)
{
    float s = 1.39162e-3f + r * (1.0f / 5040.0f);
    s = 1.0f / 24.0f + r * (1.0f / 120.0f + r * s);
    s = 0.5f + r * (1.0f / 6.0f + r * s);
    return keep(r + r * keep(r * s));
}

// exp(x + tail - k ln 2) - 1
FN float expm1_reduced(float x, float tail, int k)
{
    return expm1_series(keep(x - to_float(k) * LN2_HEAD) + keep(tail - to_float(k) * LN2_TAIL));
}

// exp(x + tail) * 2^doublings, where |tail| is far below |x| or 1.
FN float exp_scaled(float x, float tail, int doublings)
{
    flag moderate = bits(magnitude(x)) < 0x42e00000u; // 112
    float y = pick(moderate, x, times_sign(112.0f, x));
    float rest = pick(moderate, tail, 0.0f);
    int k = nearest_doubling(y + rest);
    return pick(is_nan(x), x, scale_by(1.0f + expm1_reduced(y, rest, k), k + doublings));
}

// Adding 1.5 * 2^23 rounds to an integer, and leaves it in the low bits. Those also hold twice the
// bias of an exponent, and are split between two factors, so that the result may be subnormal.
FN float fn_exp(float x)
{
    float y = floored(capped(x, 112.0f), -112.0f), shift = 12582912.0f + 254.0f;
    float shifted = keep(y * 1.44269504f + shift), k = keep(shifted - shift);
    float rest = expm1_series(keep(keep(y - k * LN2_HEAD) - k * LN2_TAIL));
    uint first = bits(shifted) >> 1, second = bits(shifted) - first;
    return keep(keep(1.0f + rest) * from_bits(first << 23)) * from_bits(second << 23);
}

FN float fn_expm1(float x)
{
    float y = pick(bits(magnitude(x)) < 0x42c80000u, x, times_sign(100.0f, x));
    y = pick(y < -20.0f, -20.0f, y);
    int k = nearest_doubling(y);
    float one = keep(1.0f - power_of_two(-clamp_int(k, -60, 60)));
    float result = scale_by(expm1_reduced(y, 0.0f, k) + one, k);
    return pick(is_nan(x), x, times_sign(magnitude(result), x));
}

// A positive x is m * 2^k with m between sqrt(1/2) and sqrt(2). These two give k and m - 1.
FN int log_exponent(float x)
{
    flag tiny = x < SMALLEST_NORMAL;
    uint shifted = bits(pick(tiny, x * 8388608.0f, x)) + 0x004afb0du;
    return to_int(shifted >> 23) - pick_int(tiny, 150, 127);
}

FN float log_fraction(float x)
{
    uint shifted = bits(pick(x < SMALLEST_NORMAL, x * 8388608.0f, x)) + 0x004afb0du;
    return keep(from_bits((shifted & 0x007fffffu) + 0x3f3504f3u) - 1.0f);
}

// With s = f / (2 + f), ln(1 + f) = 2 atanh(s) = s * (2 + atanh_tail(s)).
FN float atanh_tail(float s)
{
    float z = s * s;
    return z *
           (2.0f / 3.0f + z * (0.4f + z * (2.0f / 7.0f + z * (2.0f / 9.0f + z * (2.0f / 11.0f)))));
}

// The logarithm of x where it is special, else `ordinary`.
FN float log_or_special(float x, float ordinary)
{
    float y = pick(x == 0.0f, -INF, pick(is_finite(x), ordinary, x));
    return pick(x < 0.0f, QUIET_NAN, y);
}

// ln(x) + tail, for a tail below the last place of 1.
FN float log_plus(float x, float tail)
{
    float k = to_float(log_exponent(x)), f = log_fraction(x);
    float s = f / (2.0f + f);
    float small = keep(k * LN2_TAIL + tail - s * keep(f - atanh_tail(s)));
    return log_or_special(x, k * LN2_HEAD + keep(f + small));
}

FN float fn_log(float x)
{
    return log_plus(x, 0.0f);
}

// What 1 + x lost in rounding comes back as a correction of the first order.
FN float fn_log1p(float x)
{
    float sum = keep(1.0f + x);
    return times_sign(magnitude(log_plus(sum, keep(x - keep(sum - 1.0f)) / sum)), x);
}

// |a|^b as exp(b ln|a|). The exponent is carried in two floats, since an error in its last place
// would be a hundred in the result's.
FN float power_of_magnitude(float a, float b)
{
    float k = to_float(log_exponent(a)), f = log_fraction(a);
    float s = keep(f / (2.0f + f)), s0 = head_of(s), f0 = head_of(f);
    float s1 = keep(keep(keep(f - 2.0f * s0) - s0 * f0) - s0 * keep(f - f0)) / (2.0f + f);
    float small = keep(k * LN2_TAIL + (2.0f * s1 + s * atanh_tail(s)));
    float log0 = head_of(k * LN2_HEAD + 2.0f * s0 + small);
    float log1 = keep(keep(k * LN2_HEAD - log0) + 2.0f * s0) + small;
    float b0 = head_of(b);
    float head = keep(pick(is_normal(b), b0, b) * log_or_special(a, log0));
    head = pick(either(b == 0.0f, a == 1.0f), 0.0f, pick(is_nan(b), b, head));
    float tail = keep(b - b0) * log0 + b * keep(log1);
    return exp_scaled(head, pick(head == 0.0f, 0.0f, tail), 0);
}

FN flag is_odd(float x)
{
    flag small = bits(magnitude(x)) < 0x4b800000u;
    int whole = to_int(pick(small, x, 0.0f));
    return both((whole & 1) != 0, to_float(whole) == keep(x));
}

FN float fn_power(float a, float b)
{
    float y = power_of_magnitude(magnitude(a), b);
    flag whole = both(bits(fn_floor(b)) == bits(b), !is_nan(b));
    flag no_real_root = both(both(a < 0.0f, is_finite(a)), !whole);
    return pick(no_real_root, QUIET_NAN, pick(is_odd(b), times_sign(y, a), y));
}

// b * a^(b - 1), and 0 where b is 0. Going by a^b avoids rounding b - 1, and a^(b - 1) may be out
// of range where the slope is not. Where a^b is too, the way is by the root of a^(b - 1). The sign
// still comes from a^b, since rounding may make b - 1 whole, or even.
FN float fn_power_slope(float a, float b)
{
    float y = fn_power(a, b);
    flag by_quotient = both(is_normal(y), is_finite(b));
    flag scale_first = either(both(magnitude(b) < 1.0f, magnitude(a) < 1.0f),
                              both(magnitude(b) > 1.0f, magnitude(y) < 1.0f));
    float quotient =
        keep(fn_divide(y * pick(scale_first, b, 1.0f), a)) * pick(scale_first, 1.0f, b);
    float root = keep(power_of_magnitude(magnitude(a), keep(0.5f * keep(b - 1.0f))));
    float direct = keep(b * root) * root;
    direct = pick(both(fn_floor(b) == keep(b), is_finite(b)), times_sign(times_sign(direct, y), a),
                  direct);
    return pick(b == 0.0f, 0.0f, pick(by_quotient, quotient, pick(is_nan(y), y, direct)));
}

// The activations need exp(-t) only for t >= 0, which takes half the work, and a function shares
// it with its slope. It is 2^-k (1 + rest), where adding this to t / ln 2 leaves k in the last
// bits.
#define ROUNDER 12582912.0f

// From here on, even four times exp(-t) is subnormal, and the scale below is 0.
#define DECAYED 89.4f

FN float decay_halvings(float t)
{
    return keep(capped(t, DECAYED) * 1.44269504f + ROUNDER);
}

FN float decay_rest(float t)
{
    float k = keep(decay_halvings(t) - ROUNDER);
    return expm1_series(keep(keep(k * LN2_HEAD - capped(t, DECAYED)) + k * LN2_TAIL));
}

// 4 * 2^-k. Without the factor, tanh's slope would be flushed to zero too early.
FN float decay_scale(float t)
{
    return from_bits(bits(4.0f) - (bits(decay_halvings(t)) << 23));
}

// 4 exp(-t)
FN float decay(float t)
{
    return keep(decay_scale(t) * keep(1.0f + decay_rest(t)));
}

FN float fn_sigmoid(float x)
{
    float e = decay(magnitude(x));
    return pick(sign_is_set(x), e, 4.0f) / (4.0f + e);
}

// y * (1 - y) would be 0 from x = 17.
FN float fn_sigmoid_slope(float x)
{
    float e = decay(magnitude(x)), root = 2.0f + 0.5f * e;
    return e / (root * root);
}

FN float fn_tanh(float x)
{
    float t = 2.0f * magnitude(x);
    float below_four = keep(decay_scale(t) * decay_rest(t) + keep(decay_scale(t) - 4.0f));
    return times_sign(magnitude(below_four / (below_four + 8.0f)), x);
}

FN float fn_tanh_slope(float x)
{
    float e = decay(2.0f * magnitude(x)), root = 1.0f + 0.25f * e;
    return e / (root * root);
}

FN float fn_softplus(float x)
{
    return pick(sign_is_set(x), 0.0f, x) + fn_log1p(keep(0.25f * decay(magnitude(x))));
}

FN float fn_sinh(float x)
{
    float a = magnitude(x), e = keep(fn_expm1(a));
    float moderate = 0.5f * keep(e + e / (e + 1.0f));
    return times_sign(pick(a < 16.0f, moderate, exp_scaled(a, 0.0f, -1)), x);
}

FN float fn_cosh(float x)
{
    float e = keep(exp_scaled(magnitude(x), 0.0f, -1));
    return e + 0.25f / e;
}

FN float fn_asinh(float x)
{
    float a = magnitude(x);
    flag huge = a > 1e9f;
    float excess = a + a * (a / (1.0f + builtin_sqrt(1.0f + a * a)));
    return times_sign(fn_log1p(keep(pick(huge, a, excess))) + pick(huge, LN2, 0.0f), x);
}

// 1 / sqrt(1 + x^2), which is cos(atan(x)).
FN float fn_asinh_slope(float x)
{
    flag huge = magnitude(x) > 1e9f;
    float side = pick(huge, 0.25f * magnitude(x), builtin_sqrt(1.0f + x * x));
    return pick(huge, 0.25f, 1.0f) / keep(side);
}

// x / sqrt(1 + x^2), which is sin(atan(x)).
FN float fn_sine_of_slope(float x)
{
    return pick(magnitude(x) > 1e9f, times_sign(1.0f, x), x / builtin_sqrt(1.0f + x * x));
}

FN float fn_acosh(float x)
{
    flag huge = x > 1e9f;
    float t = keep(x - 1.0f);
    float excess = pick(huge, x, t + builtin_sqrt(t * (t + 2.0f)));
    return pick(x < 1.0f, QUIET_NAN, fn_log1p(keep(excess)) + pick(huge, LN2, 0.0f));
}

FN float fn_atanh(float x)
{
    float a = magnitude(x);
    float y = 0.5f * fn_log1p(keep(2.0f * a / keep(1.0f - a)));
    return pick(a > 1.0f, QUIET_NAN, times_sign(y, x));
}
