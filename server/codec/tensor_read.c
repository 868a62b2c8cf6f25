#include "server/codec/tensor_read.h"

#include "engine/base/base64.h"
#include "engine/base/json.h"
#include "server/codec/image.h"
#include "server/codec/payload.h"

#include <math.h>
#include <string.h>

static const Word *reread(Scope *scope, const Input *input, DType dtype)
{
    Payload payload = *(const Payload *)input->source;
    payload.text.scope = scope;
    return payload_read(&payload, dtype).data;
}

static Input read_untyped(const Payload *payload)
{
    if (payload_is_boolean(payload))
        return (Input){.tensor = payload_read(payload, DT_BOOL)};
    return (Input){payload_read(payload, DT_FLOAT32), reread,
                   scope_copy(payload->text.scope, payload, sizeof *payload)};
}

/* A data URL's header is skipped. */
static uint8_t *decode(const Payload *payload, ptrdiff_t *count)
{
    Scope *scope = payload->text.scope;
    const char *text = payload->text.at + 1, *end = text + payload->length - 2, *fault;
    const char *comma = strncmp(text, "data:", 5) ? NULL : memchr(text, ',', (size_t)(end - text));
    text = comma ? comma + 1 : text;
    uint8_t *bytes = scope_reserve(scope, (size_t)(end - text) * 3 / 4 + 32);
    *count = base64_decode(bytes, text, (size_t)(end - text), &fault);
    scope->at = payload->path;
    if (*count < 0)
        scope_fail(scope, ERR_INVALID_TENSOR, "%s is not valid base64 at character %td",
                   payload->path->key, fault - text + 1);
    return bytes;
}

/* `width` is the size of an element in the encoded bytes: 1, or that of the dtype. */
static Tensor read_base64(const Payload *payload, DType dtype, size_t width)
{
    Scope *scope = payload->text.scope;
    ptrdiff_t count;
    uint8_t *bytes = decode(payload, &count);
    if ((size_t)count % width)
        scope_fail(scope, ERR_INVALID_TENSOR,
                   "b64 holds %td bytes, which is no multiple of the %zu of one %s", count, width,
                   dtype_name(dtype));
    if (width > 1)
        return (Tensor){MIN(dtype, DT_FLOAT32), SHAPE((int)(count / 4)), (Word *)bytes};
    Word *words = scope_reserve(scope, (size_t)count * sizeof(Word));
    for (ptrdiff_t i = 0; i < count; i++)
        words[i].i = bytes[i];
    return (Tensor){dtype, SHAPE((int)count), words};
}

static void require_at_most(Scope *scope, const Tensor *tensor, uint32_t greatest,
                            const char *dtype)
{
    for (size_t i = 0, count = tensor_words(tensor); i < count; i++)
        if (tensor->data[i].bits > greatest)
            scope_fail(scope, ERR_INVALID_TENSOR, "%s cannot hold %d, which is element %zu", dtype,
                       tensor->data[i].i, i);
}

Shape tensor_read_shape(const Payload *payload, bool open)
{
    Tensor sizes = payload_read(payload, DT_INT32);
    const Scanner *s = &payload->text;
    require(s, sizes.shape.rank == 1 && sizes.shape.dim[0] <= MAX_RANK, ERR_INVALID_TENSOR,
            "shape must be an array of at most %d sizes", MAX_RANK);

    Shape shape = {.rank = sizes.shape.dim[0]};
    for (int axis = 0; axis < shape.rank; axis++) {
        int size = shape.dim[axis] = sizes.data[axis].i;
        require(s, size >= -open && size <= MAX_ELEMENTS, ERR_INVALID_TENSOR,
                "a shape cannot hold %d, which is element %d", size, axis);
    }
    return shape;
}

static Shape without_ones(Shape shape)
{
    Shape rest = SCALAR;
    for (int axis = 0; axis < shape.rank; axis++)
        if (shape.dim[axis] != 1)
            rest.dim[rest.rank++] = shape.dim[axis];
    return rest;
}

