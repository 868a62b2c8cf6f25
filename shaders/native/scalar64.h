/* The rows of engine/graph/functions.def for operands of 64 bits, which only C has. Each is named
 * for its row and its operands' dtype, and has the special values of its twin in shaders/scalar.
 * Like dialect.h, which comes before it, this includes nothing. A kernel's calls of libm are bound
 * to the server's own when it is loaded. */

typedef long long int64;
typedef unsigned long long uint64;
typedef double float64;

#define keep_float64(x) (x)
#define keep_int64(x) (x)
#define keep_uint64(x) (x)

FN uint64 bits64(uint low, uint high)
{
    return (uint64)high << 32 | low;
}

typedef union {
    float64 value;
    uint64 bits;
} DoubleBits;

FN float64 from_bits64(uint64 u)
{
    return (DoubleBits){.bits = u}.value;
}

/* The mask is made in 32 bits and widened. Otherwise GCC 12 takes the condition of a Select for a
 * bit, and does not vectorise the loop. */
FN uint64 pick_uint64(flag condition, uint64 a, uint64 b)
{
    uint64 mask = (uint64)(int64)(int)(0U - (uint)condition);
    return (a & mask) | (b & ~mask);
}

FN int64 pick_int64(flag condition, int64 a, int64 b)
{
    return (int64)pick_uint64(condition, (uint64)a, (uint64)b);
}

FN float64 pick_float64(flag condition, float64 a, float64 b)
{
    return from_bits64(
        pick_uint64(condition, (DoubleBits){.value = a}.bits, (DoubleBits){.value = b}.bits));
}

// clang-format off
#define OF_ONE(type, result, name, formula) \
    FN result fn_##name##_##type(type a) { return (result)(formula); }
#define OF_TWO(type, result, name, formula) \
    FN result fn_##name##_##type(type a, type b) { return (result)(formula); }

/* Integers. Arithmetic goes through unsigned numbers, so that it wraps. */

FN uint64 wrapping_power(uint64 base, uint64 exponent)
{
    uint64 result = 1;
    for (; exponent; exponent >>= 1, base *= base)
        result *= exponent & 1 ? base : 1;
    return result;
}

#define INTEGER_ROWS(type) \
    OF_TWO(type, type,    add_int,        (uint64)a + (uint64)b) \
    OF_TWO(type, type,    subtract_int,   (uint64)a - (uint64)b) \
    OF_TWO(type, type,    multiply_int,   (uint64)a * (uint64)b) \
    OF_TWO(type, type,    maximum_int,    a >= b ? a : b) \
    OF_TWO(type, type,    minimum_int,    a <= b ? a : b) \
    OF_TWO(type, type,    bitwise_and,    a & b) \
    OF_TWO(type, type,    bitwise_or,     a | b) \
    OF_TWO(type, type,    bitwise_xor,    a ^ b) \
    OF_TWO(type, int,     less_int,       a < b) \
    OF_TWO(type, int,     less_equal_int, a <= b) \
    OF_TWO(type, int,     equal_int,      a == b) \
    OF_ONE(type, type,    copy_int,       a) \
    OF_ONE(type, type,    negate_int,     0 - (uint64)a) \
    OF_ONE(type, type,    abs_int,        a > 0 ? (uint64)a : 0 - (uint64)a) \
    OF_ONE(type, type,    sign_int,       a > 0 ? 1 : a ? -1 : 0) \
    OF_ONE(type, float64, power_of_two,   from_bits64((uint64)(clamp_exponent((int64)a) + 1023) << 52)) \
    OF_ONE(type, float,   to_float32_int, a) \
    OF_ONE(type, float64, to_float64_int, a) \
    OF_ONE(type, int,     to_int32_int,   (uint)a) \
    OF_ONE(type, int64,   to_int64_int,   a) \
    OF_ONE(type, uint64,  to_uint64_int,  a) \
    OF_ONE(type, int64,   to_uint32,      (uint)a)

/* So that a power of two and its reciprocal are both normal. */
FN int64 clamp_exponent(int64 k)
{
    return k < -1022 ? -1022 : k > 1022 ? 1022 : k;
}

INTEGER_ROWS(int64)
INTEGER_ROWS(uint64)

