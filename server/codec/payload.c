#include "server/codec/payload.h"

#include "engine/base/base64.h"
#include "engine/base/number.h"

#include <math.h>
#include <string.h>

typedef struct {
    Scope *scope;
    Scanner s;
    const Path *path;
    DType dtype; /* not complex64 */
    bool strict;
    Shape shape; /* a size is -1 until the first array along its axis has ended */
    int place[MAX_RANK + 1];
    Word *data;
    size_t count;
    bool tolerates_overflow, overflowed;
} Reader;

/* Brackets may be part of a comment, so at a sign of one the value is checked in full. */
Payload payload_find(Scanner *s, const Path *path)
{
    scan_peek(s);
    Payload payload = {*s, 0, path};
    const char *at = s->at;
    for (long depth = 0; *at == '[' || (*at == ']' && depth > 0); at += strcspn(at, "[]}/#")) {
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

Payload payload_find_string(Scanner *s, const Path *path, const char *what)
{
    s->scope->at = path;
    require(s, scan_starts_with(s, '"'), ERR_INVALID_TENSOR, "%s must be a string", what);
    Payload payload = {*s, 0, path};
    scan_skip_string(s);
    payload.length = (size_t)(s->at - payload.text.at);
    return payload;
}

const uint8_t *payload_decode_base64(Scope *scope, const char *text, size_t *length)
{
    const char *end = text + *length, *fault;
    const char *comma =
        *length < 5 || strncmp(text, "data:", 5) != 0 ? NULL : memchr(text, ',', *length);
    text = comma ? comma + 1 : text;
    uint8_t *bytes = scope_reserve(scope, (size_t)(end - text) * 3 / 4 + 32);
    ptrdiff_t count = base64_decode(bytes, text, (size_t)(end - text), &fault);
    if (count < 0)
        scope_fail(scope, ERR_INVALID_TENSOR, "%s is not valid base64 at character %td",
                   scope->at && scope->at->key ? scope->at->key : "this", fault - text + 1);
    *length = (size_t)count;
    return bytes;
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

static bool read_non_finite(Scanner *s, double *value)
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

static bool is_strict_integer(const Reader *r, const char *first, const char *end)
{
    return r->dtype != DT_BOOL && first + strspn(first, "-0123456789") == end;
}

static inline bool read_float(Reader *r, const Decimal *decimal, Scalar *value)
{
    if (r->dtype == DT_FLOAT64) {
        *value = (Scalar){.d = number_to_double(decimal)};
        return !isinf(value->d);
    }
    *value = (Scalar){.f = number_to_float(decimal)};
    if (r->dtype != DT_FLOAT32)
        *value = scalar_of(r->dtype, value->f);
    r->overflowed |= isinf(value->f) != 0;
    return !isinf(value->f) || r->tolerates_overflow;
}

static inline void read_element(Reader *r)
{
    const char *first = r->s.at;
    Decimal decimal;
    const char *end = number_scan(first, &decimal);
    Scalar value = {0};
    bool held;
    if (end && dtype_is_float(r->dtype)) {
        held = read_float(r, &decimal, &value);
    } else if (end) {
        held = number_to_integer(&decimal, r->dtype, &value) &&
               (!r->strict || is_strict_integer(r, first, end));
    } else if (r->dtype == DT_BOOL) {
        value.i = scan_word(&r->s, "true");
        held = value.i || scan_word(&r->s, "false");
    } else {
        double special = 0;
        held = dtype_is_float(r->dtype) && !(r->strict && *first == '"') &&
               read_non_finite(&r->s, &special);
        value = scalar_of(r->dtype, special);
    }
    element_set(r->dtype, r->data, r->count++, value);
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
        if (axis + 1 == r->shape.rank && r->dtype == DT_FLOAT32) {
            size_t plain = number_read_floats(&s->at, r->data + r->count);
            r->count += plain;
            count += (int)plain;
        }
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

static Tensor read_all(Reader *r, const Payload *payload)
{
    Scanner probe = r->s = payload->text;
    r->scope = probe.scope;
    r->scope->at = r->path = payload->path;
    r->strict = payload->strict;
    r->shape.rank = count_axes(&probe);
    for (int axis = 0; axis < r->shape.rank; axis++)
        r->shape.dim[axis] = -1;
    /* An element and its comma take two bytes. Pages that stay unused cost nothing. */
    r->data =
        scope_reserve(r->scope, (payload->length / 2 + 2) * dtype_words(r->dtype) * sizeof(Word));
    if (r->shape.rank)
        read_array(r, 0);
    else
        read_element(r);
    return (Tensor){r->dtype, r->shape, r->data};
}

Tensor payload_read(const Payload *payload, DType dtype)
{
    return read_all(&(Reader){.dtype = dtype}, payload);
}

Tensor payload_read_floats(const Payload *payload)
{
    Reader r = {.dtype = DT_FLOAT32, .tolerates_overflow = true};
    Tensor tensor = read_all(&r, payload);
    return r.overflowed ? payload_read(payload, DT_FLOAT64) : tensor;
}

bool payload_is_boolean(const Payload *payload)
{
    Scanner probe = payload->text;
    count_axes(&probe);
    return *probe.at == 't' || *probe.at == 'f';
}