/* Complex numbers are interleaved along the last axis, or that axis is their two parts. */
static void pair_up(Scope *scope, Tensor *tensor)
{
    Shape *shape = &tensor->shape;
    if (shape->rank == 0 || shape->dim[shape->rank - 1] % 2)
        scope_fail(scope, ERR_INVALID_TENSOR,
                   "complex64 data must hold a real and an imaginary part for each element");
    if (shape->rank > 1 && shape->dim[shape->rank - 1] == 2)
        shape->dim[--shape->rank] = 0;
    else
        shape->dim[shape->rank - 1] /= 2;
    tensor->dtype = DT_COMPLEX64;
}

/* Nested data must agree with the shape, as anything else is likely a transposition. */
void tensor_impose_shape(Scope *scope, Tensor *tensor, Shape shape)
{
    Shape has = without_ones(tensor->shape), wanted = without_ones(shape);
    int64_t count = shape_size(&has);
    if (count != shape_size(&shape))
        scope_fail(scope, ERR_SHAPE_MISMATCH,
                   "the data has %lld elements, which do not fit the shape %s", (long long)count,
                   shape_text(scope, &shape));
    if (has.rank > 1 && count > 0 && !shape_equal(&has, &wanted))
        scope_fail(scope, ERR_SHAPE_MISMATCH, "the data is nested as %s, but the shape is %s",
                   shape_text(scope, &tensor->shape), shape_text(scope, &shape));
    tensor->shape = shape;
}

enum { DTYPE, SHAPE_FIELD, DATA, B64, IMAGE, CHANNELS, SIZE, RANGE, FIELD_COUNT };

static void find_fields(Scanner *s, const Path *path, Payload fields[FIELD_COUNT])
{
    static const char *const names[FIELD_COUNT] = {"dtype", "shape",    "data", "b64",
                                                   "image", "channels", "size", "range"};
    for (bool more = scan_open(s); more; more = scan_next(s, '}')) {
        const char *key = scan_key(s);
        const Path *at = s->scope->at = path_key(s->scope, path, key);
        int field = name_index(s->scope, key, names, FIELD_COUNT, "a tensor", "field");
        require(s, !fields[field].path, ERR_DUPLICATE, "the field \"%s\" is given twice", key);
        if (field == DTYPE || field == B64 || field == IMAGE) {
            require(s, scan_starts_with(s, '"'), ERR_INVALID_TENSOR, "%s must be a string", key);
            fields[field] = (Payload){*s, 0, at};
            scan_skip_string(s);
            fields[field].length = (size_t)(s->at - fields[field].text.at);
        } else {
            fields[field] = payload_find(s, at);
        }
        s->scope->at = path;
    }
    for (int field = 0; field < FIELD_COUNT; field++)
        require(s, !fields[field].path || (field >= IMAGE) == (fields[IMAGE].path != NULL),
                ERR_INVALID_TENSOR, "%s goes only %s an image", names[field],
                field < IMAGE ? "without" : "with");
}

static const Word *read_pair(const Payload *payload, DType dtype)
{
    Tensor pair = payload_read(payload, dtype);
    require(&payload->text, shape_equal(&pair.shape, &SHAPE(2)), ERR_INVALID_TENSOR,
            "%s must be an array of two numbers", payload->path->key);
    return pair.data;
}

static bool is_channel_count(int count)
{
    return count == 1 || count == 3 || count == 4;
}

static ImageOptions image_options(const Payload fields[FIELD_COUNT], const TensorSpec *spec)
{
    ImageOptions options = {.channels = 3, .high = 255};
    if (spec && spec->shape.rank == 4) {
        const int *size = spec->shape.dim;
        options.channels_first = is_channel_count(size[1]) && !is_channel_count(size[3]);
        int channels = size[options.channels_first ? 1 : 3];
        options.channels = is_channel_count(channels) ? channels : 3;
        options.height = MAX(size[1 + options.channels_first], 0);
        options.width = MAX(size[2 + options.channels_first], 0);
    }
    const Scanner *s = &fields[IMAGE].text;
    if (fields[CHANNELS].path) {
        Tensor count = payload_read(&fields[CHANNELS], DT_INT32);
        require(s, count.shape.rank == 0 && is_channel_count(count.data->i), ERR_INVALID_TENSOR,
                "channels must be 1, 3 or 4");
        options.channels = count.data->i;
    }
    if (fields[SIZE].path) {
        const Word *size = read_pair(&fields[SIZE], DT_INT32);
        require(s, size[0].i > 0 && size[1].i > 0, ERR_INVALID_TENSOR,
                "size must be a positive height and width");
        options.height = size[0].i;
        options.width = size[1].i;
    }
    if (fields[RANGE].path) {
        const Word *range = read_pair(&fields[RANGE], DT_FLOAT32);
        options.low = range[0].f;
        options.high = range[1].f;
        require(s, isfinite(options.low) && isfinite(options.high), ERR_INVALID_TENSOR,
                "range must be finite");
    }
    return options;
}

