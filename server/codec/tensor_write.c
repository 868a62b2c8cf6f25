#include "server/codec/tensor_write.h"

#include "engine/base/base64.h"
#include "engine/base/number.h"

#include <math.h>
#include <string.h>

/* Of the dtype's elements, or of a complex number's parts. */
static size_t number_count(const Tensor *tensor)
{
    return tensor_words(tensor) / dtype_words(dtype_part(tensor->dtype));
}

/* With its comma. */
static size_t longest_number(DType dtype)
{
    return (dtype_is_64(dtype) ? LONGEST_DOUBLE : LONGEST_FLOAT) + 1;
}

static size_t data_bound(const Tensor *tensor, bool base64)
{
    size_t count = tensor->data ? number_count(tensor) : 0;
    return NUMBER_PADDING +
           (base64 ? base64_encoded_length(count * (size_t)DTYPES[dtype_part(tensor->dtype)].bytes)
                   : count * longest_number(tensor->dtype));
}

size_t tensor_write_bound(const Tensor *tensor, bool base64)
{
    return 64 + MAX_RANK * (LONGEST_INT + 1) + data_bound(tensor, base64);
}

static char *write_non_finite(char *out, double value, bool plain)
{
    const char *quote = plain ? "" : "\"";
    const char *token = isnan(value) ? "NaN" : value > 0 ? "Infinity" : "-Infinity";
    return stpcpy(stpcpy(stpcpy(out, quote), token), quote);
}

/* `held` is a dtype that is not narrow. */
static inline char *write_element(char *out, DType held, Scalar value, bool plain)
{
    switch (held) {
    case DT_BOOL:
        return stpcpy(out, value.i ? "true" : "false");
    case DT_INT32:
        return number_write_int(out, value.i);
    case DT_INT64:
        return number_write_int(out, value.l);
    case DT_UINT64:
        return number_write_unsigned(out, value.bits);
    case DT_FLOAT64:
        return isfinite(value.d) ? number_write_double(out, value.d, plain)
                                 : write_non_finite(out, value.d, plain);
    default:
        if (!number_write_floats(&out, &(Word){.f = value.f}, 1, plain))
            return write_non_finite(out, value.f, plain);
        return out;
    }
}

static void write_list(Text *json, DType dtype, const Word *words, size_t count, bool plain)
{
    DType held = DTYPES[dtype_part(dtype)].held_as;
    char *first = text_room(json, count * longest_number(held) + NUMBER_PADDING), *out = first;
    for (size_t i = 0; i < count;) {
        *out++ = i ? ',' : '[';
        size_t written =
            held == DT_FLOAT32 ? number_write_floats(&out, words + i, count - i, plain) : 0;
        out = written ? out : write_element(out, held, element_get(held, words, i), plain);
        i += MAX(written, 1);
    }
    json->length += (size_t)(out - first);
    text_add(json, count ? "]" : "[]");
}

/* Returns the word after the last that it wrote. */
static const Word *write_nested(Text *json, const Tensor *tensor, int axis, const Word *words)
{
    int count = tensor->shape.dim[axis];
    if (axis + 1 == tensor->shape.rank) {
        write_list(json, tensor->dtype, words, (size_t)count, true);
        return words + (size_t)count * dtype_words(tensor->dtype);
    }
    text_add(json, "[");
    for (int i = 0; i < count; i++) {
        text_append(json, ",", i > 0);
        words = write_nested(json, tensor, axis + 1, words);
    }
    text_add(json, "]");
    return words;
}

void tensor_check_nesting(Scope *scope, const Tensor *tensor)
{
    enum { MOST_EMPTY_ARRAYS = 1 << 20 };
    int axis = 0;
    while (axis < tensor->shape.rank && tensor->shape.dim[axis])
        axis++;
    if (axis < tensor->shape.rank && shape_span(&tensor->shape, 0, axis) > MOST_EMPTY_ARRAYS)
        scope_fail(scope, ERR_LIMIT_EXCEEDED,
                   "a result of shape %s would pass the limit of %d empty arrays",
                   shape_text(scope, &tensor->shape), MOST_EMPTY_ARRAYS);
}

void tensor_write_nested(Text *json, const Tensor *tensor)
{
    char *first = text_room(json, data_bound(tensor, false));
    DType held = DTYPES[tensor->dtype].held_as;
    if (tensor->shape.rank)
        write_nested(json, tensor, 0, tensor->data);
    else
        json->length +=
            (size_t)(write_element(first, held, element_get(held, tensor->data, 0), true) - first);
}

void tensor_write_flat(Text *json, const Tensor *tensor)
{
    write_list(json, tensor->dtype, tensor->data, number_count(tensor), true);
}

static void write_base64(Text *json, const Tensor *tensor)
{
    size_t length;
    const void *bytes = tensor_pack(json->scope, tensor, &length);
    base64_quote(json, bytes, length);
}

void tensor_write_data(Text *json, const Tensor *tensor)
{
    write_list(json, tensor->dtype, tensor->data, number_count(tensor), false);
}

void tensor_write(Text *json, const Tensor *tensor, bool base64)
{
    Word sizes[MAX_AXES];
    for (int axis = 0; axis < tensor->shape.rank; axis++)
        sizes[axis].i = tensor->shape.dim[axis];
    text_add(json, "{\"dtype\":\"");
    text_add(json, dtype_name(tensor->dtype));
    text_add(json, "\",\"shape\":");
    write_list(json, DT_INT32, sizes, (size_t)tensor->shape.rank, false);
    if (tensor->data) {
        text_add(json, base64 ? ",\"b64\":" : ",\"data\":");
        if (base64)
            write_base64(json, tensor);
        else
            tensor_write_data(json, tensor);
    }
    text_add(json, "}");
}
