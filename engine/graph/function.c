#include "engine/graph/function.h"

#include "engine/graph/scalar_functions.h"

#include <assert.h>
#include <ctype.h>
#include <math.h>

const FunctionInfo FUNCTIONS[FUNCTION_COUNT] = {
#define UNARY(name, result, operand, cost, ...) {#name, 1, (#result)[0], (#operand)[0], cost},
#define BINARY(name, result, operand, cost, ...) {#name, 2, (#result)[0], (#operand)[0], cost},
#include "engine/graph/functions.def"
};

static const Function CONVERSIONS[DTYPE_COUNT] = {
    [DT_UINT8] = FN_to_uint8,       [DT_INT8] = FN_to_int8,       [DT_UINT16] = FN_to_uint16,
    [DT_INT16] = FN_to_int16,       [DT_INT32] = FN_to_int32,     [DT_UINT32] = FN_to_uint32,
    [DT_INT64] = FN_to_int64,       [DT_UINT64] = FN_to_uint64,   [DT_FLOAT16] = FN_to_float16,
    [DT_BFLOAT16] = FN_to_bfloat16, [DT_FLOAT32] = FN_to_float32, [DT_FLOAT64] = FN_to_float64,
};

static bool takes_floats(Function function)
{
    return tolower(FUNCTIONS[function].operand) == 'f';
}

Function function_for(Function function, DType operands)
{
    if (!dtype_is_float(operands) && takes_floats(function))
        function++;
    assert(takes_floats(function) == dtype_is_float(operands));
    assert(islower(FUNCTIONS[function].operand) || !dtype_is_64(operands));
    return function;
}

Function function_converting_to(DType dtype)
{
    return CONVERSIONS[dtype];
}

static DType converted_dtype(Function function)
{
    for (int dtype = 0; dtype < DTYPE_COUNT; dtype++)
        if (CONVERSIONS[dtype] == function)
            return dtype;
    return converted_dtype(function - 1); /* it is a row for integers */
}

DType function_result(Function function, DType operands)
{
    switch (FUNCTIONS[function].result) {
    case 'f':
        return dtype_is_float(operands) ? operands
               : dtype_is_64(operands)  ? DT_FLOAT64
                                        : DT_FLOAT32;
    case 'i':
        return dtype_is_integer(operands) ? operands : dtype_is_64(operands) ? DT_INT64 : DT_INT32;
    case 'b':
        return DT_BOOL;
    case 'c':
        return converted_dtype(function);
    default:
        return operands;
    }
}

// clang-format off
static Scalar of_float(float x)     { return (Scalar){.f = x}; }
static Scalar of_int(int x)         { return (Scalar){.i = x}; }
static Scalar of_float64(float64 x) { return (Scalar){.d = x}; }
static Scalar of_int64(int64 x)     { return (Scalar){.l = x}; }
static Scalar of_uint64(uint64 x)   { return (Scalar){.bits = x}; }

#define AS_SCALAR(x) _Generic((x), float: of_float, int: of_int, float64: of_float64, int64: of_int64, uint64: of_uint64)(x)
#define CALL_UNARY(name, member) AS_SCALAR(name(a.member))
#define CALL_BINARY(name, member) AS_SCALAR(name(a.member, b.member))

/* By a row's letter for its operands, the call for the dtype that they are held in. */
#define EVALUATE_F(call, name) call(name, f)
#define EVALUATE_I(call, name) call(name, i)
#define EVALUATE_f(call, name) (held == DT_FLOAT64 ? call(name##_float64, d) : call(name, f))
#define EVALUATE_i(call, name) (held == DT_INT64 ? call(name##_int64, l) : held == DT_UINT64 ? call(name##_uint64, bits) : call(name, i))

#define UNARY(name, result, operand, ...) \
    static Scalar evaluate_##name(DType held, Scalar a, Scalar b) { (void)held, (void)b; return EVALUATE_##operand(CALL_UNARY, fn_##name); }
#define BINARY(name, result, operand, ...) \
    static Scalar evaluate_##name(DType held, Scalar a, Scalar b) { (void)held; return EVALUATE_##operand(CALL_BINARY, fn_##name); }
#include "engine/graph/functions.def"
// clang-format on

Scalar function_evaluate(Function function, DType operands, Scalar a, Scalar b)
{
    static Scalar (*const evaluators[FUNCTION_COUNT])(DType, Scalar, Scalar) = {
#define UNARY(name, ...) evaluate_##name,
#define BINARY UNARY
#include "engine/graph/functions.def"
    };
    return evaluators[function](DTYPES[operands].held_as, a, b);
}

Scalar function_identity(Function function, DType dtype)
{
    switch (function_for(function, dtype)) {
    case FN_multiply:
    case FN_multiply_int:
        return scalar_of(dtype, 1);
    case FN_maximum:
        return scalar_of(dtype, -INFINITY);
    case FN_minimum:
        return scalar_of(dtype, INFINITY);
    case FN_maximum_int:
        return scalar_of(dtype, DTYPES[dtype].least);
    case FN_minimum_int:
        return scalar_of(dtype, DTYPES[dtype].greatest);
    default:
        return (Scalar){0};
    }
}