/* Input.source of an image that is not decoded yet. */
typedef struct {
    Payload file;
    ImageOptions options;
} DeferredImage;

bool tensor_is_deferred(const Input *input)
{
    return input->tensor.shape.rank < 0;
}

Tensor tensor_decode(const Input *input, int64_t *pixels)
{
    const DeferredImage *deferred = input->source;
    ptrdiff_t length;
    const uint8_t *file = decode(&deferred->file, &length);
    Tensor image =
        image_read(deferred->file.text.scope, file, (size_t)length, &deferred->options, pixels);
    image.dtype = input->tensor.dtype;
    for (size_t i = 0, count = image.dtype == DT_INT32 ? tensor_words(&image) : 0; i < count; i++)
        image.data[i].i = (int32_t)lrintf(image.data[i].f);
    return image;
}

static Input read_image(Scope *scope, const Payload fields[FIELD_COUNT], const TensorSpec *spec)
{
    DeferredImage deferred = {fields[IMAGE], image_options(fields, spec)};
    return (Input){{spec && spec->dtype == DT_INT32 ? DT_INT32 : DT_FLOAT32, {.rank = -1}},
                   .source = scope_copy(scope, &deferred, sizeof deferred)};
}

static Input read_object(Scanner *s, const Path *path, Expected expected)
{
    Scope *scope = s->scope;
    Payload fields[FIELD_COUNT] = {0};
    find_fields(s, path, fields);
    if (fields[IMAGE].path)
        return read_image(scope, fields, expected.spec);
    bool declared =
        expected.declaration && fields[SHAPE_FIELD].path && !fields[DATA].path && !fields[B64].path;
    require(s, declared || !fields[DATA].path != !fields[B64].path, ERR_INVALID_TENSOR,
            "a tensor must have exactly one of data, b64 and image");
    scope->at = fields[DTYPE].path;
    const char *name = fields[DTYPE].path ? scan_string(&fields[DTYPE].text) : "float32";
    bool bytes = !strcmp(name, "uint8");
    DType dtype = bytes ? DT_INT32 : dtype_named(scope, name);
    if (declared)
        return (Input){.tensor = {dtype, tensor_read_shape(&fields[SHAPE_FIELD], true), NULL}};

    Input input = {0};
    if (fields[B64].path)
        input.tensor = read_base64(&fields[B64], dtype,
                                   bytes || dtype == DT_BOOL ? 1
                                   : dtype == DT_COMPLEX64   ? 8
                                                             : 4);
    else if (fields[DTYPE].path)
        input.tensor = payload_read(&fields[DATA], MIN(dtype, DT_FLOAT32));
    else
        input = read_untyped(&fields[DATA]);
    if (bytes || dtype == DT_BOOL)
        require_at_most(scope, &input.tensor, bytes ? 255 : 1, name);
    if (dtype == DT_COMPLEX64)
        pair_up(scope, &input.tensor);
    if (fields[SHAPE_FIELD].path)
        tensor_impose_shape(scope, &input.tensor, tensor_read_shape(&fields[SHAPE_FIELD], false));
    return input;
}

Input tensor_read(Scanner *s, const Path *path, Expected expected)
{
    s->scope->at = path;
    if (scan_peek(s) == '{')
        return read_object(s, path, expected);
    Payload payload = payload_find(s, path);
    return read_untyped(&payload);
}
