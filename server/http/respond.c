#include "server/http/respond.h"

#include "engine/base/system.h"
#include "server/api/error_reply.h"
#include "server/http/account.h"

static void write_error(void *exchange)
{
    error_reply(exchange);
}

static void settle_error(Call *call)
{
    static char last_resort[] =
        "{\"error\":\"the server is out of memory\",\"code\":\"unavailable\",\"path\":\"\"}\n";
    Exchange *exchange = &call->exchange;
    exchange->reply = (Text){.scope = &call->spare};
    if (scope_try(&call->spare, write_error, exchange))
        return;
    exchange->reply = (Text){NULL, last_resort, sizeof last_resort - 1};
    exchange->status = MHD_HTTP_SERVICE_UNAVAILABLE;
}

static void conclude(Call *call)
{
    Exchange *exchange = &call->exchange;
    call->answered = true;
    if (call->scope.error.code)
        settle_error(call);
    if (exchange->answered)
        exchange->answered(exchange);
    body_free(&call->body);
    double now = system_seconds();
    call_account(call, now);
    connection_enter(call->connection, LINK_REPLYING, now);
}

enum { MOST_COMMON_HEADERS = 8 };

/* Those that no route sets. Returns their number. */
static int list_common_headers(const Call *call, Header *headers)
{
    const Exchange *exchange = &call->exchange;
    Header *next = headers;
    *next++ = (Header){"X-Request-Id", call->id};
    if (exchange->status != MHD_HTTP_NO_CONTENT)
        *next++ = (Header){"Content-Type",
                           exchange->content_type ? exchange->content_type : "application/json"};
    if (exchange->status == MHD_HTTP_UNAUTHORIZED)
        *next++ = (Header){"WWW-Authenticate", "Bearer"};
    else if (exchange->status == MHD_HTTP_METHOD_NOT_ALLOWED)
        *next++ = (Header){"Allow", call->allowed_method};
    else if (exchange->status == MHD_HTTP_NOT_IMPLEMENTED)
        *next++ = (Header){"Accept-Encoding", "gzip, deflate"};
    else if (exchange->status == MHD_HTTP_SERVICE_UNAVAILABLE)
        *next++ = (Header){"Retry-After", "1"};
    if (call->server->config->cors_origin)
        *next++ = (Header){"Vary", "Origin"};
    if (call->shared_with) {
        *next++ = (Header){"Access-Control-Allow-Origin", call->shared_with};
        *next++ = (Header){"Access-Control-Expose-Headers",
                           "X-Request-Id, Retry-After, Inference-Header-Content-Length, "
                           "X-Explanation"};
    }
    if (call->unread || call->server->stopping || call->connection->surplus)
        *next++ = (Header){"Connection", "close"};
    return (int)(next - headers);
}

static bool add_headers(struct MHD_Response *response, const Header *headers, int count)
{
    for (int i = 0; i < count; i++)
        if (*headers[i].value &&
            !MHD_add_response_header(response, headers[i].name, headers[i].value))
            return false;
    return true;
}

enum MHD_Result call_respond(Call *call)
{
    conclude(call);
    const Exchange *exchange = &call->exchange;
    if (call->scope.error.code == ERR_ABANDONED)
        return MHD_NO;
    struct MHD_Response *response = MHD_create_response_from_buffer(
        exchange->reply.length, exchange->reply.bytes, MHD_RESPMEM_PERSISTENT);
    if (!response)
        return MHD_NO;
    Header common[MOST_COMMON_HEADERS];
    bool queued = add_headers(response, common, list_common_headers(call, common)) &&
                  add_headers(response, exchange->headers.at, exchange->headers.count) &&
                  MHD_queue_response(call->library, (unsigned)exchange->status, response);
    MHD_destroy_response(response);
    return queued ? MHD_YES : MHD_NO;
}

/* A refusal is short and the first thing to be sent, so the socket has room for it. */
static void send_past_library(void *argument)
{
    Call *call = argument;
    const Exchange *exchange = &call->exchange;
    Text message = {.scope = &call->spare};
    text_printf(&message, "HTTP/1.1 %d %s\r\nContent-Length: %zu\r\n", exchange->status,
                MHD_get_reason_phrase_for((unsigned)exchange->status), exchange->reply.length);
    Header common[MOST_COMMON_HEADERS];
    for (int i = 0, count = list_common_headers(call, common); i < count; i++)
        text_printf(&message, "%s: %s\r\n", common[i].name, common[i].value);
    text_add(&message, "\r\n");
    text_append(&message, exchange->reply.bytes, exchange->reply.length);
    send(call->connection->fd, message.bytes, message.length, MSG_DONTWAIT | MSG_NOSIGNAL);
}

void call_respond_late(Call *call)
{
    const HttpConfig *config = call->server->config;
    Error *error = &call->scope.error;
    if (!error->code && connection_is_cut(call->connection))
        error_set(error, ERR_UNAVAILABLE,
                  "the body did not arrive within the limit (--transfer-timeout) of %g s",
                  config->transfer_timeout);
    else if (!error->code)
        error_set(error, ERR_ABANDONED, "the client went away before the reply");
    call->unread = call->received == 0 && error->code != ERR_ABANDONED;
    conclude(call);
    if (call->unread && !config->tls_cert)
        scope_try(&call->spare, send_past_library, call);
}
