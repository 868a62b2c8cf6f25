/* The table of element types, and single elements of any of them.
 *
 * Devices compute in bool, int32 and float32, and the cpu also in int64, uint64 and float64. The
 * other types are narrow: a value is held in one of those, and is wrapped or rounded after each op.
 * Only on the wire does it have its own width. */
#pragma once

#include "engine/base/scope.h"

#include <float.h>
#include <stdint.h>
#include <string.h>

/* Promotion takes the first that covers both operands. */
typedef enum {
    DT_BOOL,
    DT_UINT8,
    DT_INT8,
    DT_UINT16,
    DT_INT16,
    DT_INT32,
    DT_UINT32,
    DT_INT64,
    DT_UINT64,
    DT_FLOAT16,
    DT_BFLOAT16,
    DT_FLOAT32,
    DT_FLOAT64,
    DT_COMPLEX64,
    DTYPE_COUNT
} DType;

typedef enum { KIND_BOOL, KIND_INTEGER, KIND_FLOAT, KIND_COMPLEX } DTypeKind;

typedef struct {
    const char *name, *open_inference_name, *tensorflow_name;
    DTypeKind kind;
    int bytes; /* on the wire */
    DType held_as;
    int64_t least; /* of a bool or an integer */
    uint64_t greatest;
    double overflow; /* of a float: the least magnitude that rounds to infinity */
} DTypeInfo;

extern const DTypeInfo DTYPES[DTYPE_COUNT];

/* The unit of memory, on the host as on a device. A bool is the integer 0 or 1. An element of 64
 * bits takes two words, and so does a complex one. */
typedef union {
    float f;
    int32_t i;
    uint32_t bits;
} Word;

/* One real element. One of 32 bits leaves the upper half zero, so equal elements have equal bits.
 */
typedef union {
    uint64_t bits;
    int64_t l;
    double d;
    struct {
        union {
            float f;
            int32_t i;
        };
        int32_t upper;
    };
} Scalar;

/* Holds any element exactly, which a double does not. */
typedef long double Number;
_Static_assert(LDBL_MANT_DIG >= 64, "a Number must hold every integer of 64 bits");

const char *dtype_name(DType dtype);
/* Fails the scope if there is no such dtype. */
DType dtype_named(Scope *scope, const char *name);

static inline bool dtype_is_float(DType dtype)
{
    return DTYPES[dtype].kind == KIND_FLOAT;
}

static inline bool dtype_is_integer(DType dtype)
{
    return DTYPES[dtype].kind == KIND_INTEGER;
}

static inline bool dtype_is_narrow(DType dtype)
{
    return DTYPES[dtype].held_as != dtype;
}

/* Whether it is held in 64 bits, which GLES lacks. */
static inline bool dtype_is_64(DType dtype)
{
    return dtype != DT_COMPLEX64 && DTYPES[DTYPES[dtype].held_as].bytes == 8;
}

/* That an element takes in memory. */
static inline size_t dtype_words(DType dtype)
{
    return (size_t)DTYPES[DTYPES[dtype].held_as].bytes / 8 + 1;
}

/* Of each part of a complex number. Any other dtype is its own. */
static inline DType dtype_part(DType dtype)
{
    return dtype == DT_COMPLEX64 ? DT_FLOAT32 : dtype;
}

/* The dtype in which the two meet. Fails the scope if either would lose range or digits there, but
 * for an integer that meets a float. */
DType dtype_promote(Scope *scope, DType a, DType b);
/* An integer must be exact. A float may be rounded, but not to infinity. */
bool dtype_holds(DType dtype, Number value);

/* The dtype must hold the value, unless it is a float. */
Scalar scalar_of(DType dtype, Number value);
Number scalar_number(DType dtype, Scalar scalar);

/* Element i of real data. */
static inline Scalar element_get(DType dtype, const Word *data, size_t i)
{
    Scalar scalar = {0};
    if (dtype_words(dtype) == 1)
        scalar.i = data[i].i;
    else
        memcpy(&scalar, data + 2 * i, sizeof scalar);
    return scalar;
}

static inline void element_set(DType dtype, Word *data, size_t i, Scalar scalar)
{
    if (dtype_words(dtype) == 1)
        data[i].i = scalar.i;
    else
        memcpy(data + 2 * i, &scalar, sizeof scalar);
}

Number element_number(DType dtype, const Word *data, size_t i);
