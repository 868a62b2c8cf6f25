/* libmicrohttpd calls call_handle() once for the headers, once for each piece of the body, and once
 * more at its end. The HTTP thread then advances the exchange. If that must go to other threads,
 * the connection is suspended until one of them resumes it, and call_handle() is called again. */
#include "server/http/call.h"

#include "engine/base/system.h"
#include "server/http/admit.h"
#include "server/http/respond.h"

#include <stdlib.h>

/* Once resumed, the call may be freed at any moment. */
static void resume(Exchange *exchange)
{
    Call *call = (Call *)exchange;
    Server *server = call->server;
    MHD_resume_connection(call->library);
    server->suspended--;
}

static enum MHD_Result proceed(Call *call)
{
    if (exchange_advance(&call->exchange))
        return call_respond(call);
    if (call->server->suspended++ < 0) {
        error_set(&call->scope.error, ERR_UNAVAILABLE, "the server is stopping");
        return call_respond(call);
    }
    MHD_suspend_connection(call->library);
    exchange_hand_over(&call->exchange);
    return MHD_YES;
}

static enum MHD_Result begin(Server *server, struct MHD_Connection *library, const char *url,
                             const char *method, void **state)
{
    Connection *connection =
        MHD_get_connection_info(library, MHD_CONNECTION_INFO_SOCKET_CONTEXT)->socket_context;
    double now = system_seconds();
    if (!connection || !connection_enter(connection, LINK_RECEIVING, now))
        return MHD_NO;
    Call *call = *state = calloc(1, sizeof *call);
    if (!call)
        return MHD_NO;
    call->exchange = (Exchange){&call->scope,
                                &server->services,
                                {.abandoned = &connection->gone},
                                .role = ROLE_NONE,
                                .status = MHD_HTTP_OK,
                                .reply.scope = &call->scope,
                                .connections = server->connections.count,
                                .resume = resume};
    call->scope.deadline = &call->exchange.deadline;
    call->body = (RequestBody){&call->scope, &server->bodies};
    call->server = server;
    call->library = library;
    call->connection = connection;
    call->began = now;
    call_admit(call, method, url);
    /* Replying now closes the connection, so a short body is first read and dropped. */
    return call->scope.error.code && call->unread ? call_respond(call) : MHD_YES;
}

static void append_piece(void *argument)
{
    Call *call = argument;
    if (call->spool)
        spool_append(call->spool, call->piece, call->piece_length);
    else
        body_append(&call->body, call->piece, call->piece_length);
}

/* The library takes no reply in mid-body. Without TLS one can be written past it, once the call has
 * been ended; with TLS the rest must be read first. */
static enum MHD_Result receive(Call *call, const char *piece, size_t length)
{
    if (connection_is_cut(call->connection))
        return MHD_NO;
    call->piece = piece;
    call->piece_length = length;
    if (call->scope.error.code || !call->reads_body || scope_try(&call->scope, append_piece, call))
        return MHD_YES;
    body_free(&call->body);
    return call->unread && !call->server->config->tls_cert ? MHD_NO : MHD_YES;
}

enum MHD_Result call_handle(void *server, struct MHD_Connection *library, const char *url,
                            const char *method, const char *version, const char *piece,
                            size_t *piece_length, void **state)
{
    (void)version;
    Call *call = *state;
    if (!call)
        return begin(server, library, url, method, state);
    size_t length = *piece_length;
    *piece_length = 0;
    if (length)
        return receive(call, piece, length);
    if (call->received == 0) {
        double now = system_seconds();
        if (!connection_enter(call->connection, LINK_WORKING, now))
            return MHD_NO;
        call->received = call->exchange.deadline.began = now;
        call->unread = false;
    }
    return proceed(call);
}

/* The only callback that is sure to come, even if the client went away. */
void call_completed(void *server, struct MHD_Connection *library, void **state,
                    enum MHD_RequestTerminationCode why)
{
    (void)library;
    (void)why;
    Call *call = *state;
    if (!call)
        return;
    if (!call->answered)
        call_respond_late(call);
    if (call->unread)
        connections_linger(&((Server *)server)->connections, call->connection);
    connection_enter(call->connection, LINK_IDLE, system_seconds());
    scope_free(&call->scope);
    scope_free(&call->spare);
    free(call);
    *state = NULL;
}
