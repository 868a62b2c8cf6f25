#include "server/compression.h"

#include "server/scanner.h"

#include <stdlib.h>
#include <string.h>

#define ZLIB_CONST
#include <zlib.h>

enum { PIECE = 1 << 30 }; /* zlib counts in 32 bits */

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

/* Calls zlib once, to add at most `room` bytes. Returns its status. */
static int pump(z_stream *stream, int (*work)(z_stream *, int), const char *end, Text *out,
                size_t room)
{
    size_t left = (size_t)(end - (const char *)stream->next_in);
    stream->avail_in = (unsigned)MIN(left, PIECE);
    stream->avail_out = (unsigned)MIN(room, PIECE);
    stream->next_out = (Bytef *)text_room(out, stream->avail_out + SCANNER_PADDING);
    int status = work(stream, work == deflate && left <= PIECE ? Z_FINISH : Z_NO_FLUSH);
    out->length = (size_t)((char *)stream->next_out - out->bytes);
    return status;
}

void compression_inflate_body(Exchange *exchange)
{
    const char *name = exchange_header(exchange, "Content-Encoding");
    if (!name || !*name || !strcasecmp(name, "identity"))
        return;
    const Encoding *encoding = encoding_named(name, strcspn(name, " \t"));
    require(exchange, encoding && !strchr(name, ','), ERR_UNSUPPORTED,
            "the Content-Encoding must be gzip or deflate, not \"%.40s\"", name);

    const char *end = exchange->body + exchange->body_length;
    Text body = {.scope = exchange->scope};
    z_stream stream = stream_over(exchange->scope, exchange->body);
    int status = inflateInit2(&stream, encoding->window_bits);
    while (status == Z_OK) {
        size_t room = MAX(body.length, 2 * exchange->body_length + 4096);
        status =
            pump(&stream, inflate, end, &body, MIN(room, exchange->max_body + 1 - body.length));
        require(exchange, body.length <= exchange->max_body, ERR_LIMIT_EXCEEDED,
                "the inflated body is larger than the limit (--max-body) of %zu MiB",
                exchange->max_body >> 20);
        /* A gzip file may be several, one after another. */
        if (status == Z_STREAM_END && (const char *)stream.next_in < end)
            status = inflateReset(&stream);
    }
    require(exchange, status == Z_STREAM_END, ERR_INVALID_REQUEST, "the body is not valid %s: %s",
            encoding->name, stream.msg ? stream.msg : "it ends too early");
    memset(text_room(&body, SCANNER_PADDING), 0, SCANNER_PADDING);
    exchange->body = body.bytes;
    exchange->body_length = body.length;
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
    while (status == Z_OK)
        status = pump(&stream, deflate, reply->bytes + reply->length, &packed,
                      deflateBound(&stream, reply->length));
    if (status == Z_STREAM_END) {
        exchange->reply = packed;
        PUSH(exchange->scope, exchange->headers, (Header){"Content-Encoding", encoding->name});
    }
}
