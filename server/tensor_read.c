#include "server/tensor_read.h"

#include "engine/base/json.h"
#include "server/base64.h"
#include "server/number.h"

#include <math.h>
#include <string.h>

/* A value or nested array in the text. It is found first and read later, when its dtype is known.
 */
typedef struct {
    Scanner text; /* at its start */
    size_t length;
    const Path *path;
} Payload;

typedef struct {
    Scope *scope;
    Scanner s;
    const Path *path;
    DType dtype; /* not complex64 */
    Shape shape; /* a size is -1 until the first array along its axis has ended */
    int place[MAX_RANK + 1];
    Word *next;
} Reader;

/* Only the brackets are looked at. Reading the payload checks the rest. */
static Payload find_payload(Scanner *s, const Path *path)
{
    scan_peek(s);
    Payload payload = {*s, 0, path};
    const char *at = s->at;
    for (long depth = 0; *at == '[' || (*at == ']' && depth > 0); at += strcspn(at, "[]}")) {
        depth += *at++ == '[' ? 1 : -1;
        if (depth == 0) {
            s->at = at;
            break;
        }
    }
    s->scope->at = path;
    if (s->at == payload.text.at)
        scan_copy(s, NULL);
    payload.length = (size_t)(s->at - payload.text.at);
    return payload;
}

static void blame(Reader *r, int axes)
{
    const Path *path = r->path;
    for (int axis = 0; axis < axes; axis++)
        path = path_index(r->scope, path, r->place[axis]);
    r->scope->at = path;
}

static _Noreturn void refuse_element(Reader *r, const char *first)
{
    blame(r, r->shape.rank);
    r->s.at = first;
    require(r, *first != '[', ERR_INVALID_TENSOR,
            "the data is ragged: this is an array, but the first element at its depth is not");
    scan_copy(&r->s, NULL);
    fail(r, ERR_INVALID_TENSOR, "%s cannot hold %.*s", dtype_name(r->dtype),
         (int)MIN(r->s.at - first, 40), first);
}

static bool read_non_finite(Scanner *s, float *value)
{
    bool quoted = scan_word(s, "\"");
    if (scan_word(s, "NaN"))
        *value = NAN;
    else if (scan_word(s, "Infinity"))
        *value = INFINITY;
    else if (scan_word(s, "-Infinity"))
        *value = -INFINITY;
    else
        return false;
    return !quoted || scan_word(s, "\"");
}

static inline void read_element(Reader *r)
{
    const char *first = r->s.at;
    Decimal decimal;
    const char *end = number_scan(first, &decimal);
    Word *word = r->next++;
    bool held;
    if (end && r->dtype == DT_FLOAT32) {
        word->f = number_to_float(&decimal);
        held = !isinf(word->f);
    } else if (end) {
        held = number_to_int(&decimal, &word->i) && (r->dtype == DT_INT32 || word->bits <= 1);
    } else if (r->dtype == DT_BOOL) {
        word->i = scan_word(&r->s, "true");
        held = word->i || scan_word(&r->s, "false");
    } else {
        held = r->dtype == DT_FLOAT32 && read_non_finite(&r->s, &word->f);
    }
    if (!held)
        refuse_element(r, first);
    r->s.at = end ? end : r->s.at;
}

static void read_array(Reader *r, int axis)
{
    Scanner *s = &r->s;
    if (*s->at != '[') {
        blame(r, axis);
        scan_copy(s, NULL);
        fail(r, ERR_INVALID_TENSOR,
             "the data is ragged: the first element at this depth is an array, but this is not");
    }
    int count = 0;
    for (bool more = scan_open(s); more; count++) {
        r->place[axis] = count;
        if (axis + 1 < r->shape.rank)
            read_array(r, axis + 1);
        else
            read_element(r);
        /* The usual separators, without a call. */
        const char *next = s->at + 1 + (s->at[1] == ' ');
        if (*s->at == ',' && (unsigned char)(*next - '-') <= '9' - '-')
            s->at = next;
        else
            more = scan_next(s, ']');
    }
    if (r->shape.dim[axis] >= 0 && r->shape.dim[axis] != count) {
        blame(r, axis);
        fail(r, ERR_INVALID_TENSOR,
             "the data is ragged: this array has %d elements, but the first at its depth has %d",
             count, r->shape.dim[axis]);
    }
    r->shape.dim[axis] = count;
}

/* Skips the opening brackets and counts them. */
static int count_axes(Scanner *s)
{
    int rank = 0;
    for (; scan_peek(s) == '['; s->at++)
        require(s, ++rank <= MAX_RANK, ERR_INVALID_TENSOR, "the data has more than %d axes",
                MAX_RANK);
    return rank;
}

static Tensor read_payload(const Payload *payload, DType dtype)
{
    Scanner probe = payload->text;
    Reader r = {.scope = probe.scope, .s = payload->text, .path = payload->path, .dtype = dtype};
    r.scope->at = r.path;
    r.shape.rank = count_axes(&probe);
    for (int axis = 0; axis < r.shape.rank; axis++)
        r.shape.dim[axis] = -1;
    /* An element and its comma take two bytes. Pages that stay unused cost nothing. */
    Word *data = r.next = scope_reserve(r.scope, (payload->length / 2 + 2) * sizeof(Word));
    if (r.shape.rank)
        read_array(&r, 0);
    else
        read_element(&r);
    return (Tensor){dtype, r.shape, data};
}

