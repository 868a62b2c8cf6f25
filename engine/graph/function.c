#include "engine/graph/function.h"

#include "shaders/native/dialect.h"

#include <assert.h>

// clang-format off
#include "shaders/scalar/bits.glsl"
#include "shaders/scalar/arithmetic.glsl"
#include "shaders/scalar/integer.glsl"
#include "shaders/scalar/exponential.glsl"
#include "shaders/scalar/trigonometry.glsl"
// clang-format on

const FunctionInfo FUNCTIONS[FUNCTION_COUNT] = {
#define UNARY(name, result, operand, cost, ...) {#name, 1, (#result)[0], (#operand)[0], cost},
#define BINARY(name, result, operand, cost, ...) {#name, 2, (#result)[0], (#operand)[0], cost},
#include "engine/graph/functions.def"
};

Function function_for(Function function, DType operands)
{
    if (operands != DT_FLOAT32 && FUNCTIONS[function].operand == 'f')
        function++;
    assert((FUNCTIONS[function].operand == 'f') == (operands == DT_FLOAT32));
    return function;
}

DType function_result(Function function, DType operands)
{
    char result = FUNCTIONS[function].result;
    return result == 'f'   ? DT_FLOAT32
           : result == 'i' ? DT_INT32
           : result == 'b' ? DT_BOOL
                           : operands;
}

#define MEMBER_f f
#define MEMBER_i i
#define MEMBER_b i
#define MEMBER_s i

Word function_evaluate(Function function, Word a, Word b)
{
    switch (function) {
#define UNARY(name, result, operand, ...)                                                          \
    case FN_##name:                                                                                \
        return (Word){.MEMBER_##result = fn_##name(a.operand)};
#define BINARY(name, result, operand, ...)                                                         \
    case FN_##name:                                                                                \
        return (Word){.MEMBER_##result = fn_##name(a.operand, b.operand)};
#include "engine/graph/functions.def"
    default:
        return (Word){0};
    }
}

Word function_identity(Function function, DType dtype)
{
    switch (function) {
    case FN_multiply:
        return (Word){.f = 1};
    case FN_multiply_int:
        return (Word){.i = 1};
    case FN_maximum:
        return (Word){.f = -INF};
    case FN_minimum:
        return (Word){.f = INF};
    case FN_maximum_int:
        return (Word){.i = dtype == DT_BOOL ? 0 : INT32_MIN};
    case FN_minimum_int:
        return (Word){.i = dtype == DT_BOOL ? 1 : INT32_MAX};
    default:
        return (Word){0};
    }
}
