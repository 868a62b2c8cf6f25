#include "server/protocols/open_inference/tensor.h"

#include "server/codec/tensor_read.h"

#include <math.h>
#include <string.h>

#define LOADER(type)                                                                               \
    static double load_##type(const char *bytes)                                                   \
    {                                                                                              \
        type value;                                                                                \
        memcpy(&value, bytes, sizeof value);                                                       \
        return (double)value;                                                                      \
    }

LOADER(int8_t)
LOADER(int16_t)
LOADER(int64_t)
LOADER(uint8_t)
LOADER(uint16_t)
LOADER(uint32_t)
LOADER(uint64_t)
LOADER(double)

static double load_bfloat16(const char *bytes)
{
    return (Word){.bits = (uint32_t)load_uint16_t(bytes) << 16}.f;
}

/* Moved into a float's fields, a half is too small by the difference of the exponents' biases. */
static double load_half(const char *bytes)
{
    uint32_t half = (uint32_t)load_uint16_t(bytes);
    Word word = {.bits = (half & 0x8000) << 16 | (half & 0x7fff) << 13};
    word.bits |= (half & 0x7c00) == 0x7c00 ? 0x7f800000 : 0;
    return word.f * 0x1p112;
}

static const Datatype DATATYPES[] = {
    {"FP32", DT_FLOAT32, 4},
    {"FP64", DT_FLOAT32, 8, load_double},
    {"FP16", DT_FLOAT32, 2, load_half, -65504, 65504},
    {"BF16", DT_FLOAT32, 2, load_bfloat16},
    {"INT8", DT_INT32, 1, load_int8_t, INT8_MIN, INT8_MAX},
    {"INT16", DT_INT32, 2, load_int16_t, INT16_MIN, INT16_MAX},
    {"INT32", DT_INT32, 4},
    {"INT64", DT_INT32, 8, load_int64_t},
    {"UINT8", DT_INT32, 1, load_uint8_t, 0, UINT8_MAX},
    {"UINT16", DT_INT32, 2, load_uint16_t, 0, UINT16_MAX},
    {"UINT32", DT_INT32, 4, load_uint32_t, 0, INT32_MAX},
    {"UINT64", DT_INT32, 8, load_uint64_t, 0, INT32_MAX},
    {"BOOL", DT_BOOL, 1, load_uint8_t},
};

const Datatype *oip_datatype_named(Scope *scope, const char *name)
{
    for (int i = 0; i < COUNT_OF(DATATYPES); i++)
        if (!strcmp(DATATYPES[i].name, name))
            return &DATATYPES[i];
    scope_fail(scope, ERR_DTYPE_MISMATCH,
               "the datatype \"%.40s\" is not one of BOOL, INT8 to INT64, UINT8 to UINT64, FP16, "
               "BF16, FP32 and FP64",
               name);
}

const char *oip_datatype_name(DType dtype)
{
    static const char *const names[DTYPE_COUNT] = {"BOOL", "INT32", "FP32", "INVALID"};
    return names[dtype];
}

static _Noreturn void refuse_value(Scope *scope, const char *type, double value, size_t index)
{
    scope_fail(scope, ERR_INVALID_TENSOR, "%s cannot hold %.16g, which is element %zu", type, value,
               index);
}

Tensor oip_tensor_from_json(const Datatype *type, Shape shape, const Payload *data)
{
    Scope *scope = data->text.scope;
    Tensor tensor = payload_read(data, type->dtype);
    require(&data->text, tensor.shape.rank, ERR_INVALID_TENSOR, "data must be an array");
    tensor_impose_shape(scope, &tensor, shape);
    for (size_t i = 0, count = type->greatest ? tensor_words(&tensor) : 0; i < count; i++) {
        double value = type->dtype == DT_FLOAT32 ? (double)tensor.data[i].f : tensor.data[i].i;
        if (isfinite(value) && (value < type->least || value > type->greatest))
            refuse_value(scope, type->name, value, i);
    }
    return tensor;
}

/* Returns whether it fits. */
static bool store(Word *word, DType dtype, double value)
{
    if (dtype == DT_FLOAT32) {
        word->f = (float)value;
        return !isinf(word->f) || isinf(value);
    }
    bool fits = value >= INT32_MIN && value <= (dtype == DT_BOOL ? 1 : INT32_MAX);
    word->i = fits ? (int32_t)value : 0;
    return fits;
}

Tensor oip_tensor_from_bytes(Scope *scope, const Datatype *type, Shape shape, const char *bytes,
                             size_t length)
{
    Tensor tensor = {type->dtype, shape, NULL};
    size_t count = tensor_words(&tensor);
    if (count > MAX_ELEMENTS || length != count * type->width)
        scope_fail(scope, ERR_SHAPE_MISMATCH, "%zu bytes do not fit %s of shape %s", length,
                   type->name, shape_text(scope, &shape));
    if (!type->load) {
        bool aligned = (uintptr_t)bytes % sizeof(Word) == 0;
        tensor.data = aligned ? (Word *)bytes : scope_copy(scope, bytes, length);
        return tensor;
    }
    tensor.data = scope_reserve(scope, count * sizeof(Word));
    for (size_t i = 0; i < count; i++) {
        double value = type->load(bytes + i * type->width);
        if (!store(&tensor.data[i], type->dtype, value))
            refuse_value(scope, dtype_name(type->dtype), value, i);
    }
    return tensor;
}
