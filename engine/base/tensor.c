#include "engine/base/tensor.h"

#include "engine/base/text.h"

#include <math.h>
#include <string.h>

int64_t shape_span(const Shape *shape, int first, int end)
{
    int64_t size = 1;
    for (int axis = first; axis < end; axis++)
        size = MIN(size * shape->dim[axis], (int64_t)INT32_MAX);
    return size;
}

int64_t shape_size(const Shape *shape)
{
    return shape_span(shape, 0, shape->rank);
}

bool shape_equal(const Shape *a, const Shape *b)
{
    return a->rank == b->rank && !memcmp(a->dim, b->dim, (size_t)a->rank * sizeof *a->dim);
}

const char *shape_text(Scope *scope, const Shape *shape)
{
    Text text = {.scope = scope};
    text_add(&text, "[");
    for (int axis = 0; axis < shape->rank; axis++)
        text_printf(&text, axis ? ", %d" : "%d", shape->dim[axis]);
    text_add(&text, "]");
    return text_string(&text);
}

size_t tensor_words(const Tensor *tensor)
{
    return (size_t)shape_size(&tensor->shape) * dtype_words(tensor->dtype);
}

/* An exponent of all ones carries into the sign. Blocks of a fixed length vectorise. */
bool tensor_is_finite(const Tensor *tensor)
{
    enum { BLOCK = 64 };
    if (DTYPES[tensor->dtype].kind < KIND_FLOAT)
        return true;
    const Word *words = tensor->data;
    size_t count = tensor_words(tensor), done = 0;
    uint32_t carries = 0;
    if (tensor->dtype == DT_FLOAT64) {
        for (size_t i = 1; i < count; i += 2)
            carries |= (words[i].bits & 0x7ff00000) + 0x00100000;
        return !(carries >> 31);
    }
    for (; done + BLOCK <= count; done += BLOCK)
        for (size_t i = 0; i < BLOCK; i++)
            carries |= (words[done + i].bits & 0x7f800000) + 0x00800000;
    for (; done < count; done++)
        carries |= (words[done].bits & 0x7f800000) + 0x00800000;
    return !(carries >> 31);
}

Tensor tensor_reserve(Scope *scope, DType dtype, Shape shape)
{
    Tensor tensor = {dtype, shape, NULL};
    tensor.data = scope_reserve(scope, tensor_words(&tensor) * sizeof(Word));
    return tensor;
}

static bool is_packed_as_held(DType dtype)
{
    return (size_t)DTYPES[dtype].bytes == dtype_words(dtype) * sizeof(Word);
}

/* Moved into a float's fields, a half is too small by the difference of the exponents' biases. */
static const float HALF_BIAS = 0x1p112F;

static float half_to_float(uint32_t half)
{
    Word word = {.bits = (half & 0x8000) << 16 | (half & 0x7fff) << 13};
    word.bits |= (half & 0x7c00) == 0x7c00 ? 0x7f800000 : 0;
    return word.f * HALF_BIAS;
}

static uint32_t float_to_half(float value)
{
    uint32_t bits = (Word){.f = value / HALF_BIAS}.bits;
    return (bits >> 16 & 0x8000) | (bits >> 13 & 0x7fff);
}

static Scalar unpacked(DType dtype, const uint8_t *bytes)
{
    int width = DTYPES[dtype].bytes;
    uint32_t code = bytes[0];
    for (int i = 1; i < width; i++)
        code |= (uint32_t)bytes[i] << 8 * i;
    if (dtype_is_float(dtype))
        return (Scalar){.f = dtype == DT_FLOAT16 ? half_to_float(code)
                                                 : (Word){.bits = code << 16}.f};
    bool negative = DTYPES[dtype].least < 0 && code > DTYPES[dtype].greatest;
    return (Scalar){.l = code + (negative ? 2 * DTYPES[dtype].least : 0)};
}

