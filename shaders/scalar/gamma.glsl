// The logarithm of the gamma function, and its derivatives.
//
// Each is worked out at 1 + |x|, by an asymptotic series a few steps further on. One more term then
// leads to x: by the recurrence if x is positive, and else by the reflection formula. These terms
// cancel, so lgamma and digamma add them up in pairs of floats, to about 5e-9. Beside their
// positive zeros even that is too coarse, and minimax polynomials take over.

// Beyond these two only the leading term counts, and pairs might leave the range of floats.
#define GAMMA_HUGE 1e9f

#define GAMMA_TINY 1e-9f

#define BESIDE_ZERO 0.0625f

// zeta(2) - 1, the first coefficient of the two series below.
#define ZETA_2_LESS_1 FloatPair(0.644934058f, 8.65883435e-9f)

// The distance to the nearest whole number, which is exact and has a sign.
FN float beyond_whole(float x)
{
    return keep(x - keep(fn_round(x)));
}

// ln(sin(pi r) / pi) for r up to 1/2, as ln(r (1 - r^2)) less a series in r^2.
FN FloatPair log_sine(float r)
{
    FloatPair square = pair_multiply(as_pair(r), as_pair(r));
    float u = square.high;
    float s = 4.11615893e-2f + u * (5.78180887e-3f + u * (1.01165019e-3f + u * 2.29644807e-4f));
    FloatPair series = pair_multiply(square, pair_add(ZETA_2_LESS_1, as_pair(keep(u * s))));
    FloatPair cubic = pair_multiply(as_pair(r), pair_subtract(as_pair(1.0f), square));
    return pair_subtract(pair_log(cubic), series);
}

// (z + 1) (z + 2) (z + 3), which is gamma(z + 4) / gamma(z + 1).
FN FloatPair three_steps(float z)
{
    return pair_multiply(pair_multiply(exact_sum(z, 1.0f), exact_sum(z, 2.0f)), exact_sum(z, 3.0f));
}

// lgamma(1 + z), by Stirling's series at w = z + 4.
FN FloatPair log_factorial(float z)
{
    FloatPair w = exact_sum(z, 4.0f);
    float v = 1.0f / w.high, u = v * v;
    float s = -1.0f / 360.0f + u * (1.0f / 1260.0f + u * (-1.0f / 1680.0f + u * (1.0f / 1188.0f)));
    // The constant is (ln(2 pi) - 1) / 2.
    FloatPair series = exact_sum(0.418938547f, v * (1.0f / 12.0f + u * s) - 1.41681453e-8f);
    FloatPair leading =
        pair_multiply(exact_sum(z, 3.5f), pair_subtract(pair_log(w), as_pair(1.0f)));
    return pair_subtract(pair_add(leading, series), pair_log(three_steps(z)));
}

// As in SciPy, -infinity gives itself.
FN float fn_lgamma(float x)
{
    float z = capped(magnitude(x), GAMMA_HUGE), r = magnitude(beyond_whole(x));
    FloatPair right = log_factorial(z);
    FloatPair reflected = pair_negate(pair_add(right, log_sine(r)));
    float y = pick_pair(x < 0.0f, reflected, pair_subtract(right, pair_log(as_pair(z)))).high;
    float d = keep(x - 1.0f), e = keep(x - 2.0f);
    float s = 0.822466433f + d * (-0.400681257f + d * (0.271346509f - d * 0.208560795f));
    float t = 0.322467029f + e * (-6.73388839e-2f + e * (2.05916818e-2f - e * 1.08142765e-2f));
    y = pick(magnitude(d) < BESIDE_ZERO, keep(1.0f - x) * keep(0.577215672f - d * s), y);
    y = pick(magnitude(e) < BESIDE_ZERO, e * keep(0.422784328f + e * t), y);
    float log_size = keep(fn_log(magnitude(x)));
    y = pick(x > GAMMA_HUGE, x * keep(log_size - 1.0f), pick(z < GAMMA_TINY, -log_size, y));
    return pick(is_finite(x), pick(both(x <= 0.0f, r == 0.0f), INF, y), x);
}

// pi cot(pi r) - 1 / r for |r| up to 1/2, as the terms of the poles at 1 and -1 less a series.
FN FloatPair cotangent_less_pole(float r)
{
    FloatPair square = pair_multiply(as_pair(r), as_pair(r));
    float u = square.high;
    float s = 8.16070009e-3f + u * (1.94936711e-3f + u * 6.11494936e-4f);
    s = keep(0.5f * u * (0.164646477f + u * (3.46857235e-2f + u * s)));
    FloatPair poles = pair_divide(as_pair(1.0f), pair_subtract(as_pair(1.0f), square));
    return pair_multiply(as_pair(-2.0f * r), pair_add(poles, pair_add(ZETA_2_LESS_1, as_pair(s))));
}

