/* Writes the reply to an inference by the Open Inference Protocol. */
#include "server/codec/tensor_write.h"
#include "server/protocols/open_inference/inference.h"
#include "server/protocols/signature.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

typedef struct {
    const void *bytes;
    size_t length;
} Raw;

typedef struct {
    Number score;
    int index;
} Ranked;

/* Greatest first, then NaN. Ties keep their order. */
static int compare_ranked(const void *first, const void *second)
{
    const Ranked *a = first, *b = second;
    int order = (a->score < b->score) - (a->score > b->score);
    order = order ? order : !isnan(b->score) - !isnan(a->score);
    return order ? order : a->index - b->index;
}

/* "score:index", and ":label" if the model has one. */
static const char *class_text(Text *text, const ModelInfo *info, const Tensor *row, int index)
{
    text->length = 0;
    tensor_write_nested(text, &(Tensor){row->dtype == DT_BOOL ? DT_INT32 : row->dtype, SCALAR,
                                        row->data + (size_t)index * dtype_words(row->dtype)});
    text_printf(text, ":%d", index);
    if (index < info->labels.count)
        text_printf(text, ":%s", info->labels.at[index]);
    return text_string(text);
}

static void add_string(Text *strings, const char *string, bool binary)
{
    if (binary) {
        text_append(strings, &(uint32_t){(uint32_t)strlen(string)}, sizeof(uint32_t));
        text_add(strings, string);
    } else {
        text_append(strings, ",", strings->length > 0);
        text_quote(strings, string);
    }
}

/* The best classes of each row as BYTES elements, raw or as the inside of a JSON array. */
static Text best_classes(Scope *scope, const ModelInfo *info, const Tensor *tensor,
                         const WantedOutput *wanted, Shape *shape)
{
    bool batches = signature_batches(info);
    int rows = batches ? tensor->shape.dim[0] : 1;
    int count = (int)shape_span(&tensor->shape, batches, tensor->shape.rank);
    int best = MIN(wanted->classes, count);
    *shape = batches ? SHAPE(rows, best) : SHAPE(best);
    Text strings = {.scope = scope}, one = {.scope = scope};
    Ranked *ranked = NEW(scope, Ranked, rows ? count : 0);
    Tensor row = *tensor;
    for (int r = 0; r < rows && count; r++, row.data += (size_t)count * dtype_words(row.dtype)) {
        for (int i = 0; i < count; i++)
            ranked[i] = (Ranked){element_number(row.dtype, row.data, (size_t)i), i};
        qsort(ranked, (size_t)count, sizeof *ranked, compare_ranked);
        for (int i = 0; i < best; i++)
            add_string(&strings, class_text(&one, info, &row, ranked[i].index), wanted->binary);
    }
    return strings;
}

/* Returns what must follow the JSON. */
static Raw write_output(Text *json, const ModelInfo *info, const WantedOutput *wanted,
                        const Tensor *tensor)
{
    Scope *scope = json->scope;
    signature_require_real(scope, wanted->name, tensor->dtype);
    Shape shape = tensor->shape;
    Raw raw = {0};
    if (wanted->classes) {
        Text strings = best_classes(scope, info, tensor, wanted, &shape);
        raw = (Raw){text_string(&strings), strings.length};
    } else if (wanted->binary) {
        raw.bytes = tensor_pack(scope, tensor, &raw.length);
    }
    text_add(json, "{\"name\":");
    text_quote(json, wanted->name);
    text_printf(json, ",\"datatype\":\"%s\",\"shape\":%s,",
                wanted->classes ? "BYTES" : DTYPES[tensor->dtype].open_inference_name,
                shape_text(scope, &shape));
    if (wanted->binary) {
        text_printf(json, "\"parameters\":{\"binary_data_size\":%zu}}", raw.length);
        return raw;
    }
    text_add(json, "\"data\":");
    if (wanted->classes)
        text_printf(json, "[%s]", (const char *)raw.bytes);
    else
        tensor_write_flat(json, tensor);
    text_add(json, "}");
    return (Raw){"", 0};
}

void oip_reply_write(Exchange *exchange, const Inference *inference)
{
    Text *reply = &exchange->reply;
    text_add(reply, "{");
    if (inference->id) {
        text_add(reply, "\"id\":");
        text_quote(reply, inference->id);
        text_add(reply, ",");
    }
    text_add(reply, "\"model_name\":");
    text_quote(reply, inference->status->name);
    text_printf(reply, ",\"model_version\":\"%ld\",\"outputs\":[", inference->status->version);
    Raw *raws = NEW(exchange->scope, Raw, inference->outputs.count);
    size_t raw_length = 0;
    for (int i = 0; i < inference->outputs.count; i++) {
        text_append(reply, ",", i > 0);
        raws[i] = write_output(reply, model_info(inference->status->model),
                               &inference->outputs.at[i], &exchange->job->reply.results[i].tensor);
        raw_length += raws[i].length;
    }
    text_add(reply, raw_length ? "]}" : "]}\n");
    if (raw_length == 0)
        return;
    exchange->content_type = "application/octet-stream";
    PUSH(exchange->scope, exchange->headers,
         (Header){JSON_LENGTH_HEADER, scope_printf(exchange->scope, "%zu", reply->length)});
    text_room(reply, raw_length);
    for (int i = 0; i < inference->outputs.count; i++)
        text_append(reply, raws[i].bytes, raws[i].length);
}
