#include "server/tensor_write.h"

#include "engine/base/base64.h"
#include "server/number.h"

#include <math.h>
#include <string.h>

static size_t data_bound(const Tensor *tensor, bool base64)
{
    size_t words = tensor->data ? tensor_words(tensor) : 0;
    return NUMBER_PADDING +
           (base64 ? base64_encoded_length(words * sizeof(Word)) : words * (LONGEST_FLOAT + 1));
}

size_t tensor_write_bound(const Tensor *tensor, bool base64)
{
    return 64 + MAX_RANK * (LONGEST_INT + 1) + data_bound(tensor, base64);
}

static char *write_element(char *out, DType dtype, Word word)
{
    if (dtype == DT_INT32)
        return number_write_int(out, word.i);
    if (dtype == DT_BOOL)
        return stpcpy(out, word.i ? "true" : "false");
    if (isfinite(word.f))
        return number_write_float(out, word.f);
    return stpcpy(out, isnan(word.f) ? "\"NaN\"" : word.f > 0 ? "\"Infinity\"" : "\"-Infinity\"");
}

static void write_list(Text *json, DType dtype, const Word *words, size_t count)
{
    char *first = text_room(json, count * (LONGEST_FLOAT + 1) + NUMBER_PADDING), *out = first;
    for (size_t i = 0; i < count; i++) {
        *out++ = i ? ',' : '[';
        out = write_element(out, dtype, words[i]);
    }
    json->length += (size_t)(out - first);
    text_add(json, count ? "]" : "[]");
}

static void write_base64(Text *json, const Tensor *tensor)
{
    size_t count = tensor_words(tensor), length = count * sizeof(Word);
    const void *bytes = tensor->data;
    if (tensor->dtype == DT_BOOL) {
        uint8_t *narrow = scope_reserve(json->scope, count);
        for (size_t i = 0; i < count; i++)
            narrow[i] = (uint8_t)tensor->data[i].i;
        bytes = narrow;
        length = count;
    }
    text_add(json, "\"");
    char *first = text_room(json, base64_encoded_length(length));
    json->length += (size_t)(base64_encode(first, bytes, length) - first);
    text_add(json, "\"");
}

void tensor_write(Text *json, const Tensor *tensor, bool base64)
{
    Word sizes[MAX_AXES];
    for (int axis = 0; axis < tensor->shape.rank; axis++)
        sizes[axis].i = tensor->shape.dim[axis];
    text_add(json, "{\"dtype\":\"");
    text_add(json, dtype_name(tensor->dtype));
    text_add(json, "\",\"shape\":");
    write_list(json, DT_INT32, sizes, (size_t)tensor->shape.rank);
    if (tensor->data) {
        text_add(json, base64 ? ",\"b64\":" : ",\"data\":");
        if (base64)
            write_base64(json, tensor);
        else
            write_list(json, tensor->dtype, tensor->data, tensor_words(tensor));
    }
    text_add(json, "}");
}
