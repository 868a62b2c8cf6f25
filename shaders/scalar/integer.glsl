// Exact int32 arithmetic that wraps. It goes through unsigned numbers, because C leaves overflow
// undefined and GLSL leaves the remainder of a negative number undefined.

FN int fn_add_int(int a, int b)
{
    return to_int(to_uint(a) + to_uint(b));
}

FN int fn_subtract_int(int a, int b)
{
    return to_int(to_uint(a) - to_uint(b));
}

FN int fn_multiply_int(int a, int b)
{
    return to_int(to_uint(a) * to_uint(b));
}

FN int fn_negate_int(int x)
{
    return fn_subtract_int(0, x);
}

FN int fn_abs_int(int x)
{
    return pick_int(x < 0, fn_negate_int(x), x);
}

FN int fn_sign_int(int x)
{
    return clamp_int(x, -1, 1);
}

FN int fn_maximum_int(int a, int b)
{
    return pick_int(a >= b, a, b);
}

FN int fn_minimum_int(int a, int b)
{
    return pick_int(a <= b, a, b);
}

// Dividing by zero gives 0.
FN int fn_floor_divide_int(int a, int b)
{
    uint top = to_uint(fn_abs_int(a)), bottom = pick_uint(b == 0, 1u, to_uint(fn_abs_int(b)));
    uint q = top / bottom;
    uint floored = pick_uint((a ^ b) < 0, 0u - q - pick_uint(q * bottom != top, 1u, 0u), q);
    return pick_int(b == 0, 0, to_int(floored));
}

FN int fn_modulo_int(int a, int b)
{
    return pick_int(b == 0, 0, fn_subtract_int(a, fn_multiply_int(fn_floor_divide_int(a, b), b)));
}

// A negative power is truncated like a quotient: it is 0 unless the base is 1 or -1.
FN int fn_power_int(int a, int b)
{
    uint result = 1u, square = to_uint(a);
    for (int bit = 0; bit < 31; bit++) {
        result *= pick_uint(((b >> bit) & 1) != 0, square, 1u);
        square *= square;
    }
    return pick_int(both(b < 0, fn_abs_int(a) != 1), 0, to_int(result));
}

FN int fn_less_int(int a, int b)
{
    return truth(a < b);
}

FN int fn_less_equal_int(int a, int b)
{
    return truth(a <= b);
}

FN int fn_equal_int(int a, int b)
{
    return truth(a == b);
}

FN int fn_bitwise_and(int a, int b)
{
    return a & b;
}

FN int fn_bitwise_or(int a, int b)
{
    return a | b;
}

FN int fn_bitwise_xor(int a, int b)
{
    return a ^ b;
}

FN int fn_to_int32_int(int x)
{
    return x;
}

FN float fn_to_float32_int(int x)
{
    return to_float(x);
}

FN int fn_copy_int(int x)
{
    return x;
}

// A bijection in which each bit of x flips about half of the result's.
FN uint avalanche(uint x)
{
    x = (x ^ (x >> 16)) * 0x7feb352du;
    x = (x ^ (x >> 15)) * 0x846ca68bu;
    return x ^ (x >> 16);
}

// Random bits for a counter under a key.
FN int fn_scramble(int counter, int key)
{
    uint spread = avalanche(to_uint(key) + 0x9e3779b9u);
    return to_int(
        avalanche(avalanche(to_uint(counter) + spread) ^ avalanche(spread + 0x9e3779b9u)));
}
