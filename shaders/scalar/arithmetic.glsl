// Float arithmetic, rounding and comparison, with the special values of C99.

FN float fn_add(float a, float b)
{
    return a + b;
}

FN float fn_subtract(float a, float b)
{
    return a - keep(b);
}

FN float fn_multiply(float a, float b)
{
    return a * b;
}

// Hardware multiplies by an estimate of 1 / b, which misses exact quotients and fails for huge b.
// There, one correction on the significands restores both, and the exact rest then settles the
// rounding, on which the floor of a quotient can depend.
FN float fn_divide(float a, float b)
{
#if EXACT_DIVISION
    return a / keep(b);
#else
    float top = significand_of(a), bottom = significand_of(b);
    float inverse = keep(1.0f / bottom);
    float q = keep(top * inverse);
    q = keep(q - product_minus(q, bottom, top) * inverse);
    float excess = product_minus(q, bottom, top);
    flag misrounded = magnitude(excess) > bottom * power_of_two(pick_int(top < bottom, -25, -24));
    q = pick(misrounded, from_bits(pick_uint(excess > 0.0f, bits(q) - 1u, bits(q) + 1u)), q);
    q = scale_by(q, clamp_int(exponent_of(a) - exponent_of(b), -200, 200));
    flag ordinary = both(is_normal(a), is_normal(b));
    float special = a / keep(pick(is_normal(b), times_sign(bottom, b), b));
    special = pick(both(is_normal(b), is_finite(a)), times_sign(times_sign(0.0f, a), b), special);
    return pick(ordinary, times_sign(times_sign(q, a), b), special);
#endif
}

FN float fn_sqrt(float x)
{
    float root = builtin_sqrt(x);
#if !EXACT_DIVISION
    float m = significand_of(x) * pick((exponent_of(x) & 1) != 0, 2.0f, 1.0f);
    float r = keep(builtin_sqrt(m));
    r = keep(r - product_minus(r, r, m) * (0.5f / r));
    root = pick(is_normal(x), r * power_of_two(exponent_of(x) >> 1), root);
#endif
    return pick(x < 0.0f, QUIET_NAN, root);
}

FN float fn_rsqrt(float x)
{
    return 1.0f / keep(fn_sqrt(x));
}

FN float fn_negate(float x)
{
    return from_bits(bits(x) ^ SIGN_BIT);
}

FN float fn_abs(float x)
{
    return magnitude(x);
}

FN float fn_sign(float x)
{
    return pick(either(x == 0.0f, is_nan(x)), 0.0f, times_sign(1.0f, x));
}

FN float fn_maximum(float a, float b)
{
    return pick(is_nan(b), b, floored(a, b));
}

FN float fn_minimum(float a, float b)
{
    return pick(is_nan(b), b, capped(a, b));
}

FN float fn_relu(float x)
{
    return pick(x <= keep(0.0f), 0.0f, x);
}

FN float fn_relu6(float x)
{
    return capped(fn_relu(x), 6.0f);
}

// From 2^23 on, every float is whole.
FN flag may_have_fraction(float x)
{
    return (bits(x) & 0x7fffffffu) < 0x4b000000u;
}

FN float fn_floor(float x)
{
    float whole = to_float(to_int(pick(may_have_fraction(x), x, 0.0f)));
    whole = pick(whole > x, whole - 1.0f, whole);
    return pick(may_have_fraction(x), times_sign(magnitude(whole), x), x);
}

FN float fn_ceil(float x)
{
    return fn_negate(fn_floor(fn_negate(x)));
}

// Halves go to the even neighbour.
FN float fn_round(float x)
{
#if EXACT_DIVISION
    // Such a device also rounds its sums to the nearest even, and from 2^23 on those are whole.
    float rounded = keep(keep(magnitude(x) + 8388608.0f) - 8388608.0f);
    return pick(may_have_fraction(x), times_sign(rounded, x), x);
#else
    float a = pick(may_have_fraction(x), magnitude(x), 0.0f);
    int whole = to_int(a);
    float fraction = a - keep(to_float(whole));
    // The last bit stays an integer, since GCC 12 cannot vectorise it as a condition.
    int up = pick_int(fraction == 0.5f, whole & 1, pick_int(fraction > 0.5f, 1, 0));
    return pick(may_have_fraction(x), times_sign(to_float(whole + up), x), x);
#endif
}

// A negative quotient that underflows, or is flushed, still lies below zero.
FN float fn_floor_divide(float a, float b)
{
    float q = keep(fn_divide(a, b));
    flag underflows = both(bits(q) == SIGN_BIT, both(is_normal(a), is_finite(b)));
    return pick(underflows, -1.0f, fn_floor(q));
}

