#include "engine/base/dtype.h"

#include "shaders/native/dialect.h"

#include <math.h>

// clang-format off
#include "shaders/scalar/bits.glsl"
#include "shaders/scalar/narrow.glsl"

const DTypeInfo DTYPES[DTYPE_COUNT] = {
    [DT_BOOL]      = {"bool",      "BOOL",    "DT_BOOL",      KIND_BOOL,    1, DT_BOOL,    0,         1},
    [DT_UINT8]     = {"uint8",     "UINT8",   "DT_UINT8",     KIND_INTEGER, 1, DT_INT32,   0,         UINT8_MAX},
    [DT_INT8]      = {"int8",      "INT8",    "DT_INT8",      KIND_INTEGER, 1, DT_INT32,   INT8_MIN,  INT8_MAX},
    [DT_UINT16]    = {"uint16",    "UINT16",  "DT_UINT16",    KIND_INTEGER, 2, DT_INT32,   0,         UINT16_MAX},
    [DT_INT16]     = {"int16",     "INT16",   "DT_INT16",     KIND_INTEGER, 2, DT_INT32,   INT16_MIN, INT16_MAX},
    [DT_INT32]     = {"int32",     "INT32",   "DT_INT32",     KIND_INTEGER, 4, DT_INT32,   INT32_MIN, INT32_MAX},
    [DT_UINT32]    = {"uint32",    "UINT32",  "DT_UINT32",    KIND_INTEGER, 4, DT_INT64,   0,         UINT32_MAX},
    [DT_INT64]     = {"int64",     "INT64",   "DT_INT64",     KIND_INTEGER, 8, DT_INT64,   INT64_MIN, INT64_MAX},
    [DT_UINT64]    = {"uint64",    "UINT64",  "DT_UINT64",    KIND_INTEGER, 8, DT_UINT64,  0,         UINT64_MAX},
    [DT_FLOAT16]   = {"float16",   "FP16",    "DT_HALF",      KIND_FLOAT,   2, DT_FLOAT32, .overflow = 0x1.ffep15},
    [DT_BFLOAT16]  = {"bfloat16",  "BF16",    "DT_BFLOAT16",  KIND_FLOAT,   2, DT_FLOAT32, .overflow = 0x1.ffp127},
    [DT_FLOAT32]   = {"float32",   "FP32",    "DT_FLOAT",     KIND_FLOAT,   4, DT_FLOAT32, .overflow = 0x1.ffffffp127},
    [DT_FLOAT64]   = {"float64",   "FP64",    "DT_DOUBLE",    KIND_FLOAT,   8, DT_FLOAT64, .overflow = INFINITY},
    [DT_COMPLEX64] = {"complex64", "INVALID", "DT_COMPLEX64", KIND_COMPLEX, 8, DT_COMPLEX64, .overflow = 0x1.ffffffp127},
};
// clang-format on

const char *dtype_name(DType dtype)
{
    return DTYPES[dtype].name;
}

DType dtype_named(Scope *scope, const char *name)
{
    for (int dtype = 0; dtype < DTYPE_COUNT; dtype++)
        if (!strcmp(name, DTYPES[dtype].name))
            return dtype;
    scope_fail(scope, ERR_DTYPE_MISMATCH,
               "the dtype \"%.40s\" is not one of float32, float64, float16, bfloat16, int8 to "
               "int64, uint8 to uint64, bool and complex64",
               name);
}

static bool covers(DType wider, DType dtype)
{
    const DTypeInfo *a = &DTYPES[wider], *b = &DTYPES[dtype];
    if (wider == dtype || dtype == DT_BOOL)
        return true;
    if (a->kind == KIND_INTEGER && b->kind == KIND_INTEGER)
        return a->least <= b->least && a->greatest >= b->greatest;
    return wider >= DT_FLOAT32 && wider > dtype && dtype != DT_FLOAT64;
}

DType dtype_promote(Scope *scope, DType a, DType b)
{
    DTypeKind kind = MAX(DTYPES[a].kind, DTYPES[b].kind);
    for (int dtype = (int)MAX(a, b); dtype < DTYPE_COUNT && DTYPES[dtype].kind == kind; dtype++)
        if (covers(dtype, a) && covers(dtype, b))
            return dtype;
    scope_fail(scope, ERR_DTYPE_MISMATCH, "no dtype holds both %s and %s; Cast one of them",
               dtype_name(a), dtype_name(b));
}

bool dtype_holds(DType dtype, Number value)
{
    const DTypeInfo *info = &DTYPES[dtype];
    if (info->kind >= KIND_FLOAT)
        return !isfinite(value) || fabsl(value) < info->overflow;
    return value >= info->least && value <= info->greatest && value == floorl(value);
}

Scalar scalar_of(DType dtype, Number value)
{
    switch (dtype) {
    case DT_FLOAT16:
        return (Scalar){.f = fn_to_float16((float)value)};
    case DT_BFLOAT16:
        return (Scalar){.f = fn_to_bfloat16((float)value)};
    case DT_FLOAT32:
        return (Scalar){.f = (float)value};
    case DT_FLOAT64:
        return (Scalar){.d = (double)value};
    case DT_UINT64:
        return (Scalar){.bits = value < 0 ? (uint64_t)(int64_t)value : (uint64_t)value};
    default:
        return dtype_is_64(dtype) ? (Scalar){.l = (int64_t)value} : (Scalar){.i = (int32_t)value};
    }
}

Number scalar_number(DType dtype, Scalar scalar)
{
    switch (DTYPES[dtype].held_as) {
    case DT_FLOAT32:
        return scalar.f;
    case DT_FLOAT64:
        return scalar.d;
    case DT_INT64:
        return scalar.l;
    case DT_UINT64:
        return scalar.bits;
    default:
        return scalar.i;
    }
}

Number element_number(DType dtype, const Word *data, size_t i)
{
    return scalar_number(dtype, element_get(dtype, data, i));
}
