#include "server/api/body.h"

#include "engine/base/budget.h"
#include "engine/base/buffers.h"
#include "engine/base/scanner.h"

#include <string.h>

enum {
    UNCOUNTED_BYTES = 16 << 10, /* so that small requests do not contend for the count */
    COUNTING_STEP = 256 << 10,
    FIRST_CAPACITY = 256 << 10,
    ANNOUNCED_GROWTH = 64, /* steep, to copy little; pages take no memory until they are written */
};

static void check_length(const RequestBody *body, size_t length)
{
    const BodyLimits *limits = body->limits;
    bool one = length > limits->each;
    require(body, !one && length + body->packed <= limits->all, ERR_LIMIT_EXCEEDED,
            "the %sbody is larger than the limit (%s) of %zu MiB", body->packed ? "inflated " : "",
            one ? "--max-body" : "--max-bodies", (one ? limits->each : limits->all) >> 20);
}

static _Noreturn void refuse_for_now(const RequestBody *body)
{
    fail(body, ERR_UNAVAILABLE,
         "the bodies of the requests under way have reached the limit (--max-bodies) of %zu MiB",
         body->limits->all >> 20);
}

void body_announce(RequestBody *body, size_t length)
{
    check_length(body, length);
    if (length > UNCOUNTED_BYTES && body->limits->held + length > body->limits->all)
        refuse_for_now(body);
    body->announced = length;
}

static void count(RequestBody *body)
{
    size_t most = body->announced ? body->announced : body->limits->all - body->packed,
           more =
               MAX(MIN(ROUND_UP(body->length, COUNTING_STEP), most), body->length) - body->counted;
    Error error;
    bool room = atomic_fetch_add(&body->limits->held, more) + more <= body->limits->all;
    if (room && budget_take(more, body->counted, &error)) {
        body->counted += more;
        return;
    }
    body->limits->held -= more;
    if (room)
        scope_fail_with(body->scope, &error);
    refuse_for_now(body);
}

char *body_room(RequestBody *body, size_t bytes)
{
    size_t needed = body->length + bytes;
    if (!body->bytes || needed > body->capacity) {
        size_t steep = MAX(FIRST_CAPACITY, ANNOUNCED_GROWTH * body->capacity),
               capacity = body->announced ? MIN(steep, body->announced) : 2 * body->capacity;
        capacity = MAX(needed, MIN(capacity, body->limits->each));
        char *larger = buffer_take(capacity + SCANNER_PADDING);
        require(body, larger, ERR_UNAVAILABLE, "the server could not allocate %zu bytes", capacity);
        if (body->bytes)
            memcpy(larger, body->bytes, body->length);
        buffer_give(body->bytes, body->capacity + SCANNER_PADDING);
        body->bytes = larger;
        body->capacity = capacity;
    }
    return body->bytes + body->length;
}

void body_advance(RequestBody *body, size_t bytes)
{
    body->length += bytes;
    check_length(body, body->length);
    if (body->length > MAX(body->counted, UNCOUNTED_BYTES))
        count(body);
}

void body_append(RequestBody *body, const char *bytes, size_t length)
{
    memcpy(body_room(body, length), bytes, length);
    body_advance(body, length);
}

const char *body_padded(RequestBody *body)
{
    memset(body_room(body, 0), 0, SCANNER_PADDING);
    return body->bytes;
}

void body_free(RequestBody *body)
{
    buffer_give(body->bytes, body->capacity + SCANNER_PADDING);
    if (body->counted)
        body->limits->held -= body->counted;
    budget_give(body->counted);
    *body = (RequestBody){body->scope, body->limits};
}
