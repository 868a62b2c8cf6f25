// The error function and the normal distribution, with their inverses. Their tails are computed
// from exp(a^2) erfc(a), which varies slowly, and never underflows as erfc does.

#define ROOT_HALF 0.707106781f

// Minimax polynomials: erf(x) / x - 1 in x^2 below 1, and ln(erfc(x)) in x - 1 up to 4.
FN float fn_erf(float x)
{
    float a = magnitude(x), z = x * x;
    float s = 5.18953567e-3f + z * (-8.02084222e-4f + z * 7.88912294e-5f);
    s = 0.128379166f + z * (-0.37612626f + z * (0.112836003f + z * (-2.68544443e-2f + z * s)));
    float t = keep(capped(a, 4.0f) - 1.0f);
    float u = 1.00007635e-2f + t * (-1.96583732e-3f + t * (2.68137228e-4f - t * 1.8048795e-5f));
    u = -1.84960556f + t * (-2.63896728f + t * (-0.843111455f + t * (-4.15420681e-2f + t * u)));
    return times_sign(pick(a < 1.0f, a + a * keep(s), 1.0f - 0.25f * decay(-u)), x);
}

// exp(shift - rate x^2), where the rate is a power of two. The square is carried in two floats,
// since rounding it would cost sixty units in the tails.
FN float bell(float x, float rate, float shift)
{
    float head = head_of(x), rest = keep(x - head) * keep(x + head);
    return exp_scaled(-keep(rate * head * head), keep(shift - rate * rest), 0);
}

FN float fn_erf_slope(float x)
{
    return bell(x, 1.0f, 0.120782238f); // ln(2 / sqrt(pi))
}

// exp(a^2) erfc(a) for a >= 0. Times 1 + 2a it stays between 1 and 1.3, and is 1 plus a multiple of
// t = a / (a + 2). That factor is a minimax polynomial.
FN float scaled_erfc(float a)
{
    float bounded = capped(a, 1e9f), t = keep(bounded / keep(bounded + 2.0f)), v = keep(t - 0.5f);
    float s = -0.234865457f + v * (-0.238329142f + v * (0.0863288641f + v * 0.146571711f));
    s = -0.634549201f + v * (-0.465543896f + v * (0.417207152f + v * (0.276303262f + v * s)));
    s = 0.553956807f + v * (-1.47896898f + v * (1.62968457f + v * s));
    return keep((0.5f + 0.5f * keep(t * s)) / keep(0.5f + a));
}

FN float fn_erfc(float x)
{
    float tail = keep(bell(x, 1.0f, 0.0f) * scaled_erfc(magnitude(x)));
    return pick(sign_is_set(x), 2.0f - tail, tail);
}

// exp(x^2 / 2) times the probability that a normal variable exceeds |x|.
FN float scaled_normal_tail(float x)
{
    return 0.5f * scaled_erfc(keep(magnitude(x) * ROOT_HALF));
}

FN float normal_tail(float x)
{
    return keep(bell(x, 0.5f, 0.0f) * scaled_normal_tail(x));
}

FN float fn_log_ndtr(float x)
{
    float left = keep(fn_log(scaled_normal_tail(capped(magnitude(x), 1e30f))));
    return pick(sign_is_set(x), left - keep(0.5f * x) * x, fn_log1p(fn_negate(normal_tail(x))));
}

// The density over the distribution function. Far to the left it is -x - 1 / x + ...
FN float fn_log_ndtr_slope(float x)
{
    float density = bell(x, 0.5f, -0.918938533f); // ln(sqrt(2 pi))
    float left = pick(x < -1e4f, -x, 0.398942280f / scaled_normal_tail(x));
    return pick(sign_is_set(x), left, density / keep(1.0f - normal_tail(x)));
}

// m(n), given m(n + 4), in the continued fraction below.
FN float four_levels_up(float t, float n, float m)
{
    float above = keep((n + 3.0f) / keep(t + m));
    above = keep((n + 2.0f) / keep(t + above));
    above = keep((n + 1.0f) / keep(t + above));
    return keep(n / keep(t + above));
}

// The slope of log_ndtr at -t is t + m(1), where m(n) = n / (t + m(n + 1)). This is m(n), for t of
// at least 1. It starts 24 levels down, from the root of m (t + m + step) = n, where `step`
// estimates m(n + 1) - m(n).
FN float fn_mills_fraction(float x, float n)
{
    float t = fn_maximum(x, 1.0f), last = n + 24.0f, start = capped(t, 1e9f);
    float shifted = start + 1.0f / builtin_sqrt(start * start + 4.0f * last + 2.0f);
    float m = 2.0f * last / (shifted + builtin_sqrt(shifted * shifted + 4.0f * last));
    m = four_levels_up(t, n + 16.0f, four_levels_up(t, n + 20.0f, m));
    m = four_levels_up(t, n + 8.0f, four_levels_up(t, n + 12.0f, m));
    return four_levels_up(t, n, four_levels_up(t, n + 4.0f, m));
}

// The inverse of erf at x, where `rest` is 1 - |x| without the rounding of x. With
// w = -ln(1 - x^2), minimax polynomials give its ratio to x, and from w = 4 on that to sqrt(w).
FN float inverse_erf(float x, float rest)
{
    float w = magnitude(fn_log(keep(rest * keep(2.0f - rest)))), v = keep(w - 2.0f);
    float s = 7.76777051e-6f + v * (-5.01232444e-6f + v * (2.3103e-7f + v * 8.30803231e-8f));
    s = -1.96851091e-3f + v * (-1.69226876e-3f + v * (2.16333472e-4f + v * s));
    float central = magnitude(x) * keep(1.37721527f + v * (0.249768078f + v * s));
    float root = keep(fn_sqrt(w)), u = keep(1.0f / root - 0.3f);
    float t = -0.157139689f + u * (-1.73510599f + u * (7.29121304f + u * 3.81993985f));
    t = -0.186435565f + u * (0.151029065f + u * (0.391650438f + u * (-0.806558371f + u * t)));
    return times_sign(pick(w < 4.0f, central, root * keep(0.950300574f + u * t)), x);
}

// exp(y^2) for that inverse y. Squaring y would magnify its error, but erfc(|y|) is known: `rest`.
FN float inverse_erf_growth(float x, float rest, float factor)
{
    float scaled = keep(factor * scaled_erfc(magnitude(inverse_erf(x, rest))));
    return pick(rest == 0.0f, INF, scaled / rest);
}

FN float fn_erfinv(float x)
{
    return pick(magnitude(x) > 1.0f, QUIET_NAN, inverse_erf(x, keep(1.0f - magnitude(x))));
}

FN float fn_erfinv_slope(float x)
{
    float slope = inverse_erf_growth(x, keep(1.0f - magnitude(x)), 0.886226925f); // sqrt(pi) / 2
    return pick(magnitude(x) > 1.0f, QUIET_NAN, slope);
}

// Twice the lesser of x and 1 - x, or NaN if x is not a probability.
FN float both_tails(float x)
{
    float lesser = pick(x > 0.5f, keep(1.0f - x), x);
    return pick(lesser < 0.0f, QUIET_NAN, 2.0f * magnitude(lesser));
}

FN float fn_ndtri(float x)
{
    return 1.41421356f * keep(inverse_erf(keep(2.0f * keep(x) - 1.0f), both_tails(x)));
}

FN float fn_ndtri_slope(float x)
{
    return inverse_erf_growth(keep(2.0f * keep(x) - 1.0f), both_tails(x),
                              2.50662827f); // sqrt(2 pi)
}
