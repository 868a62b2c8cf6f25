/* A message is a series of fields, each a key and then a number or a length and so many bytes. All
 * are copied as they stand, except on the path from the model through its graph to an initialiser,
 * where the lengths are written anew. */
#include "engine/formats/onnx/skim.h"

#include <stdint.h>

typedef enum { IN_MODEL, IN_GRAPH, IN_TENSOR } Level;

enum { WIRE_VARINT = 0, WIRE_64_BITS = 1, WIRE_LENGTH = 2, WIRE_32_BITS = 5 };
enum { GRAPH = 7, INITIALIZER = 5, FLOAT_DATA = 4, RAW_DATA = 9, DOUBLE_DATA = 10 };
enum { SMALLEST_SKIPPED = 1024, LONGEST_VARINT = 10, LENGTH_BYTES = 5 };

typedef struct {
    Source *file;
    Skimmed *result;
    size_t initializers;
} Skimmer;

typedef struct {
    uint64_t number;
    bool has_length;
    size_t start, key_end, value, end;
} Field;

static bool read_varint(Source *file, size_t *at, size_t end, uint64_t *number)
{
    uint8_t bytes[LONGEST_VARINT];
    size_t available = MIN(end - *at, sizeof bytes);
    source_read(file, *at, available, bytes);
    *number = 0;
    for (size_t i = 0; i < available; i++) {
        *number |= (uint64_t)(bytes[i] & 127) << 7 * i;
        if (bytes[i] < 128) {
            *at += i + 1;
            return true;
        }
    }
    return false;
}

static bool read_field(Source *file, size_t at, size_t end, Field *field)
{
    uint64_t key, number = 0;
    field->start = at;
    if (!read_varint(file, &at, end, &key))
        return false;
    unsigned type = key & 7;
    field->number = key >> 3;
    field->has_length = type == WIRE_LENGTH;
    field->key_end = at;
    bool fixed = type == WIRE_32_BITS || type == WIRE_64_BITS;
    if (!fixed &&
        !((type == WIRE_VARINT || field->has_length) && read_varint(file, &at, end, &number)))
        return false;
    uint64_t size = field->has_length ? number : !fixed ? 0 : type == WIRE_32_BITS ? 4 : 8;
    field->value = at;
    field->end = at + size;
    return field->number && size <= end - at;
}

static void copy(Skimmer *s, size_t start, size_t end)
{
    Text *message = &s->result->message;
    source_read(s->file, start, end - start, text_room(message, end - start));
    message->length += end - start;
}

static bool skim(Skimmer *s, Level level, size_t at, size_t end);

/* The length is known only afterwards, so it is padded to a fixed number of bytes. */
static bool skim_inner(Skimmer *s, Level level, const Field *field)
{
    Text *message = &s->result->message;
    copy(s, field->start, field->key_end);
    size_t place = message->length;
    text_append(message, (char[LENGTH_BYTES]){0}, LENGTH_BYTES);
    if (!skim(s, level, field->value, field->end))
        return false;
    size_t length = message->length - place - LENGTH_BYTES;
    for (size_t i = 0; i < LENGTH_BYTES; i++)
        message->bytes[place + i] = (char)((length >> 7 * i & 127) | (i + 1 < LENGTH_BYTES) << 7);
    s->initializers += level == IN_TENSOR;
    return length <= INT32_MAX;
}

/* Packed lists of floats have the same bytes as raw data. */
static bool is_large_data(const Field *field)
{
    return field->end - field->value >= SMALLEST_SKIPPED &&
           (field->number == RAW_DATA || field->number == FLOAT_DATA ||
            field->number == DOUBLE_DATA);
}

static bool skim(Skimmer *s, Level level, size_t at, size_t end)
{
    for (Field field; at < end; at = field.end) {
        if (!read_field(s->file, at, end, &field))
            return false;
        if (level == IN_TENSOR && is_large_data(&field))
            PUSH(s->result->message.scope, s->result->skipped,
                 (SkippedData){s->initializers, field.value, field.end - field.value});
        else if (level == IN_TENSOR || !field.has_length ||
                 field.number != (level == IN_MODEL ? GRAPH : INITIALIZER))
            copy(s, field.start, field.end);
        else if (!skim_inner(s, level + 1, &field))
            return false;
    }
    return true;
}

bool skim_model(Scope *scope, Source *file, Skimmed *result)
{
    *result = (Skimmed){{scope}};
    return skim(&(Skimmer){file, result}, IN_MODEL, 0, source_length(file));
}
