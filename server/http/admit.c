#include "server/http/admit.h"

#include "engine/base/table.h"
#include "server/api/compression.h"
#include "server/http/routes.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

typedef struct {
    Call *call;
    const char *method, *url;
} Admission;

static bool is_sane_id(const char *id)
{
    size_t length = 0;
    while (isalnum((unsigned char)id[length]) || (id[length] && strchr("-_.:/+=@", id[length])))
        length++;
    return length && length <= LONGEST_REQUEST_ID && !id[length];
}

/* A count, scrambled so that it tells nothing of the traffic and differs between servers. */
static void make_id(char *id)
{
    static _Thread_local struct {
        const void *thread;
        uint64_t count;
    } serial;
    serial.thread = &serial;
    serial.count++;
    uint64_t bits = hash_bytes(&serial, sizeof serial);
    for (int i = 0; i < 16; i++, bits >>= 4)
        id[i] = "0123456789abcdef"[bits & 15];
}

static enum MHD_Result note_header(void *argument, enum MHD_ValueKind kind, const char *name,
                                   const char *value)
{
    (void)kind;
    Exchange *exchange = argument;
    size_t length = strlen(value), whole = length;
    while (length && (value[length - 1] == ' ' || value[length - 1] == '\t'))
        length--;
    if (length < whole)
        value = scope_printf(exchange->scope, "%.*s", (int)length, value);
    PUSH(exchange->scope, exchange->request_headers, (Header){name, value});
    return MHD_YES;
}

static enum MHD_Result note_argument(void *argument, enum MHD_ValueKind kind, const char *name,
                                     const char *value)
{
    (void)kind;
    Exchange *exchange = argument;
    PUSH(exchange->scope, exchange->arguments, (Header){name, value ? value : ""});
    return MHD_YES;
}

/* The body's length, or 0 if it comes in chunks. A proxy could read an ambiguous one another way,
 * and take part of the body for the next request. The library would let that pass. */
static size_t read_framing(Call *call)
{
    const Exchange *exchange = &call->exchange;
    const char *length = NULL;
    bool chunked = false;
    call->unread = true;
    for (int i = 0; i < exchange->request_headers.count; i++) {
        const Header *header = &exchange->request_headers.at[i];
        if (!strcasecmp(header->name, "Content-Length")) {
            require(exchange, !length || !strcmp(length, header->value), ERR_INVALID_REQUEST,
                    "the request has two Content-Length headers that differ");
            length = header->value;
        } else if (!strcasecmp(header->name, "Transfer-Encoding")) {
            require(exchange, !chunked && !strcasecmp(header->value, "chunked"), ERR_UNSUPPORTED,
                    "the only Transfer-Encoding is chunked, not \"%.40s\"", header->value);
            chunked = true;
        }
    }
    require(exchange, !length || !chunked, ERR_INVALID_REQUEST,
            "the request has both a Content-Length and a Transfer-Encoding");
    enum { WORTH_READING = 1 << 20 }; /* after a refusal, to keep the connection */
    size_t bytes = length ? strtoull(length, NULL, 10) : 0;
    call->unread = chunked || bytes > WORTH_READING || exchange_header(exchange, "Expect");
    return bytes;
}

static void answer_preflight(Exchange *exchange)
{
    enum { LONGEST_LIST = 1024 };
    const char *asked = exchange_header(exchange, "Access-Control-Request-Headers");
    exchange->status = MHD_HTTP_NO_CONTENT;
    PUSH(exchange->scope, exchange->headers,
         (Header){"Access-Control-Allow-Methods", "GET, HEAD, POST, PUT, DELETE"});
    PUSH(exchange->scope, exchange->headers, (Header){"Access-Control-Max-Age", "600"});
    if (asked && strlen(asked) <= LONGEST_LIST)
        PUSH(exchange->scope, exchange->headers, (Header){"Access-Control-Allow-Headers", asked});
}

