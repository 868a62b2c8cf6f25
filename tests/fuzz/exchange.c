/* Sends requests over loopback to the real HTTP server, which runs in this process.
 *
 * For the protocols' fuzzers an input is a method and a path, header lines, an empty line and the
 * body. Whatever it holds, the reply is JSON and no 500. For the HTTP fuzzer it is the bytes of a
 * connection. */
#include "server/http/http.h"
#include "server/http/routes.h"
#include "tests/fuzz/fuzz.h"
#include "tests/fuzz/mutate.h"

#include <errno.h>
#include <netinet/in.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* The only model that an input may change. */
#define SCRATCH "/v1/models/scratch"

static const struct {
    const char *path, *body;
} MODELS[] = {
    {"/v1/models/linear",
     "{\"inputs\": {\"x\": {\"shape\": [-1, 2]}, \"w\": [[1, 2], [3, 4]], \"b\": [10, 20]},"
     "\"nodes\": [{\"name\": \"p\", \"op\": \"MatMul\", \"inputs\": [\"x\", \"w\"]},"
     "{\"name\": \"y\", \"op\": \"Add\", \"inputs\": [\"p\", \"b\"]}], \"labels\": [\"left\"]}"},
    {"/v1/models/mixed",
     "{\"inputs\": {\"a\": {\"shape\": [-1]}, \"n\": {\"dtype\": \"int32\", \"shape\": [-1, 2]},"
     "\"t\": {\"dtype\": \"bool\", \"shape\": [-1]}},"
     "\"nodes\": [{\"name\": \"y\", \"op\": \"Square\", \"inputs\": [\"a\"]}],"
     "\"outputs\": [\"y\", \"n\", \"t\"]}"},
    {"/v1/models/open", "{\"inputs\": {\"x\": {\"shape\": [-1, -1, -1]}}, \"outputs\": [\"x\"]}"},
    {"/v1/models/photo", "{\"inputs\": {\"x\": {\"dtype\": \"int64\", \"shape\": [-1, 2, 2, 3]}}, "
                         "\"outputs\": [\"x\"]}"},
    {"/v1/models/unique",
     "{\"inputs\": {\"x\": {\"shape\": [3]}},"
     "\"nodes\": [{\"name\": \"y\", \"op\": \"Unique\", \"inputs\": [\"x\"]}]}"},
};

/* Sends the bytes, and returns all that comes back until the server hangs up or is silent for so
 * long. libFuzzer's timer interrupts system calls. */
static Text converse(Scope *scope, int port, const char *bytes, size_t length, int silence_ms)
{
    enum { PIECE = 64 << 10 };
    struct sockaddr_in address = {AF_INET, htons((uint16_t)port), {htonl(INADDR_LOOPBACK)}};
    int fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (connect(fd, (struct sockaddr *)&address, sizeof address) && errno != EINPROGRESS)
        fuzz_fail("cannot connect: %s", strerror(errno));
    Text replies = {.scope = scope};
    for (bool open = true; open;) {
        struct pollfd ready = {fd, POLLIN | (length ? POLLOUT : 0)};
        open = poll(&ready, 1, silence_ms) != 0;
        ssize_t sent = ready.revents & POLLOUT ? send(fd, bytes, length, MSG_NOSIGNAL) : 0;
        bytes += MAX(sent, 0);
        length -= (size_t)MAX(sent, 0);
        if (ready.revents & ~POLLOUT) {
            ssize_t received = recv(fd, text_room(&replies, PIECE), PIECE, 0);
            replies.length += (size_t)MAX(received, 0);
            open = received > 0;
        }
    }
    /* A reset leaves no port waiting, of which millions of inputs would run out. */
    setsockopt(fd, SOL_SOCKET, SO_LINGER, &(struct linger){1, 0}, sizeof(struct linger));
    close(fd);
    text_string(&replies);
    return replies;
}

typedef struct {
    const char *method, *url, *headers; /* whole lines */
    const char *body;
    size_t length, padding; /* spaces before the body */
} Message;

/* Returns the status, or 0 if the HTTP library hung up on a broken head. */
static int send_message(Scope *scope, int port, Message m)
{
    Text bytes = {.scope = scope};
    text_printf(
        &bytes,
        "%s %s HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\nContent-Length: %zu\r\n%s\r\n",
        m.method, m.url, m.padding + m.length, m.headers);
    memset(text_room(&bytes, m.padding), ' ', m.padding);
    bytes.length += m.padding;
    text_append(&bytes, m.body, m.length);
    Text reply = converse(scope, port, bytes.bytes, bytes.length, -1);

    const char *body = strstr(reply.bytes, "\r\n\r\n");
    if (!body)
        return 0;
    const char *head = scope_printf(scope, "%.*s", (int)(body - reply.bytes), reply.bytes);
    int status = (int)strtol(head + strlen("HTTP/1.1"), NULL, 10);
    body += strlen("\r\n\r\n");
    if (status == 500 || status == 503)
        fuzz_fail("the status is %d: %s", status, body);
    if (strstr(head, "Content-Type: application/json") && !strstr(head, "Content-Encoding") &&
        strcmp(m.method, "HEAD") != 0)
        fuzz_require_json(body, (size_t)(reply.bytes + reply.length - body));
    return status;
}

static int request(Scope *scope, int port, const char *method, const char *url, const char *body)
{
    return send_message(scope, port, (Message){method, url, "", body, strlen(body)});
}

