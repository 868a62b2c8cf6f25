// The scalar functions are written once, without branches, in the subset common to GLSL and C.
// Blank lines separate definitions and do not occur inside one: a shader receives only the
// definitions that it names. Functions called fn_* are the rows of engine/graph/functions.def.
//
// This file takes floats apart. Tests of special values use the bits, which no driver simplifies.

#define SIGN_BIT 0x80000000u

#define INF from_bits(0x7f800000u)

#define QUIET_NAN from_bits(0x7fc00000u)

#define SMALLEST_NORMAL 1.17549435e-38f

FN float magnitude(float x)
{
    return from_bits(bits(x) & 0x7fffffffu);
}

FN flag sign_is_set(float x)
{
    return bits(x) >= SIGN_BIT;
}

// y, negated if x is negative.
FN float times_sign(float y, float x)
{
    return from_bits(bits(y) ^ (bits(x) & SIGN_BIT));
}

FN flag is_nan(float x)
{
    return (bits(x) & 0x7fffffffu) > 0x7f800000u;
}

FN flag is_inf(float x)
{
    return (bits(x) & 0x7fffffffu) == 0x7f800000u;
}

FN flag is_finite(float x)
{
    return (bits(x) & 0x7fffffffu) < 0x7f800000u;
}

// Finite, and neither zero nor subnormal.
FN flag is_normal(float x)
{
    return (bits(x) & 0x7fffffffu) - 0x00800000u < 0x7f000000u;
}

FN int exponent_of(float x)
{
    return to_int((bits(x) >> 23) & 255u) - 127;
}

// |x| scaled into [1, 2).
FN float significand_of(float x)
{
    return from_bits((bits(x) & 0x007fffffu) | 0x3f800000u);
}

// The same as an integer of 24 bits.
FN uint digits_of(float x)
{
    return (bits(x) & 0x007fffffu) | 0x00800000u;
}

// The leading 12 bits of x. The product of two such numbers is exact.
FN float head_of(float x)
{
    return from_bits(bits(x) & 0xfffff000u);
}

FN int clamp_int(int i, int low, int high)
{
    return pick_int(i < low, low, pick_int(i > high, high, i));
}

// 2^k for k from -126 to 127.
FN float power_of_two(int k)
{
    return from_bits(to_uint(k + 127) << 23);
}

// x * 2^k for k from -252 to 254.
FN float scale_by(float x, int k)
{
    int first = k >> 1;
    return keep(x * power_of_two(first)) * power_of_two(k - first);
}

// a * b - c without the rounding of the product, where the two nearly cancel.
FN float product_minus(float a, float b, float c)
{
    float a0 = head_of(a), a1 = keep(a - a0);
    float b0 = head_of(b), b1 = keep(b - b0);
    return keep(keep(keep(a0 * b0 - c) + a0 * b1) + a1 * b0) + a1 * b1;
}