// digamma(1 + z), by the derivative of Stirling's series at w = z + 4.
FN FloatPair digamma_after(float z)
{
    FloatPair w = exact_sum(z, 4.0f), middle = exact_sum(z, 2.0f);
    FloatPair v = pair_divide(as_pair(1.0f), w);
    float u = v.high * v.high;
    float s = 1.0f / 252.0f + u * (-1.0f / 240.0f + u * (1.0f / 132.0f - u * (691.0f / 32760.0f)));
    s = keep(u * (1.0f / 12.0f + u * (-1.0f / 120.0f + u * s)));
    // 1 / (z + 1) + 1 / (z + 2) + 1 / (z + 3), over their common denominator.
    FloatPair top = pair_multiply(as_pair(3.0f), pair_multiply(middle, middle));
    FloatPair steps = pair_divide(pair_subtract(top, as_pair(1.0f)), three_steps(z));
    return pair_subtract(pair_log(w), pair_add(steps, exact_sum(0.5f * v.high, 0.5f * v.low + s)));
}

// As in SciPy, the pole at 0 has the sign of that zero's side, and the others give NaN.
FN float fn_digamma(float x)
{
    float z = capped(magnitude(x), GAMMA_HUGE), r = pick(x < 0.0f, beyond_whole(x), z);
    FloatPair pole = pair_add(pair_divide(as_pair(1.0f), as_pair(r)),
                              pick_pair(x < 0.0f, cotangent_less_pole(r), as_pair(0.0f)));
    float y = pair_subtract(digamma_after(z), pole).high;
    float d = keep(keep(x - 1.46163213f) - 1.24381499e-8f); // from the zero
    float s = -0.44276315f + d * (0.258522958f + d * (-0.164163202f + d * 0.10313613f));
    y = pick(magnitude(d) < BESIDE_ZERO, d * keep(0.967672229f + d * s), y);
    y = pick(either(x < 0.0f, is_nan(x)), pick(magnitude(r) > 0.0f, y, QUIET_NAN),
             pick(x > GAMMA_HUGE, fn_log(x), y));
    return pick(z < GAMMA_TINY, fn_divide(-1.0f, x), y);
}

// digamma(1 + |x|) - digamma(x), which is 1 / x, or for a negative x pi cot(pi x).
FN float fn_digamma_pole(float x)
{
    float r = pick(x < 0.0f, beyond_whole(x), x), a = capped(magnitude(r), 0.5f);
    flag steep = a < 0.25f;
    float angle = keep(2.0f * HALF_PI * pick(steep, a, keep(0.5f - a)));
    float sine = keep(sine_at(0u, angle)), cosine = keep(sine_at(1u, angle));
    float cotangent = keep(pick(steep, cosine, sine) / pick(steep, sine, cosine));
    float y = times_sign(2.0f * HALF_PI * cotangent, r);
    return pick(both(x<0.0f, a> 1e-5f), y, fn_divide(1.0f, r));
}

// (z + k)^-s. What the sum loses in rounding comes back as a correction of the first order.
FN float shifted_power(float z, float k, float s)
{
    FloatPair base = exact_sum(z, k);
    float lost = pick(is_finite(z), base.low / base.high, 0.0f);
    return keep(keep(power_of_magnitude(base.high, -s)) * keep(1.0f - s * lost));
}

// The sum of (z + k)^-s over k from 1 on, for z >= 0 and s >= 2: Hurwitz's zeta(s, 1 + z). From
// k = 5 on it is taken by the formula of Euler and Maclaurin.
FN float fn_zeta_after(float z, float s)
{
    float v = 1.0f / keep(z + 5.0f), u = v * v;
    float series = 1.0f / 30240.0f - (s + 5.0f) * (s + 6.0f) * u * (1.0f / 1209600.0f);
    series = 1.0f / 720.0f - (s + 3.0f) * (s + 4.0f) * u * series;
    series = v * (0.5f + s * v * (1.0f / 12.0f - (s + 1.0f) * (s + 2.0f) * u * series));
    float order = keep(s - 1.0f);
    float sum = keep(shifted_power(z, 5.0f, order) * keep(1.0f / order + keep(series)));
    sum = keep(keep(sum + shifted_power(z, 4.0f, s)) + shifted_power(z, 3.0f, s));
    return keep(sum + shifted_power(z, 2.0f, s)) + shifted_power(z, 1.0f, s);
}