OF_TWO(int64,  int64,  floor_divide_int, b == 0 ? 0 : b == -1 ? fn_negate_int_int64(a) : a / b - (a % b != 0 && (a ^ b) < 0))
OF_TWO(uint64, uint64, floor_divide_int, b == 0 ? 0 : a / b)
OF_TWO(int64,  int64,  modulo_int,       b == 0 ? 0 : (uint64)a - (uint64)fn_floor_divide_int_int64(a, b) * (uint64)b)
OF_TWO(uint64, uint64, modulo_int,       b == 0 ? 0 : a % b)
OF_TWO(int64,  int64,  power_int,        b < 0 && a != 1 && a != -1 ? 0 : wrapping_power((uint64)a, (uint64)b))
OF_TWO(uint64, uint64, power_int,        wrapping_power(a, b))

/* Floats. */

#define FLOAT_ONE(name, formula) OF_ONE(float64, float64, name, formula)
#define FLOAT_TWO(name, formula) OF_TWO(float64, float64, name, formula)
#define LIBM(name) FLOAT_ONE(name, __builtin_##name(a))

LIBM(floor) LIBM(ceil) LIBM(sqrt) LIBM(expm1) LIBM(log) LIBM(log1p)
LIBM(sinh) LIBM(cosh) LIBM(tanh) LIBM(asinh) LIBM(acosh) LIBM(atanh)
LIBM(sin) LIBM(cos) LIBM(tan) LIBM(asin) LIBM(acos) LIBM(atan)

/* A call of libm would keep a kernel from vectorising. With a = k ln 2 + r, this is 2^k times the
 * series of exp(r), to within 1 ULP. 2^k comes as two factors, so that neither leaves the range. */
FN float64 fn_exp_float64(float64 a)
{
    const float64 rounder = 0x1.8p52; /* a sum with it has a whole number in its low bits */
    float64 x = a > 710 ? 710 : a < -746 ? -746 : a;
    float64 rounded = x * 0x1.71547652b82fep0 + rounder, k = rounded - rounder;
    float64 high = x - k * 0x1.62e42feep-1, low = k * 0x1.a39ef35793c76p-33;
    float64 r = high - low, s = r * r;
    float64 even = 1. / 2 + s * (1. / 24 + s * (1. / 720 + s * (1. / 40320 + s * (1. / 3628800 + s * (1. / 479001600)))));
    float64 odd = 1. / 6 + s * (1. / 120 + s * (1. / 5040 + s * (1. / 362880 + s * (1. / 39916800 + s * (1. / 6227020800)))));
    float64 series = 1 + (high + (s * (even + r * odd) - low));
    uint64 biased = (DoubleBits){.value = rounded}.bits - (DoubleBits){.value = rounder}.bits + 2046;
    return series * from_bits64(biased / 2 << 52) * from_bits64((biased - biased / 2) << 52);
}

FN float64 floored_quotient(float64 a, float64 b)
{
    float64 q = a / b;
    flag underflows = q == 0 && __builtin_signbit(q) && a != 0 && __builtin_isfinite(b);
    return underflows ? -1 : __builtin_floor(q);
}

FN float64 floored_rest(float64 a, float64 b)
{
    float64 rest = __builtin_fmod(a, b);
    return __builtin_copysign(rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest, b);
}

/* Going by a^b avoids rounding b - 1. */
FN float64 slope_of_power(float64 a, float64 b)
{
    float64 y = __builtin_pow(a, b);
    if (b == 0 || !__builtin_isnormal(y) || !__builtin_isfinite(b))
        return b == 0 ? 0 : y != y ? y : b * __builtin_pow(a, b - 1);
    return __builtin_fabs(b) < 1 ? b * y / a : y / a * b;
}

/* The slope of the sigmoid at either of t and -t. */
FN float64 logistic_slope(float64 t)
{
    float64 e = __builtin_exp(-__builtin_fabs(t));
    return e / ((1 + e) * (1 + e));
}

FN int64 ordered_bits(float64 a)
{
    int64 size = (int64)((DoubleBits){.value = a}.bits & ~0ULL >> 1);
    return a != a ? __LONG_LONG_MAX__ : a < 0 ? -size : size;
}