static void check_access(Call *call, const Route *route)
{
    Server *server = call->server;
    Exchange *exchange = &call->exchange;
    if (route->open_to != ROLE_NONE) {
        require(exchange, connections_admit(&server->connections, call->connection),
                ERR_UNAVAILABLE, "the server has reached its limit (--max-connections) of %d",
                server->connections.limits.most);
        exchange->role = access_check_key(&server->access, &call->scope,
                                          exchange_header(exchange, "Authorization"));
    }
    require(exchange, exchange->role <= route->open_to, ERR_FORBIDDEN,
            "this key only predicts%s, and the route is closed to it",
            route->open_to == ROLE_EXPLAIN ? " (without --predict-explain)" : "");
    require(exchange, !route->writes || !server->config->read_only, ERR_FORBIDDEN,
            "this server does not change its models (--read-only)");
    require(exchange, !route->readiness || !server->stopping, ERR_UNAVAILABLE,
            "the server is stopping");
}

static void open_body(Exchange *exchange)
{
    Call *call = (Call *)exchange;
    const Route *route = exchange->route;
    if (call->compressed) {
        compression_inflate_body(exchange);
        body_free(&call->body);
    }
    if (route->needs_model)
        exchange_with_model(exchange, exchange->named, route->start);
    else
        route->start(exchange);
}

/* The first step, once the body is there. How far it inflates is not known beforehand. */
static void take_body(Exchange *exchange)
{
    Call *call = (Call *)exchange;
    exchange->body_length = call->body.length;
    exchange->body =
        call->spool ? spool_map(call->spool, &exchange->body_length) : body_padded(&call->body);
    if (call->compressed)
        exchange_then_slowly(exchange, open_body);
    else
        exchange_then(exchange, call->body.length, open_body);
}

/* A request line may have a whole URL, as for a proxy, whose host then stands for the Host header
 * (RFC 9112, 3.2.2). Returns the path. */
static const char *split_target(Exchange *exchange, const char *target, const char **host)
{
    size_t scheme = !strncasecmp(target, "http://", 7)    ? 7
                    : !strncasecmp(target, "https://", 8) ? 8
                                                          : 0;
    *host = exchange_header(exchange, "Host");
    if (!scheme)
        return target;
    const char *authority = target + scheme, *path = authority + strcspn(authority, "/");
    *host = scope_printf(exchange->scope, "%.*s", (int)(path - authority), authority);
    return *path ? path : "/";
}

static void admit(void *argument)
{
    const Admission *a = argument;
    Call *call = a->call;
    Exchange *exchange = &call->exchange;
    const Access *access = &call->server->access;
    MHD_get_connection_values(call->library, MHD_HEADER_KIND, note_header, exchange);
    MHD_get_connection_values(call->library, MHD_GET_ARGUMENT_KIND, note_argument, exchange);
    const char *id = exchange_header(exchange, "X-Request-Id"),
               *origin = exchange_header(exchange, "Origin");
    if (id && is_sane_id(id))
        memcpy(call->id, id, strlen(id) + 1);
    call->shared_with = origin && access_shares_with(access, origin) ? origin : NULL;

    const char *host, *path = split_target(exchange, a->url, &host);
    bool found = route_find(exchange, a->method, path);
    size_t length = read_framing(call);
    access_check_origin(access, &call->scope, host, origin);
    if (call->shared_with && !strcmp(a->method, "OPTIONS")) {
        exchange->next = answer_preflight;
        require(exchange, !length && !call->unread, ERR_INVALID_REQUEST, "a preflight has no body");
        return;
    }
    if (!found)
        route_refuse(exchange, a->method, path, &call->allowed_method);
    check_access(call, exchange->route);
    /* No GET reads its body, so nobody without a key can have one kept or inflated. */
    if (strcmp(exchange->route->method, "GET") != 0) {
        call->compressed = compression_hides_body(exchange);
        if (exchange->route->spools && !call->compressed)
            call->spool = store_open_spool(exchange->services->store, &call->scope,
                                           exchange->named.name, length);
        else
            body_announce(&call->body, length);
        call->reads_body = true;
    }
    exchange->next = take_body;
}

void call_admit(Call *call, const char *method, const char *url)
{
    memcpy(call->method, method, strnlen(method, sizeof call->method - 1));
    memcpy(call->url, url, strnlen(url, sizeof call->url - 1));
    make_id(call->id);
    scope_try(&call->scope, admit, &(Admission){call, method, url});
}
