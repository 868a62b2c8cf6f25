/* libmicrohttpd calls handle() once for the headers, once for each piece of the body, and once
 * more at its end. A request that needs a worker or the store is then suspended until that
 * resumes it, and handle() runs again for its next step. */
#include "server/http.h"

#include "engine/base/system.h"
#include "server/access.h"
#include "server/exchange.h"
#include "server/scanner.h"

#include <errno.h>
#include <microhttpd.h>
#include <netdb.h>
#include <netinet/in.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { IDLE_SECONDS = 60, DRAIN_SECONDS = 10, MAX_CONNECTIONS = 4096 };

/* A body arrives in pieces of half this, with two system calls each. But the library clears all of
 * it after every request. */
enum { CONNECTION_BYTES = 96 << 10 };

struct Server {
    const Options *options;
    Engine *engine;
    Store *store;
    Access access;
    Statistics statistics;
    struct MHD_Daemon *daemon;
    int socket;
    atomic_bool stopping;
    atomic_int open;      /* requests that have begun and are not yet answered */
    atomic_int suspended; /* or about to be */
};

typedef struct {
    Exchange exchange;
    Scope scope;
    Server *server;
    struct MHD_Connection *connection;
    const char *method, *url, *allowed_method;
    Step *step; /* to take now */
    Chore chore;
    Text body;
    const char *piece; /* of the body, being received */
    size_t piece_length;
    bool late; /* it began after the server was told to stop */
} Call;

static const char *header(const Call *call, const char *name)
{
    return MHD_lookup_connection_value(call->connection, MHD_HEADER_KIND, name);
}

static enum MHD_Result note_header(void *argument, enum MHD_ValueKind kind, const char *name,
                                   const char *value)
{
    (void)kind;
    Exchange *exchange = argument;
    PUSH(exchange->scope, exchange->request_headers, (Header){name, value});
    return MHD_YES;
}

static void check_body_size(Call *call, size_t bytes)
{
    int64_t limit = call->server->options->max_body;
    require(&call->exchange, bytes <= (size_t)limit, ERR_LIMIT_EXCEEDED,
            "the body is larger than the limit (--max-body) of %lld MiB", (long long)(limit >> 20));
}

static void admit(void *argument)
{
    Call *call = argument;
    const Access *access = &call->server->access;
    MHD_get_connection_values(call->connection, MHD_HEADER_KIND, note_header, &call->exchange);
    bool found = route_find(&call->exchange, call->method, call->url);
    access_check_origin(access, &call->scope, header(call, "Host"), header(call, "Origin"));
    if (!found)
        route_refuse(&call->exchange, call->method, call->url, &call->allowed_method);
    const Route *route = call->exchange.route;
    if (!route->open)
        access_check_key(access, &call->scope, header(call, "Authorization"));
    require(&call->exchange, !call->late || route->liveness, ERR_UNAVAILABLE,
            "the server is stopping");
    call->exchange.next = route->start;
    const char *length = header(call, "Content-Length");
    if (length) {
        size_t bytes = strtoull(length, NULL, 10);
        check_body_size(call, bytes);
        text_room(&call->body, bytes + SCANNER_PADDING);
    }
}

static void receive(void *argument)
{
    Call *call = argument;
    check_body_size(call, call->body.length + call->piece_length);
    text_append(&call->body, call->piece, call->piece_length);
}