static const Word *reread(Scope *scope, const Input *input, DType dtype)
{
    Payload payload = *(const Payload *)input->source;
    payload.text.scope = scope;
    return read_payload(&payload, dtype).data;
}

static Input read_untyped(const Payload *payload)
{
    Scanner probe = payload->text;
    count_axes(&probe);
    if (*probe.at == 't' || *probe.at == 'f')
        return (Input){.tensor = read_payload(payload, DT_BOOL)};
    return (Input){read_payload(payload, DT_FLOAT32), reread,
                   scope_copy(probe.scope, payload, sizeof *payload)};
}

/* `width` is the size of an element in the encoded bytes: 1, or that of the dtype. */
static Tensor read_base64(const Payload *payload, DType dtype, size_t width)
{
    Scope *scope = payload->text.scope;
    const char *text = payload->text.at + 1, *fault;
    size_t length = payload->length - 2;
    uint8_t *bytes = scope_reserve(scope, length * 3 / 4 + 32);
    ptrdiff_t count = base64_decode(bytes, text, length, &fault);
    scope->at = payload->path;
    if (count < 0)
        scope_fail(scope, ERR_INVALID_TENSOR, "b64 is not valid base64 at character %td",
                   fault - text + 1);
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

static Shape read_shape(const Payload *payload)
{
    Tensor sizes = read_payload(payload, DT_INT32);
    const Scanner *s = &payload->text;
    require(s, sizes.shape.rank == 1 && sizes.shape.dim[0] <= MAX_RANK, ERR_INVALID_TENSOR,
            "shape must be an array of at most %d sizes", MAX_RANK);
    require_at_most(s->scope, &sizes, MAX_ELEMENTS, "a shape");
    Shape shape = {.rank = sizes.shape.dim[0]};
    for (int axis = 0; axis < shape.rank; axis++)
        shape.dim[axis] = sizes.data[axis].i;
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
static void impose_shape(Scope *scope, Tensor *tensor, Shape shape)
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

enum { DTYPE, SHAPE_FIELD, DATA, B64, FIELD_COUNT };

static void find_fields(Scanner *s, const Path *path, Payload fields[FIELD_COUNT])
{
    static const char *const names[FIELD_COUNT] = {"dtype", "shape", "data", "b64"};
    for (bool more = scan_open(s); more; more = scan_next(s, '}')) {
        const char *key = scan_key(s);
        const Path *at = s->scope->at = path_key(s->scope, path, key);
        int field = json_key(s->scope, key, names, FIELD_COUNT, "a tensor", "field");
        require(s, !fields[field].path, ERR_DUPLICATE, "the field \"%s\" is given twice", key);
        if (field == DTYPE || field == B64) {
            require(s, *s->at == '"' || *s->at == '\'', ERR_INVALID_TENSOR, "%s must be a string",
                    key);
            fields[field] = (Payload){*s, 0, at};
            scan_skip_string(s);
            fields[field].length = (size_t)(s->at - fields[field].text.at);
        } else {
            fields[field] = find_payload(s, at);
        }
        s->scope->at = path;
    }
    require(s, !fields[DATA].path != !fields[B64].path, ERR_INVALID_TENSOR,
            "a tensor must have exactly one of data and b64");
}

static Input read_object(Scanner *s, const Path *path)
{
    Scope *scope = s->scope;
    Payload fields[FIELD_COUNT] = {0};
    find_fields(s, path, fields);
    scope->at = fields[DTYPE].path;
    const char *name = fields[DTYPE].path ? scan_string(&fields[DTYPE].text) : "float32";
    bool bytes = !strcmp(name, "uint8");
    DType dtype = bytes ? DT_INT32 : dtype_named(scope, name);

    Input input = {0};
    if (fields[B64].path)
        input.tensor = read_base64(&fields[B64], dtype,
                                   bytes || dtype == DT_BOOL ? 1
                                   : dtype == DT_COMPLEX64   ? 8
                                                             : 4);
    else if (fields[DTYPE].path)
        input.tensor = read_payload(&fields[DATA], MIN(dtype, DT_FLOAT32));
    else
        input = read_untyped(&fields[DATA]);
    if (bytes || dtype == DT_BOOL)
        require_at_most(scope, &input.tensor, bytes ? 255 : 1, name);
    if (dtype == DT_COMPLEX64)
        pair_up(scope, &input.tensor);
    if (fields[SHAPE_FIELD].path)
        impose_shape(scope, &input.tensor, read_shape(&fields[SHAPE_FIELD]));
    return input;
}

Input tensor_read(Scanner *s, const Path *path)
{
    s->scope->at = path;
    if (scan_peek(s) == '{')
        return read_object(s, path);
    Payload payload = find_payload(s, path);
    return read_untyped(&payload);
}