typedef struct {
    HttpConfig config;
    char folder[64];
    Server *server;
} Fixture;

/* Starts it on first use. */
static Fixture *fixture_for(Scope *scope, size_t choice)
{
    static Fixture fixtures[FUZZ_ENGINES];
    size_t i = choice % FUZZ_ENGINES;
    Fixture *f = &fixtures[i];
    if (f->server)
        return f;
    snprintf(f->folder, sizeof f->folder, "%s/%zu", fuzz_folder(), i);
    f->config = (HttpConfig){
        "127.0.0.1",       .max_body = 2 << 20,    .max_bodies = 64 << 20, .max_connections = 1000,
        .max_models = 100, .transfer_timeout = 60, .idle_timeout = 60,     .max_queue = {100, 600}};
    Store *store = store_start(fuzz_engine(i), f->folder, (StoreLimits){100, 1 << 30, 100});
    Error error;
    f->server = http_start(&f->config, fuzz_engine(i), store, &error);
    if (!f->server)
        fuzz_fail("%s", error.message);
    for (int k = 0; k < COUNT_OF(MODELS); k++)
        if (request(scope, http_port(f->server), "PUT", MODELS[k].path, MODELS[k].body) != 201)
            fuzz_fail("cannot store %s", MODELS[k].path);
    return f;
}

static Message read_message(const Trial *trial)
{
    enum { PADDED_SHARE = 13, SLOW_BODY = 1 << 20 };
    const char *gap = strstr(trial->bytes, "\n\n"), *end = trial->bytes + trial->length;
    char *head =
        scope_printf(trial->scope, "%.*s", gap ? (int)(gap - trial->bytes) : 0, trial->bytes);
    char *url = strsep(&head, "\n");
    const char *method = strsep(&url, " "), *body = gap ? gap + 2 : end;
    Message m = {method, url ? url : "", .body = body, .length = (size_t)(end - body)};
    Text headers = {.scope = trial->scope};
    for (char *line; (line = strsep(&head, "\r\n"));)
        if (strchr(line, ':') && *line > ' ')
            text_printf(&headers, "%s\r\n", line);

    /* So that binary tensors outlive a change to the JSON before them. */
    size_t json = json_prefix_length(m.body, m.length);
    if (json < m.length && !headers.length)
        text_printf(&headers, "Inference-Header-Content-Length: %zu\r\n", json);
    m.padding = !headers.length && trial->length % PADDED_SHARE == 0 ? SLOW_BODY : 0;
    m.headers = text_string(&headers);
    return m;
}

static bool is_plain(const char *word)
{
    for (const char *c = word; *c; c++)
        if (*c <= ' ' || *c == '%' || *c == '?')
            return false;
    return *word;
}

/* The second time a request finds its plan, and the third time that has run. */
static void fuzz_protocol(const Trial *trial, Protocol protocol)
{
    Scope *scope = trial->scope;
    int port = http_port(fixture_for(scope, protocol == PROTOCOL_OWN ? trial->length : 0)->server);
    Message m = read_message(trial);
    Exchange found = {scope};
    route_find(&found, m.method, m.url);
    bool changes = !strcmp(m.method, "PUT") || !strcmp(m.method, "DELETE");
    if (found.protocol != protocol || !is_plain(m.method) || *m.url != '/' || !is_plain(m.url) ||
        (changes && strcmp(m.url, SCRATCH) != 0))
        return;
    int status = send_message(scope, port, m);
    bool writes = found.route && found.route->writes;
    for (int round = 1; round < 3 && status == 200 && !writes; round++)
        if (send_message(scope, port, m) != 200)
            fuzz_fail("a request that succeeded failed in round %d", round);

    /* The next input finds the models as this one did. */
    if (status == 201)
        request(scope, port, "DELETE", SCRATCH, "");
    if (status == 200 && writes && !changes)
        request(scope, port, "POST",
                scope_printf(scope, "/v2/repository/models/%s/load", found.named.name), "");
}

/* The request that follows the input ends the connection, unless it is taken for part of a body. */
void fuzz_http(const Trial *trial)
{
    enum { SILENCE_MS = 20 };
    Scope *scope = trial->scope;
    Fixture *f = fixture_for(scope, 0);
    f->config.read_only = true; /* so that each input finds the same models */
    Text bytes = {.scope = scope};
    text_append(&bytes, trial->bytes, trial->length);
    text_add(&bytes, "GET /healthz HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\n\r\n");
    Text replies = converse(scope, http_port(f->server), bytes.bytes, bytes.length, SILENCE_MS);
    static const char failure[] = "HTTP/1.1 500 Internal Server Error\r\n";
    if (memmem(replies.bytes, replies.length, failure, strlen(failure)))
        fuzz_fail("a reply is a 500: %.500s", replies.bytes);
    if (request(scope, http_port(f->server), "GET", "/healthz", "") != 200)
        fuzz_fail("the server no longer answers");
}

void fuzz_request(const Trial *trial)
{
    fuzz_protocol(trial, PROTOCOL_OWN);
}

void fuzz_tf_serving(const Trial *trial)
{
    fuzz_protocol(trial, PROTOCOL_TF_SERVING);
}

void fuzz_open_inference(const Trial *trial)
{
    fuzz_protocol(trial, PROTOCOL_OIP);
}

void fuzz_um_bridge(const Trial *trial)
{
    fuzz_protocol(trial, PROTOCOL_UM_BRIDGE);
}