FLOAT_TWO(add,              a + b)
FLOAT_TWO(subtract,         a - b)
FLOAT_TWO(multiply,         a * b)
FLOAT_TWO(divide,           a / b)
FLOAT_TWO(floor_divide,     floored_quotient(a, b))
FLOAT_TWO(modulo,           floored_rest(a, b))
FLOAT_TWO(maximum,          pick_float64(either(a >= b, a != a), a, b))
FLOAT_TWO(minimum,          pick_float64(either(a <= b, a != a), a, b))
FLOAT_TWO(gate,             pick_float64(b == 0, 0, a))
FLOAT_TWO(hypot,            __builtin_hypot(a, b))
FLOAT_TWO(power,            __builtin_pow(a, b))
FLOAT_TWO(power_slope,      slope_of_power(a, b))
FLOAT_TWO(atan2,            __builtin_atan2(a, b))
FLOAT_ONE(copy,             a)
FLOAT_ONE(negate,           -a)
FLOAT_ONE(abs,              __builtin_fabs(a))
FLOAT_ONE(sign,             (a > 0) - (a < 0))
FLOAT_ONE(round,            __builtin_rint(a))
FLOAT_ONE(rsqrt,            1 / __builtin_sqrt(a))
FLOAT_ONE(one_minus_square, (1 - a) * (1 + a))
FLOAT_ONE(relu,             pick_float64(a <= 0, 0, a))
FLOAT_ONE(relu6,            pick_float64(a > 6, 6, fn_relu_float64(a)))
FLOAT_ONE(sigmoid,          (a < 0 ? __builtin_exp(a) : 1) / (1 + __builtin_exp(-__builtin_fabs(a))))
FLOAT_ONE(sigmoid_slope,    logistic_slope(a))
FLOAT_ONE(softplus,         fn_relu_float64(a) + __builtin_log1p(__builtin_exp(-__builtin_fabs(a))))
FLOAT_ONE(tanh_slope,       4 * logistic_slope(2 * a))
FLOAT_ONE(asinh_slope,      1 / __builtin_hypot(1, a))
FLOAT_ONE(sine_of_slope,    __builtin_isinf(a) ? __builtin_copysign(1, a) : a / __builtin_hypot(1, a))
FLOAT_ONE(atan_slope,       1 / (1 + a * a))
FLOAT_ONE(to_float64,       a)

OF_TWO(float64, int,    less,       a < b)
OF_TWO(float64, int,    less_equal, a <= b)
OF_TWO(float64, int,    equal,      a == b)
OF_ONE(float64, int,    is_nan,     a != a)
OF_ONE(float64, int,    is_inf,     __builtin_fabs(a) == __builtin_inf())
OF_ONE(float64, int,    is_finite,  __builtin_fabs(a) < __builtin_inf())
OF_ONE(float64, int64,  sort_key,   ordered_bits(a))
OF_ONE(float64, int64,  exponent,   clamp_exponent((int64)((DoubleBits){.value = a}.bits >> 52 & 2047) - 1023))
OF_ONE(float64, float,  to_float32, a)

/* To an integer a float is truncated and saturates, and NaN gives 0. */
OF_ONE(float64, int,    to_int32,  a != a ? 0 : a <= -0x1p31 ? -__INT_MAX__ - 1 : a >= 0x1p31 ? __INT_MAX__ : (int)a)
OF_ONE(float64, int64,  to_int64,  a != a ? 0 : a <= -0x1p63 ? -__LONG_LONG_MAX__ - 1 : a >= 0x1p63 ? __LONG_LONG_MAX__ : (int64)a)
OF_ONE(float64, uint64, to_uint64, a > 0 ? (a >= 0x1p64 ? ~0ULL : (uint64)a) : 0)

/* From 32 bits to 64. */
#define fn_to_float64(a) ((float64)(a))
#define fn_to_float64_int(a) ((float64)(a))
#define fn_to_int64(a) fn_to_int64_float64(a)
#define fn_to_int64_int(a) ((int64)(a))
#define fn_to_uint64(a) fn_to_uint64_float64(a)
#define fn_to_uint64_int(a) ((uint64)(int64)(a))
#define fn_to_uint32(a) ((int64)(uint)(a))
// clang-format on
