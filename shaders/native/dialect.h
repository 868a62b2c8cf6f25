/* What the scalar functions in shaders/scalar need from C. shaders/dialect.glsl gives the same
 * names in GLSL. Selection goes by bit masks, which lets the compiler vectorise loops.
 * It includes nothing, because it is also the start of every native kernel. */

#define FN static inline __attribute__((always_inline))
#define EXACT_DIVISION 1
#define flag int
#define uint unsigned
#define both(a, b) ((a) & (b))
#define either(a, b) ((a) | (b))
#define to_float(i) ((float)(i))
#define to_int(x) ((int)(x))
#define to_uint(i) ((unsigned)(i))
#define builtin_sqrt(x) __builtin_sqrtf(x)
#define keep(x) (x)
#define keep_int(i) (i)

typedef union {
    float value;
    uint bits;
} FloatBits;

typedef struct {
    float high, low;
} FloatPair;

#define FloatPair(high, low) ((FloatPair){high, low})

FN uint bits(float x)
{
    return (FloatBits){.value = x}.bits;
}

FN float from_bits(uint u)
{
    return (FloatBits){.bits = u}.value;
}

FN uint pick_uint(flag condition, uint a, uint b)
{
    uint mask = 0U - (uint)condition;
    return (a & mask) | (b & ~mask);
}

FN int pick_int(flag condition, int a, int b)
{
    return (int)pick_uint(condition, (uint)a, (uint)b);
}

FN float pick(flag condition, float a, float b)
{
    return from_bits(pick_uint(condition, bits(a), bits(b)));
}

/* A minimum and a maximum that keep a NaN in x. Selecting by masks would take twice the
 * instructions. */
FN float capped(float x, float limit)
{
    return limit < x ? limit : x;
}

FN float floored(float x, float limit)
{
    return limit > x ? limit : x;
}

FN uint multiply_high(uint a, uint b)
{
    return (uint)((unsigned long long)a * b >> 32);
}