// a * b mod m, for numbers below 2^24 and m of at least 2^23. Floats estimate the quotient, and
// wrapping integers give the exact rest.
FN uint multiply_modulo(uint a, uint b, uint m)
{
    float inverse = 1.0f / to_float(to_int(m));
    int estimate = to_int(to_float(to_int(a)) * to_float(to_int(b)) * inverse);
    int rest = to_int(a * b - to_uint(estimate) * m + 32u * m);
    rest = rest - to_int(to_float(rest) * inverse - 0.5f) * to_int(m);
    return to_uint(pick_int(rest >= to_int(m), rest - to_int(m), rest));
}

// Exact for every quotient, and without a loop: with a = A * 2^shift and b = B in the units of
// b's last digit, the rest is A * (2^shift mod B) mod B. The result takes the sign of b.
FN float fn_modulo(float a, float b)
{
    uint m = digits_of(b);
    uint shift = to_uint(exponent_of(a) - exponent_of(b)) & 255u;
    uint power = 1u << (shift >> 4);
    power = multiply_modulo(power << ((shift >> 3) & 1u), power, m);
    power = multiply_modulo(power << ((shift >> 2) & 1u), power, m);
    power = multiply_modulo(power << ((shift >> 1) & 1u), power, m);
    power = multiply_modulo(power << (shift & 1u), power, m);
    uint digits = multiply_modulo(digits_of(a), power, m);
    flag opposed = sign_is_set(a) != sign_is_set(b);
    digits = pick_uint(both(opposed, digits != 0u), m - digits, digits);
    float rest = scale_by(to_float(to_int(digits)), exponent_of(b) - 23);
    float near = pick(a == 0.0f, 0.0f, pick(opposed, a + b, a));
    rest = times_sign(magnitude(pick(magnitude(a) < magnitude(b), near, rest)), b);
    return pick(both(is_finite(a), either(is_normal(b), is_inf(b))), rest, QUIET_NAN);
}

// sqrt(a^2 + b^2) without overflow or underflow on the way.
FN float fn_hypot(float a, float b)
{
    float larger = fn_maximum(magnitude(a), magnitude(b));
    int k = clamp_int(exponent_of(larger), -126, 126);
    float x = keep(a * power_of_two(-k)), y = keep(b * power_of_two(-k));
    return pick(either(is_inf(a), is_inf(b)), INF, fn_sqrt(x * x + y * y) * power_of_two(k));
}

// 1 - x^2, accurate near 1.
FN float fn_one_minus_square(float x)
{
    return keep(1.0f - x) * keep(1.0f + x);
}

FN int truth(flag condition)
{
    return pick_int(condition, 1, 0);
}

FN int fn_less(float a, float b)
{
    return truth(a < keep(b));
}

FN int fn_less_equal(float a, float b)
{
    return truth(a <= keep(b));
}

FN int fn_equal(float a, float b)
{
    return truth(a == keep(b));
}

FN int fn_is_nan(float x)
{
    return truth(is_nan(x));
}

FN int fn_is_inf(float x)
{
    return truth(is_inf(x));
}

FN int fn_is_finite(float x)
{
    return truth(is_finite(x));
}

// Rounds toward zero and saturates. NaN gives 0.
FN int fn_to_int32(float x)
{
    flag fits = (bits(x) & 0x7fffffffu) < 0x4f000000u;
    int beyond = pick_int(is_nan(x), 0, pick_int(sign_is_set(x), -2147483647 - 1, 2147483647));
    return pick_int(fits, to_int(pick(fits, x, 0.0f)), beyond);
}

FN float fn_to_float32(float x)
{
    return x;
}

// The share of a * b that is lost in rounding it. The magnitude keeps compilers from fusing.
FN float fn_product_error(float a, float b)
{
    float x = significand_of(a), y = significand_of(b), rounded = keep(magnitude(x * y));
    return product_minus(x, y, rounded) / rounded;
}

FN float fn_copy(float x)
{
    return x;
}

// x where `open` is not 0.
FN float fn_gate(float x, float open)
{
    return pick(open == 0.0f, 0.0f, x);
}

// An integer that orders as x does, with the zeros equal and NaN above all.
FN int fn_sort_key(float x)
{
    int size = to_int(bits(magnitude(x)));
    return pick_int(is_nan(x), 2147483647, pick_int(sign_is_set(x), -size, size));
}

// These two stop at 126 either way, so that a power and its reciprocal are both normal.
FN int fn_exponent(float x)
{
    return clamp_int(exponent_of(x), -126, 126);
}

FN float fn_power_of_two(int k)
{
    return power_of_two(clamp_int(k, -126, 126));
}
