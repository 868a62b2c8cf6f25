#include "server/api/compression.h"

#include <stdlib.h>
#include <string.h>

#define ZLIB_CONST
#include <zlib.h>

enum { INPUT_PIECE = 1 << 30 /* zlib counts in 32 bits */, OUTPUT_PIECE = 256 << 10 };

typedef struct {
    const char *name;
    int window_bits; /* which also tell zlib the wrapper */
} Encoding;

static const Encoding ENCODINGS[] = {
    {"gzip", 16 + MAX_WBITS}, {"x-gzip", 16 + MAX_WBITS}, {"deflate", MAX_WBITS}};

static const Encoding *encoding_named(const char *name, size_t length)
{
    for (int i = 0; i < COUNT_OF(ENCODINGS); i++)
        if (strlen(ENCODINGS[i].name) == length && !strncasecmp(ENCODINGS[i].name, name, length))
            return &ENCODINGS[i];
    return NULL;
}

/* zlib's memory is the scope's, so a stream needs no ending and may be left by a failure. */
static void *allocate(void *scope, unsigned count, unsigned size)
{
    return scope_reserve(scope, (size_t)count * size);
}

static void keep(void *scope, void *memory)
{
    (void)scope;
    (void)memory;
}

static z_stream stream_over(Scope *scope, const char *bytes)
{
    return (z_stream){
        .next_in = (const Bytef *)bytes, .zalloc = allocate, .zfree = keep, .opaque = scope};
}

/* Calls zlib once, to write at most `room` bytes. Returns its status, and sets how many it wrote.
 */
static int pump(z_stream *stream, int (*work)(z_stream *, int), const char *end, Bytef *out,
                size_t *room)
{
    size_t left = (size_t)(end - (const char *)stream->next_in);
    stream->avail_in = (unsigned)MIN(left, INPUT_PIECE);
    stream->avail_out = (unsigned)*room;
    stream->next_out = out;
    int status = work(stream, work == deflate && left <= INPUT_PIECE ? Z_FINISH : Z_NO_FLUSH);
    *room -= stream->avail_out;
    return status;
}

static const Encoding *encoding_of_body(Exchange *exchange)
{
    const char *name = exchange_header(exchange, "Content-Encoding");
    if (!name || !*name || !strcasecmp(name, "identity"))
        return NULL;
    const Encoding *encoding = encoding_named(name, strcspn(name, " \t"));
    require(exchange, encoding && !strchr(name, ','), ERR_UNSUPPORTED,
            "the Content-Encoding must be gzip or deflate, not \"%.40s\"", name);
    return encoding;
}

bool compression_hides_body(Exchange *exchange)
{
    return encoding_of_body(exchange);
}

static void free_body(void *body)
{
    body_free(body);
}

void compression_inflate_body(Exchange *exchange)
{
    const Encoding *encoding = encoding_of_body(exchange);
    if (!encoding || exchange->body_length == 0)
        return;
    Scope *scope = exchange->scope;
    RequestBody *body = scope_copy(
        scope, &(RequestBody){scope, exchange->services->bodies, .packed = exchange->body_length},
        sizeof *body);
    scope_defer(scope, free_body, body);
    const char *end = exchange->body + exchange->body_length;
    z_stream stream = stream_over(scope, exchange->body);
    int status = inflateInit2(&stream, encoding->window_bits);
    while (status == Z_OK) {
        size_t room = MIN(body->length + 8 * exchange->body_length, OUTPUT_PIECE);
        status = pump(&stream, inflate, end, (Bytef *)body_room(body, room), &room);
        body_advance(body, room);
        scope_check_deadline(scope);
        /* A gzip file may be several, one after another. */
        if (status == Z_STREAM_END && (const char *)stream.next_in < end)
            status = inflateReset(&stream);
    }
    require(exchange, status == Z_STREAM_END, ERR_INVALID_REQUEST, "the body is not valid %s: %s",
            encoding->name, stream.msg ? stream.msg : "it ends too early");
    exchange->body = body_padded(body);
    exchange->body_length = body->length;
}

/* The first of those with the greatest weight, in a list such as "br, gzip;q=0.5". */
static const Encoding *preferred(const char *list)
{
    const Encoding *best = NULL;
    double greatest = 0;
    for (size_t length; list && *list; list += length + strspn(list + length, ", \t")) {
        length = strcspn(list, ",");
        const Encoding *encoding = encoding_named(list, strcspn(list, ",; \t"));
        const char *equals = memchr(list, '=', length);
        double weight = equals ? strtod(equals + 1, NULL) : 1;
        if (encoding && weight > greatest) {
            best = encoding;
            greatest = weight;
        }
    }
    return best;
}

void compression_deflate_reply(Exchange *exchange)
{
    enum { MEMORY_LEVEL = 8 }; /* zlib's default */
    const Encoding *encoding = preferred(exchange_header(exchange, "Accept-Encoding"));
    if (!encoding)
        return;
    const Text *reply = &exchange->reply;
    Text packed = {.scope = exchange->scope};
    z_stream stream = stream_over(exchange->scope, reply->bytes);
    /* Floats hardly shrink with more effort. */
    int status = deflateInit2(&stream, Z_BEST_SPEED, Z_DEFLATED, encoding->window_bits,
                              MEMORY_LEVEL, Z_DEFAULT_STRATEGY);
    text_room(&packed, deflateBound(&stream, reply->length) + 1);
    while (status == Z_OK) {
        size_t room = MIN(packed.capacity - packed.length - 1, OUTPUT_PIECE);
        status = pump(&stream, deflate, reply->bytes + reply->length,
                      (Bytef *)packed.bytes + packed.length, &room);
        packed.length += room;
        scope_check_deadline(exchange->scope);
    }
    if (status == Z_STREAM_END) {
        exchange->reply = packed;
        PUSH(exchange->scope, exchange->headers, (Header){"Content-Encoding", encoding->name});
    }
}
