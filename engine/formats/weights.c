/* The weights of a TensorFlow.js model: groups of shards that are joined and then cut up. */
#include "engine/formats/weights.h"

#include "engine/base/files.h"
#include "engine/formats/json/values.h"

#include <math.h>
#include <string.h>

typedef struct {
    Scope *scope;
    const uint8_t *next, *end;
    const char *name;
} Cursor;

static const uint8_t *take_bytes(Cursor *cursor, size_t count)
{
    require(cursor, count <= (size_t)(cursor->end - cursor->next), ERR_INVALID_MODEL,
            "the shards end before the weight \"%.120s\" does", cursor->name);
    cursor->next += count;
    return cursor->next - count;
}

static void dequantize(Cursor *cursor, const cJSON *quantization, Tensor *tensor, size_t count)
{
    const char *stored = json_text(quantization, "dtype", "");
    bool half = !strcmp(stored, "float16"), wide = half || !strcmp(stored, "uint16");
    const cJSON *least = json_get(quantization, "min"), *step = json_get(quantization, "scale");
    require(cursor,
            half ? tensor->dtype == DT_FLOAT32
                 : (wide || !strcmp(stored, "uint8")) && cJSON_IsNumber(least) &&
                       cJSON_IsNumber(step),
            ERR_INVALID_MODEL,
            "the quantization of the weight \"%.120s\" is not float16, or uint8 or uint16 with min "
            "and scale",
            cursor->name);
    const uint8_t *bytes = take_bytes(cursor, count << wide);
    if (half) {
        tensor->data = tensor_unpack(cursor->scope, DT_FLOAT16, tensor->shape, bytes).data;
        return;
    }
    DType part = dtype_part(tensor->dtype);
    tensor->data = tensor_reserve(cursor->scope, tensor->dtype, tensor->shape).data;
    for (size_t i = 0; i < count; i++) {
        uint16_t code = wide ? (uint16_t)(bytes[2 * i] | bytes[2 * i + 1] << 8) : bytes[i];
        Number value = code * step->valuedouble + least->valuedouble;
        if (!dtype_is_float(part))
            value = fmaxl(fminl(floorl(value + 0.5), DTYPES[part].greatest), DTYPES[part].least);
        element_set(part, tensor->data, i, scalar_of(part, value));
    }
}

static void read_weight(Model *model, Cursor *cursor, const cJSON *entry)
{
    cursor->name = json_text(entry, "name", NULL);
    require(model, cursor->name, ERR_INVALID_MODEL, "a weight in the manifest has no name");
    Tensor tensor = {.shape = shape_from_json(model->scope, json_get(entry, "shape"), false)};
    const char *dtype = json_text(entry, "dtype", "float32");
    if (!strcmp(dtype, "string")) { /* only assertions have them; a node that needs one fails */
        for (int64_t i = shape_size(&tensor.shape); i > 0; i--) {
            uint32_t length;
            memcpy(&length, take_bytes(cursor, sizeof length), sizeof length);
            take_bytes(cursor, length);
        }
        return;
    }
    tensor.dtype = dtype_named(model->scope, dtype);
    size_t count = tensor_words(&tensor) / dtype_words(dtype_part(tensor.dtype));
    if (json_get(entry, "quantization")) {
        dequantize(cursor, json_get(entry, "quantization"), &tensor, count);
    } else if (tensor.dtype == DT_BOOL) {
        const uint8_t *bytes = take_bytes(cursor, count);
        tensor.data = NEW(model->scope, Word, count);
        for (size_t i = 0; i < count; i++)
            tensor.data[i].i = bytes[i] != 0;
    } else {
        size_t length = (size_t)shape_size(&tensor.shape) * (size_t)DTYPES[tensor.dtype].bytes;
        tensor = tensor_unpack(model->scope, tensor.dtype, tensor.shape,
                               scope_copy(model->scope, take_bytes(cursor, length), length));
    }
    /* TensorFlow.js may save the optimizer's state too, under names of its own choosing. */
    if (!strcmp(json_text(entry, "group", ""), "optimizer"))
        return;
    require(model, !model_weight(model, cursor->name), ERR_INVALID_MODEL,
            "the manifest has two weights named \"%.120s\"", cursor->name);
    model_add_weight(model, cursor->name, tensor);
}

void weights_read(Model *model, const char *folder, const cJSON *manifest)
{
    const cJSON *group, *item;
    cJSON_ArrayForEach (group, manifest) {
        Scope *scratch = scope_child(model->scope);
        Text joined = {.scope = scratch};
        cJSON_ArrayForEach (item, json_get(group, "paths")) {
            Scope *shard = scope_child(scratch);
            size_t length;
            const char *bytes = files_read(
                shard, folder, json_string(model->scope, item, NULL, "a shard's path"), &length);
            text_append(&joined, bytes, length);
            scope_free(shard);
        }
        const uint8_t *start = (const uint8_t *)text_string(&joined);
        Cursor cursor = {model->scope, start, start + joined.length, NULL};
        cJSON_ArrayForEach (item, json_get(group, "weights"))
            read_weight(model, &cursor, item);
        scope_free(scratch);
    }
}
