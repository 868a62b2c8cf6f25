#include "server/codec/tensor_read.h"

#include "engine/base/json.h"
#include "server/codec/pictures.h"

#include <math.h>
#include <string.h>

static const Word *reread(Scope *scope, const Input *input, DType dtype)
{
    Payload payload = *(const Payload *)input->source;
    payload.text.scope = scope;
    return payload_read(&payload, dtype).data;
}

/* The engine settles the dtype, and has the numbers read again if that is not the one guessed. */
static Input read_untyped(const Payload *payload, Expected expected)
{
    if (payload_is_boolean(payload))
        return (Input){.tensor = payload_read(payload, DT_BOOL)};
    DType guess =
        expected.spec ? dtype_part(expected.spec->dtype) : default_float(expected.doubles);
    return (Input){guess == DT_FLOAT32 ? payload_read_floats(payload)
                                       : payload_read(payload, guess),
                   reread, scope_copy(payload->text.scope, payload, sizeof *payload)};
}

static Tensor read_base64(const Payload *payload, DType dtype)
{
    Scope *scope = payload->text.scope;
    size_t count = payload->length - 2, width = (size_t)DTYPES[dtype].bytes;
    scope->at = payload->path;
    const uint8_t *bytes = payload_decode_base64(scope, payload->text.at + 1, &count);
    if (count % width)
        scope_fail(scope, ERR_INVALID_TENSOR,
                   "b64 holds %zu bytes, which is no multiple of the %zu of one %s", count, width,
                   dtype_name(dtype));
    DType part = dtype_part(dtype);
    return tensor_unpack(scope, part, SHAPE((int)(count / (size_t)DTYPES[part].bytes)), bytes);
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

enum { DTYPE, SHAPE_FIELD, DATA, B64, IMAGE, CHANNELS, SIZE, RANGE, MEAN, STD, FIT, FIELD_COUNT };

static void find_fields(Scanner *s, const Path *path, Payload fields[FIELD_COUNT])
{
    static const char *const names[FIELD_COUNT] = {"dtype", "shape",    "data", "b64",
                                                   "image", "channels", "size", "range",
                                                   "mean",  "std",      "fit"};
    for (bool more = scan_open(s); more; more = scan_next(s, '}')) {
        const char *key = scan_key(s);
        const Path *at = s->scope->at = path_key(s->scope, path, key);
        int field = name_index(s->scope, key, names, FIELD_COUNT, "a tensor", "field");
        require(s, !fields[field].path, ERR_DUPLICATE, "the field \"%s\" is given twice", key);
        if (field == DTYPE || field == B64 || field == IMAGE || field == FIT) {
            fields[field] = payload_find_string(s, at, key);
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

static void read_channels(const Payload *payload, int channels, float *values, bool divisors)
{
    Tensor given = payload_read(payload, DT_FLOAT32);
    const Scanner *s = &payload->text;
    int64_t count = shape_size(&given.shape);
    require(s, given.shape.rank <= 1 && (count == 1 || count == channels), ERR_INVALID_TENSOR,
            "%s must be one number, or one for each of the %d channels", payload->path->key,
            channels);
    for (int c = 0; c < channels; c++) {
        values[c] = given.data[c % count].f;
        require(s, isfinite(values[c]) && (values[c] != 0 || !divisors), ERR_INVALID_TENSOR,
                "%s must be finite%s", payload->path->key, divisors ? ", and not 0" : "");
    }
}

static ImageOptions image_options(const Payload fields[FIELD_COUNT], const TensorSpec *spec)
{
    ImageOptions options = pictures_options(spec);
    const Scanner *s = &fields[IMAGE].text;
    if (fields[CHANNELS].path) {
        Tensor count = payload_read(&fields[CHANNELS], DT_INT32);
        require(s, count.shape.rank == 0 && image_is_channel_count(count.data->i),
                ERR_INVALID_TENSOR, "channels must be 1, 3 or 4");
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
    if (fields[MEAN].path)
        read_channels(&fields[MEAN], options.channels, options.mean, false);
    if (fields[STD].path)
        read_channels(&fields[STD], options.channels, options.std, true);
    if (fields[FIT].path) {
        static const char *const fits[] = {[FIT_STRETCH] = "stretch", [FIT_CROP] = "crop"};
        Scanner word = fields[FIT].text;
        s->scope->at = fields[FIT].path;
        options.fit =
            name_index(s->scope, scan_string(&word), fits, COUNT_OF(fits), "a picture", "fit");
        options.margin = options.fit == FIT_STRETCH ? 1 : options.margin;
    }
    return options;
}

static Input read_image(Scope *scope, const Payload fields[FIELD_COUNT], const TensorSpec *spec)
{
    Input input = pictures_create(scope, spec, image_options(fields, spec));
    pictures_add(scope, &input, picture_in_string(&fields[IMAGE]));
    return input;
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
    DType dtype = dtype_named(scope, name);
    if (declared)
        return (Input){{dtype, tensor_read_shape(&fields[SHAPE_FIELD], true), NULL},
                       fields[DTYPE].path ? NULL : reread};

    Input input = {0};
    if (fields[B64].path)
        input.tensor = read_base64(&fields[B64], dtype);
    else if (fields[DTYPE].path)
        input.tensor = payload_read(&fields[DATA], dtype_part(dtype));
    else
        input = read_untyped(&fields[DATA], expected);
    /* Bytes are a way to send pixels and ids, and arithmetic on those is not meant to wrap. */
    if (dtype == DT_UINT8 && !expected.spec)
        input.tensor.dtype = DT_INT32;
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
    return read_untyped(&payload, expected);
}
