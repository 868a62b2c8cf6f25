// Circular functions over the whole range of floats. GLSL promises no precision for its own.

#define HALF_PI 1.57079637f

// What HALF_PI lacks.
#define HALF_PI_TAIL (-4.37113883e-8f)

// Word i of the bits of 2 / pi, where word 0 holds the zeros before the point.
FN uint two_over_pi_word(uint i)
{
    uint low = pick_uint(i < 2u, pick_uint(i == 0u, 0u, 0xa2f9836eu),
                         pick_uint(i == 2u, 0x4e441529u, 0xfc2757d1u));
    uint high = pick_uint(i < 6u, pick_uint(i == 4u, 0xf534ddc0u, 0xdb629599u),
                          pick_uint(i == 6u, 0x3c439041u, 0xfe5163abu));
    return pick_uint(i < 4u, low, high);
}

// 32 bits of 2 / pi, from `shift` bits into the word `upper`.
FN uint window_of(uint upper, uint lower, uint shift)
{
    return (upper << shift) | ((lower >> 1) >> (31u - shift));
}

// A fraction of a quarter turn, with a sign and 63 more bits, in radians.
FN float radians_of(uint high, uint low)
{
    uint flip = pick_uint(high >= SIGN_BIT, 0xffffffffu, 0u);
    float part =
        to_float(to_int(high ^ flip)) + to_float(to_int((low ^ flip) >> 1)) * 4.65661287e-10f;
    return times_sign(keep(part) * 3.65729520e-10f, from_bits(high)); // pi / 2^33
}

// sin(quadrant * pi / 2 + r), by the Taylor series.
FN float sine_at(uint quadrant, float r)
{
    float z = r * r;
    float s = -1.0f / 6.0f + z * (1.0f / 120.0f + z * (-1.0f / 5040.0f + z * (1.0f / 362880.0f)));
    float c = 1.0f / 24.0f + z * (-1.0f / 720.0f + z * (1.0f / 40320.0f - z * (1.0f / 3628800.0f)));
    float y = pick((quadrant & 1u) == 0u, r + r * keep(z * s), 1.0f + z * (z * c - 0.5f));
    return times_sign(y, from_bits(quadrant << 30));
}

// sin(|x| + quarters * pi / 2), by the reduction of Payne and Hanek. Only 96 bits of 2 / pi matter
// for x: earlier ones add whole turns, and later ones add too little. Compilers inline every call
// before they simplify, so each step is written once.
FN float sine_after(float x, uint quarters)
{
    uint first = to_uint(clamp_int(exponent_of(x), -1, 127) + 7);
    uint i = first >> 5, shift = first & 31u, m = digits_of(x);
    uint second = two_over_pi_word(i + 1u), third = two_over_pi_word(i + 2u);
    uint middle = window_of(second, third, shift);
    // |x| in turns, modulo 1, as a fraction of 64 bits.
    uint low = m * middle + multiply_high(m, window_of(third, two_over_pi_word(i + 3u), shift));
    uint high = m * window_of(two_over_pi_word(i), second, shift) + multiply_high(m, middle) +
                pick_uint(low < m * middle, 1u, 0u);
    // |x| = quadrant * pi / 2 + angle modulo a turn, with the angle within pi / 4 of zero.
    flag small = magnitude(x) < 0.75f;
    uint quadrant = pick_uint(small, 0u, (high + 0x20000000u) >> 30);
    float angle = pick(is_finite(x), radians_of((high << 2) | (low >> 30), low << 2), QUIET_NAN);
    return sine_at(quadrant + quarters, keep(pick(small, magnitude(x), angle)));
}

FN float fn_sin(float x)
{
    return times_sign(sine_after(x, 0u), x);
}

FN float fn_cos(float x)
{
    return sine_after(x, 1u);
}

FN float fn_tan(float x)
{
    return fn_sin(x) / fn_cos(x);
}

// atan(t) for t in [0, 1] by a minimax polynomial, or pi / 2 less that if `steep`.
FN float first_quadrant_angle(float t, flag steep)
{
    float z = t * t;
    float s = -7.62765706e-2f + z * (4.40910012e-2f + z * (-1.69024002e-2f + z * 3.0529208e-3f));
    s = -0.333332062f + z * (0.199949414f + z * (-0.14220345f + z * (0.10701932f + z * s)));
    float angle = t + t * keep(z * s);
    return pick(steep, HALF_PI - keep(angle - HALF_PI_TAIL), angle);
}

FN float fn_atan(float x)
{
    float a = magnitude(x);
    return times_sign(first_quadrant_angle(pick(a > 1.0f, 1.0f / a, a), a > 1.0f), x);
}

FN float fn_atan_slope(float x)
{
    return 1.0f / keep(1.0f + x * x);
}

FN float fn_atan2(float y, float x)
{
    flag steep = magnitude(y) > magnitude(x);
    float near = magnitude(pick(steep, x, y)), far = magnitude(pick(steep, y, x));
    float t = pick(is_inf(near), 1.0f, pick(near == 0.0f, 0.0f, fn_divide(near, far)));
    float angle = first_quadrant_angle(t, steep);
    angle = pick(sign_is_set(x), 2.0f * HALF_PI - keep(angle - 2.0f * HALF_PI_TAIL), angle);
    return pick(either(is_nan(x), is_nan(y)), QUIET_NAN, times_sign(angle, y));
}

FN float fn_asin(float x)
{
    return fn_atan2(x, fn_sqrt(fn_one_minus_square(x)));
}

FN float fn_acos(float x)
{
    return fn_atan2(fn_sqrt(fn_one_minus_square(x)), x);
}
