/* Just enough HTTP/1.1 to talk to the server that start_server() started. */
#pragma once

#include "engine/base/json.h"
#include "tests/server/process.h"
#include "tests/support/tensors.h"

typedef struct {
    int status;
    const char *head, *body;
    const cJSON *json;
    size_t length; /* of the body */
} Response;

/* Returns a socket. */
int client_connect(void);
void client_send(int fd, const char *bytes);
void client_send_bytes(int fd, const char *bytes, size_t length);
/* `line` is a method and a path. `headers` are whole lines, and without a Host it is localhost. */
void client_send_head(int fd, const char *line, const char *headers);
/* The body is JSON with single quotes. */
void client_send_request(int fd, const char *line, const char *headers, const char *body);
Response client_receive(int fd);
/* The same without parsing it. */
Response client_receive_bytes(int fd);
/* Waits for a reply or the end of the connection, and tells which came. */
bool client_is_dropped(int fd);
/* Closes with a reset, as when a client is killed. */
void client_abort(int fd);

/* One request on a connection of its own. */
Response http(const char *line, const char *headers, const char *body);
/* The same with any bytes, in both directions: the reply is not parsed. */
Response http_bytes(const char *line, const char *headers, const void *body, size_t length);
/* These two must get a 200. */
Response get(const char *path);
Response post_run(const char *body);

/* The member at a path such as "devices/0/runs", which must exist. */
const cJSON *member(Response response, const char *path);
int member_int(Response response, const char *path);
void expect_member(Response response, const char *path, const char *tensor);
/* `path` and `part` of the message may be NULL. */
void expect_refusal(Response response, int status, const char *code, const char *path,
                    const char *part);