static void take_step(void *argument)
{
    Call *call = argument;
    Exchange *exchange = &call->exchange;
    if (!exchange->body) {
        memset(text_room(&call->body, SCANNER_PADDING), 0, SCANNER_PADDING);
        exchange->body = call->body.bytes;
        exchange->body_length = call->body.length;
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

static void write_error(void *argument)
{
    Call *call = argument;
    error_reply(&call->exchange);
    if (call->exchange.status == MHD_HTTP_INTERNAL_SERVER_ERROR)
        fprintf(stderr, "gradserve: %.*s", (int)call->exchange.reply.length,
                call->exchange.reply.bytes);
}

static void add_headers(const Call *call, struct MHD_Response *response)
{
    const Exchange *exchange = &call->exchange;
    MHD_add_response_header(response, "Content-Type",
                            exchange->content_type ? exchange->content_type : "application/json");
    for (int i = 0; i < exchange->headers.count; i++)
        MHD_add_response_header(response, exchange->headers.at[i].name,
                                exchange->headers.at[i].value);
    if (exchange->status == MHD_HTTP_UNAUTHORIZED)
        MHD_add_response_header(response, "WWW-Authenticate", "Bearer");
    if (exchange->status == MHD_HTTP_METHOD_NOT_ALLOWED)
        MHD_add_response_header(response, "Allow", call->allowed_method);
    if (exchange->status == MHD_HTTP_NOT_IMPLEMENTED)
        MHD_add_response_header(response, "Accept-Encoding", "gzip, deflate");
    if (exchange->status == MHD_HTTP_SERVICE_UNAVAILABLE)
        MHD_add_response_header(response, "Retry-After", "1");
    if (call->server->stopping)
        MHD_add_response_header(response, "Connection", "close");
}

static enum MHD_Result respond(Call *call)
{
    if (call->scope.error.code && !scope_try(&call->scope, write_error, call))
        return MHD_NO;
    if (call->exchange.answered)
        call->exchange.answered(&call->exchange);
    const Text *reply = &call->exchange.reply;
    struct MHD_Response *response =
        MHD_create_response_from_buffer(reply->length, reply->bytes, MHD_RESPMEM_PERSISTENT);
    if (!response)
        return MHD_NO;
    add_headers(call, response);
    enum MHD_Result queued =
        MHD_queue_response(call->connection, (unsigned)call->exchange.status, response);
    MHD_destroy_response(response);
    return queued;
}

/* Once resumed, the call may be freed at any moment. */
static void resume(Call *call)
{
    Server *server = call->server;
    MHD_resume_connection(call->connection);
    server->suspended--;
}

static void job_done(Job *job)
{
    Call *call = job->owner;
    call->scope.error = job->error;
    resume(call);
}

static void do_chore(Chore *chore)
{
    Call *call = (Call *)((char *)chore - offsetof(Call, chore));
    advance(call, &call->exchange.chore);
    resume(call);
}

/* A negative count of suspended calls means that the daemon is going, and takes no more. */
static bool hand_over(Call *call)
{
    Server *server = call->server;
    if (server->suspended++ < 0) {
        error_set(&call->scope.error, ERR_UNAVAILABLE, "the server is stopping");
        return false;
    }
    MHD_suspend_connection(call->connection);
    if (call->exchange.chore) {
        call->chore.perform = do_chore;
        store_submit(server->store, &call->chore);
    } else {
        call->exchange.job->done = job_done;
        call->exchange.job->owner = call;
        engine_submit(server->engine, call->exchange.job);
    }
    return true;
}

static enum MHD_Result begin(Server *server, struct MHD_Connection *connection, const char *url,
                             const char *method, void **state)
{
    Call *call = *state = calloc(1, sizeof *call);
    if (!call)
        return MHD_NO;
    server->open++;
    call->exchange.scope = call->exchange.reply.scope = call->body.scope = &call->scope;
    call->exchange.engine = server->engine;
    call->exchange.store = server->store;
    call->exchange.statistics = &server->statistics;
    call->exchange.max_body = (size_t)server->options->max_body;
    call->exchange.status = MHD_HTTP_OK;
    call->server = server;
    call->connection = connection;
    call->url = url;
    call->method = method;
    call->late = server->stopping;
    /* Replying now closes the connection, which a client that is still sending would see as a
     * broken pipe. So unless it waits for our word, its body is read and dropped first. */
    bool admitted = scope_try(&call->scope, admit, call);
    return !admitted && header(call, "Expect") ? respond(call) : MHD_YES;
}

static enum MHD_Result handle(void *server, struct MHD_Connection *connection, const char *url,
                              const char *method, const char *version, const char *piece,
                              size_t *piece_length, void **state)
{
    (void)version;
    Call *call = *state;
    if (!call)
        return begin(server, connection, url, method, state);
    bool failed = call->scope.error.code;
    if (*piece_length) {
        call->piece = piece;
        call->piece_length = *piece_length;
        *piece_length = 0;
        if (!failed)
            scope_try(&call->scope, receive, call);
        return MHD_YES;
    }
    advance(call, &call->exchange.next);
    if (!call->scope.error.code && (call->exchange.next || call->exchange.chore) && hand_over(call))
        return MHD_YES;
    return respond(call);
}

/* The only callback that is sure to come, even if the client went away. */
static void completed(void *server, struct MHD_Connection *connection, void **state,
                      enum MHD_RequestTerminationCode why)
{
    (void)connection;
    (void)why;
    Call *call = *state;
    if (call) {
        scope_free(&call->scope);
        free(call);
        ((Server *)server)->open--;
    }
    *state = NULL;
}

static bool is_loopback(const struct sockaddr *address)
{
    if (address->sa_family == AF_INET6)
        return IN6_IS_ADDR_LOOPBACK(&((const struct sockaddr_in6 *)address)->sin6_addr);
    return ntohl(((const struct sockaddr_in *)address)->sin_addr.s_addr) >> 24 == IN_LOOPBACKNET;
}

/* Returns the socket, or -1. */
static int listen_on(const Options *options, bool *loopback, Error *error)
{
    char port[8];
    snprintf(port, sizeof port, "%d", options->port);
    struct addrinfo *found, hints = {.ai_socktype = SOCK_STREAM};
    int problem = getaddrinfo(options->host, port, &hints, &found);
    if (problem) {
        error_set(error, ERR_UNAVAILABLE, "cannot listen on %.80s: %s", options->host,
                  gai_strerror(problem));
        return -1;
    }
    /* For a name with addresses of both kinds, clients are likelier to try IPv4. */
    const struct addrinfo *address = found;
    for (const struct addrinfo *other = found->ai_next; other && address->ai_family != AF_INET;
         other = other->ai_next)
        address = other->ai_family == AF_INET ? other : address;
    *loopback = is_loopback(address->ai_addr);
    int fd = socket(address->ai_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) ||
        bind(fd, address->ai_addr, address->ai_addrlen) || listen(fd, SOMAXCONN)) {
        error_set(error, ERR_UNAVAILABLE, "cannot listen on %.80s port %s: %s", options->host, port,
                  strerror(errno));
        if (fd >= 0)
            close(fd);
        fd = -1;
    }
    freeaddrinfo(found);
    return fd;
}

Server *http_start(const Options *options, Engine *engine, Store *store, Error *error)
{
    error_set(error, ERR_UNAVAILABLE, "cannot start the HTTP server");
    bool loopback;
    int fd = listen_on(options, &loopback, error);
    Server *server = fd < 0 ? NULL : calloc(1, sizeof *server);
    if (server && access_init(&server->access, options, loopback)) {
        server->options = options;
        server->engine = engine;
        server->store = store;
        server->statistics = (Statistics){.lock = PTHREAD_MUTEX_INITIALIZER};
        server->socket = fd;
        /* Poll, because the epoll mode of libmicrohttpd 0.9.75 stalls when exactly 128 sockets
         * are ready at once. */
        server->daemon = MHD_start_daemon(
            MHD_USE_POLL_INTERNAL_THREAD | MHD_ALLOW_SUSPEND_RESUME, 0, NULL, NULL, handle, server,
            MHD_OPTION_LISTEN_SOCKET, fd, MHD_OPTION_THREAD_POOL_SIZE, (unsigned)system_cores(),
            MHD_OPTION_CONNECTION_LIMIT, (unsigned)MAX_CONNECTIONS, MHD_OPTION_CONNECTION_TIMEOUT,
            (unsigned)IDLE_SECONDS, MHD_OPTION_CONNECTION_MEMORY_LIMIT, (size_t)CONNECTION_BYTES,
            MHD_OPTION_NOTIFY_COMPLETED, completed, server, MHD_OPTION_END);
        if (server->daemon)
            return server;
    }
    free(server);
    return NULL;
}

int http_port(const Server *server)
{
    struct sockaddr_in6 address = {0}; /* the port lies at the same place for IPv4 */
    getsockname(server->socket, (struct sockaddr *)&address, &(socklen_t){sizeof address});
    return ntohs(address.sin6_port);
}

const char *http_made_up_key(const Server *server)
{
    return *server->access.made_up_key ? server->access.made_up_key : NULL;
}

void http_stop(Server *server)
{
    server->stopping = true;
    MHD_quiesce_daemon(server->daemon);
    shutdown(server->socket, SHUT_RDWR); /* or new clients would hang in the backlog */

    /* Jobs may take as long as they need, but slow clients may not. Stopping the daemon while a
     * connection is suspended would abort the process. */
    for (double deadline = system_seconds() + DRAIN_SECONDS;; usleep(2000)) {
        if (server->suspended > 0)
            deadline = system_seconds() + DRAIN_SECONDS;
        else if ((server->open == 0 || system_seconds() > deadline) &&
                 atomic_compare_exchange_strong(&server->suspended, &(int){0}, INT32_MIN))
            break;
    }
    MHD_stop_daemon(server->daemon);
    close(server->socket);
    statistics_free(&server->statistics);
    free(server);
}
