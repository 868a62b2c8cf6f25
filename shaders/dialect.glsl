// What the scalar functions and the generated code need from GLSL. native/dialect.h gives
// the same names in C.

precision highp float;
precision highp int;

// p[0].x is always zero. The rest are a kernel's sizes, offsets and constants, which stay out of
// its text so that one program serves many graphs.
uniform ivec4 p[PARAMETER_VECTORS];

#define FN
#define OPERANDS
#define flag bool
#define both(a, b) ((a) && (b))
#define either(a, b) ((a) || (b))
#define pick(condition, a, b) mix(b, a, condition)
#define pick_int(condition, a, b) mix(b, a, condition)
#define pick_uint(condition, a, b) mix(b, a, condition)
#define capped(x, limit) mix(x, limit, (x) > keep(limit))
#define floored(x, limit) mix(x, limit, (x) < keep(limit))
#define bits(x) floatBitsToUint(x)
#define from_bits(u) uintBitsToFloat(u)
#define to_float(i) float(i)
#define to_int(x) int(x)
#define to_uint(i) uint(i)
#define builtin_sqrt(x) sqrt(x)

// Drivers simplify as if NaN and rounding did not exist: Mesa turns (1 + x) - 1 into x. They
// cannot see through a zero that arrives at run time.
#define keep(v) intBitsToFloat(floatBitsToInt(v) ^ p[0].x)
#define keep_int(i) ((i) ^ p[0].x)

struct FloatPair {
    float high, low;
};

uint multiply_high(uint a, uint b)
{
    uint high, low;
    umulExtended(a, b, high, low);
    return high;
}

// Work groups form a grid only because one axis may be too short for them.
int group_index()
{
    return int(gl_WorkGroupID.y * gl_NumWorkGroups.x + gl_WorkGroupID.x);
}

// A group owns `steps` consecutive runs of GROUP_SIZE items; neighbours take neighbouring items.
int first_item(int steps)
{
    return group_index() * steps * GROUP_SIZE + int(gl_LocalInvocationIndex);
}
