/* libmicrohttpd calls call_handle() once for the headers, once for each piece of the body, and once
 * more at its end. The HTTP thread then takes the route's steps, as long as they are quick. For
 * anything else the call is suspended, and passes between other threads until one resumes it:
 *
 *     the crew     a step that is slow: a new graph, a large body or a large reply
 *     the store    a chore
 *     a worker     a job */
#include "server/http/call.h"

#include "engine/base/system.h"
#include "server/api/compression.h"

#include <stdlib.h>

/* Reading or writing more takes over a millisecond. */
enum { LARGE_BODY = 1 << 20, LARGE_RESULTS = 128 << 10 };

static void take_step(void *argument)
{
    Call *call = argument;
    Exchange *exchange = &call->exchange;
    if (!exchange->body) {
        exchange->body = body_padded(&call->body);
        exchange->body_length = call->body.length;
        if (call->compressed) {
            compression_inflate_body(exchange);
            body_free(&call->body);
        }
    }
    call->step(exchange);
}

/* Takes the step that `slot` holds, if it holds one and nothing has failed. */
static void advance(Call *call, Step **slot)
{
    call->step = *slot;
    *slot = NULL;
    if (call->step && !call->scope.error.code)
        scope_try(&call->scope, take_step, call);
}

/* Takes the next step on the HTTP thread. Returns false, as if it had not tried, if that is slow.
 */
static bool advance_in_haste(Call *call)
{
    Exchange *exchange = &call->exchange;
    bool starts =
        !call->scope.error.code && exchange->route && exchange->next == exchange->route->start;
    if (starts && (call->compressed || call->body.length > LARGE_BODY))
        return false;
    call->deadline.hurried = starts;
    advance(call, &exchange->next);
    call->deadline.hurried = false;
    if (call->scope.error.code != ERR_HURRIED)
        return true;
    call->scope.error.code = ERR_NONE;
    call->scope.at = NULL;
    call->scope.within = NULL;
    exchange_restart(exchange);
    return false;
}

static bool is_pending(const Call *call)
{
    return !call->scope.error.code && (call->exchange.next || call->exchange.chore);
}

/* Once resumed, the call may be freed at any moment. */
static void resume(Call *call)
{
    Server *server = call->server;
    MHD_resume_connection(call->library);
    server->suspended--;
}

static Call *call_of(void *chore)
{
    return (Call *)((char *)chore - offsetof(Call, chore));
}

static void refuse(Ticket *ticket, const Error *why)
{
    Call *call = call_of(ticket);
    call->scope.error = *why;
    resume(call);
}

static void pass_on(Call *call);

static void work_for_crew(HostTask *chore)
{
    Call *call = call_of(chore);
    if (deadline_holds(&call->deadline, system_seconds(), &call->scope.error))
        advance(call, &call->exchange.next);
    pass_on(call);
}

/* Results that have been computed are not thrown away for want of room in the queue. */
static void give_to_crew(Call *call)
{
    call->chore =
        (HostTask){{call->exchange.job ? NULL : refuse, NULL, &call->deadline}, work_for_crew};
    queue_offer(&call->server->host_pool.queue, &call->chore.ticket);
}

/* The wait for a model to load does not count against the request's deadline. */
static void work_for_store(HostTask *chore)
{
    Call *call = call_of(chore);
    advance(call, &call->exchange.chore);
    call->deadline.began = system_seconds();
    resume(call);
}

static void job_done(Job *job)
{
    Call *call = job->owner;
    if (job->error.code)
        call->scope.error = job->error;
    if (!job->error.code && job->result_bytes > LARGE_RESULTS)
        give_to_crew(call);
    else
        resume(call);
}

/* Gives a suspended call to the thread that its last step asked for. */
static void pass_on(Call *call)
{
    Exchange *exchange = &call->exchange;
    if (!is_pending(call)) {
        resume(call);
    } else if (exchange->chore) {
        call->chore = (HostTask){{refuse, NULL, &call->deadline}, work_for_store, &call->scope};
        queue_offer(store_queue(exchange->store), &call->chore.ticket);
    } else {
        exchange->job->done = job_done;
        exchange->job->owner = call;
        engine_submit(exchange->engine, exchange->job);
    }
}

static enum MHD_Result proceed(Call *call)
{
    bool advanced = advance_in_haste(call);
    if (!is_pending(call))
        return call_respond(call);
    if (call->server->suspended++ < 0) {
        error_set(&call->scope.error, ERR_UNAVAILABLE, "the server is stopping");
        return call_respond(call);
    }
    MHD_suspend_connection(call->library);
    if (advanced)
        pass_on(call);
    else
        give_to_crew(call);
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
    call->exchange = (Exchange){
        &call->scope,    server->engine, server->store,         &server->statistics,
        &server->bodies, server,         .status = MHD_HTTP_OK, .reply.scope = &call->scope};
    call->scope.deadline = &call->deadline;
    call->deadline.abandoned = &connection->gone;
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
    return call->unread && !call->server->options->tls_cert ? MHD_NO : MHD_YES;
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
        call->received = call->deadline.began = now;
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
