// Wraps an int32, or rounds a float32, to the values of a narrow dtype. Ties go to the even one.

FN int fn_to_uint8(int x)
{
    return x & 255;
}

FN int fn_to_int8(int x)
{
    return ((x & 255) ^ 128) - 128;
}

FN int fn_to_uint16(int x)
{
    return x & 65535;
}

FN int fn_to_int16(int x)
{
    return ((x & 65535) ^ 32768) - 32768;
}

// x, rounded so that its last `dropped` bits are zero.
FN float without_last_bits(float x, uint dropped)
{
    uint odd = (bits(x) >> dropped) & 1u;
    uint rounded = (bits(x) + (1u << (dropped - 1u)) - 1u + odd) >> dropped << dropped;
    return pick(is_nan(x), x, from_bits(rounded));
}

FN float fn_to_bfloat16(float x)
{
    return without_last_bits(x, 16u);
}

// Below 2^-14 the halves are the multiples of 2^-24, which is the spacing of floats above 0.5.
FN float fn_to_float16(float x)
{
    float a = magnitude(x), normal = without_last_bits(a, 13u);
    float y = pick(a < 6.103515625e-5f, keep(a + 0.5f) - 0.5f, normal);
    return pick(is_nan(x), x, times_sign(pick(normal > 65504.0f, INF, y), x));
}