Tensor tensor_unpack(Scope *scope, DType dtype, Shape shape, const void *bytes)
{
    size_t count = (size_t)shape_size(&shape), width = (size_t)DTYPES[dtype].bytes;
    if (is_packed_as_held(dtype)) {
        bool aligned = (uintptr_t)bytes % sizeof(Word) == 0;
        return (Tensor){dtype, shape,
                        aligned ? (Word *)bytes : scope_copy(scope, bytes, count * width)};
    }
    Tensor tensor = tensor_reserve(scope, dtype, shape);
    const uint8_t *codes = bytes;
    if (dtype != DT_BOOL && dtype != DT_UINT8) {
        for (size_t i = 0; i < count; i++)
            element_set(dtype, tensor.data, i, unpacked(dtype, codes + i * width));
        return tensor;
    }
    for (size_t i = 0; i < count; i++)
        tensor.data[i].i = codes[i];
    for (size_t i = 0; i < count && dtype == DT_BOOL; i++)
        require_in(scope, codes[i] <= 1, ERR_INVALID_TENSOR,
                   "bool cannot hold %d, which is element %zu", codes[i], i);
    return tensor;
}

const void *tensor_pack(Scope *scope, const Tensor *tensor, size_t *length)
{
    DType dtype = tensor->dtype;
    size_t count = (size_t)shape_size(&tensor->shape), width = (size_t)DTYPES[dtype].bytes;
    *length = count * width;
    if (is_packed_as_held(dtype))
        return tensor->data;
    uint8_t *bytes = scope_reserve(scope, *length);
    for (size_t i = 0; i < count; i++) {
        Word low = tensor->data[i * dtype_words(dtype)];
        uint32_t code = dtype == DT_FLOAT16    ? float_to_half(low.f)
                        : dtype == DT_BFLOAT16 ? low.bits >> 16
                                               : low.bits;
        for (size_t k = 0; k < width; k++)
            bytes[i * width + k] = (uint8_t)(code >> 8 * k);
    }
    return bytes;
}

/* The conversions that clients cause in bulk, as far as the elements fit. Returns how many did. */
static size_t convert_common(const Tensor *from, const Tensor *to, size_t count)
{
    DType held = DTYPES[from->dtype].held_as;
    const DTypeInfo *wanted = &DTYPES[to->dtype];
    size_t i = 0;
    if (held == DT_INT32 && to->dtype == DT_FLOAT32) {
        for (; i < count; i++)
            to->data[i].f = (float)from->data[i].i;
    } else if (held == DT_FLOAT64 && to->dtype == DT_FLOAT32) {
        for (; i < count && fabs(element_get(held, from->data, i).d) < wanted->overflow; i++)
            to->data[i].f = (float)element_get(held, from->data, i).d;
    } else if ((held == DT_INT32 || held == DT_INT64) && wanted->kind == KIND_INTEGER) {
        for (; i < count; i++) {
            int64_t whole = held == DT_INT32 ? from->data[i].i : element_get(held, from->data, i).l;
            if (whole < 0 ? whole < wanted->least : (uint64_t)whole > wanted->greatest)
                break;
            element_set(to->dtype, to->data, i, (Scalar){.l = whole});
        }
    }
    return i;
}

Tensor tensor_convert(Scope *scope, const Tensor *tensor, DType dtype)
{
    if (dtype == tensor->dtype || dtype == DTYPES[tensor->dtype].held_as)
        return (Tensor){dtype, tensor->shape, tensor->data};
    Tensor converted = tensor_reserve(scope, dtype, tensor->shape);
    size_t count = (size_t)shape_size(&tensor->shape);
    for (size_t i = convert_common(tensor, &converted, count); i < count; i++) {
        Number value = element_number(tensor->dtype, tensor->data, i);
        if (!dtype_holds(dtype, value))
            scope_fail(scope, ERR_INVALID_TENSOR, "%s cannot hold %.*Lg, which is element %zu",
                       dtype_name(dtype), dtype_is_float(tensor->dtype) ? 9 : 20, value, i);
        element_set(dtype, converted.data, i, scalar_of(dtype, value));
    }
    return converted;
}
