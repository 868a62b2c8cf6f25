#include "tests/server/client.h"

#include "tests/support/test.h"

#include <ctype.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

int client_connect(void)
{
    struct sockaddr_in address = {.sin_family = AF_INET,
                                  .sin_port = htons((uint16_t)server_port()),
                                  .sin_addr = {htonl(INADDR_LOOPBACK)}};
    int fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    ck_assert_int_ge(fd, 0);
    ck_assert_int_eq(connect(fd, (struct sockaddr *)&address, sizeof address), 0);
    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    return fd;
}

void client_send_bytes(int fd, const char *bytes, size_t length)
{
    for (size_t left = length; left > 0;) {
        ssize_t sent = send(fd, bytes, left, MSG_NOSIGNAL);
        ck_assert_msg(sent > 0, "the server hung up with %zu bytes to go", left);
        bytes += sent;
        left -= (size_t)sent;
    }
}

void client_send(int fd, const char *bytes)
{
    client_send_bytes(fd, bytes, strlen(bytes));
}

void client_send_head(int fd, const char *line, const char *headers)
{
    client_send(fd, FORMAT("%s HTTP/1.1\r\n%s%s\r\n", line,
                           strstr(headers, "Host:") ? "" : "Host: localhost\r\n", headers));
}

void client_send_request(int fd, const char *line, const char *headers, const char *body)
{
    client_send_head(fd, line, FORMAT("%sContent-Length: %zu\r\n", headers, strlen(body)));
    client_send(fd, requote(body));
}

static void receive_into(Text *text, int fd, size_t length)
{
    ck_assert_msg(recv(fd, text_room(text, length), length, MSG_WAITALL) == (ssize_t)length,
                  "the server hung up before the end of its reply");
    text->length += length;
}

Response client_receive_bytes(int fd)
{
    Text head = {.scope = test_scope}, body = {.scope = test_scope};
    while (!strstr(text_string(&head), "\r\n\r\n"))
        receive_into(&head, fd, 1);
    const char *length = strstr(head.bytes, "\nContent-Length:");
    if (length)
        receive_into(&body, fd, strtoul(strchr(length, ':') + 1, NULL, 10));
    return (Response){(int)strtol(head.bytes + strlen("HTTP/1.1"), NULL, 10), head.bytes,
                      text_string(&body), NULL, body.length};
}

Response client_receive(int fd)
{
    Response response = client_receive_bytes(fd);
    response.json = response.length ? json_parse(test_scope, response.body) : NULL;
    return response;
}

bool client_is_dropped(int fd)
{
    return recv(fd, &(char){0}, 1, MSG_PEEK) <= 0;
}

void client_abort(int fd)
{
    setsockopt(fd, SOL_SOCKET, SO_LINGER, &(struct linger){.l_onoff = 1}, sizeof(struct linger));
    close(fd);
}

Response http(const char *line, const char *headers, const char *body)
{
    int fd = client_connect();
    client_send_request(fd, line, headers, body);
    Response response = client_receive(fd);
    close(fd);
    return response;
}

Response http_bytes(const char *line, const char *headers, const void *body, size_t length)
{
    int fd = client_connect();
    client_send_head(fd, line, FORMAT("%sContent-Length: %zu\r\n", headers, length));
    client_send_bytes(fd, body, length);
    Response response = client_receive_bytes(fd);
    close(fd);
    return response;
}

static Response succeeded(Response response)
{
    ck_assert_msg(response.status == 200, "got %d: %s", response.status, response.body);
    return response;
}

Response get(const char *path)
{
    return succeeded(http(FORMAT("GET %s", path), "", ""));
}

Response post_run(const char *body)
{
    return succeeded(
        http("POST /v1/run", "Content-Type: application/x-www-form-urlencoded\r\n", body));
}

const cJSON *member(Response response, const char *path)
{
    const cJSON *json = response.json;
    for (char *rest = FORMAT("%s", path), *key; (key = strtok_r(rest, "/", &rest));)
        json = isdigit((unsigned char)*key) ? cJSON_GetArrayItem(json, (int)strtol(key, NULL, 10))
                                            : cJSON_GetObjectItemCaseSensitive(json, key);
    ck_assert_msg(json, "there is no %s in %.1000s", path, response.body);
    return json;
}

int member_int(Response response, const char *path)
{
    return member(response, path)->valueint;
}

void expect_member(Response response, const char *path, const char *tensor)
{
    char *json = cJSON_PrintUnformatted(member(response, path));
    scope_defer(test_scope, cJSON_free, json);
    expect_tensor(path, tensor_from(json), tensor_from(tensor), TO_ROUNDING);
}

void expect_refusal(Response response, int status, const char *code, const char *path,
                    const char *part)
{
    EXPECT(response.status == status && !strcmp(member(response, "code")->valuestring, code) &&
               (!path || !strcmp(member(response, "path")->valuestring, path)) &&
               (!part || strstr(member(response, "error")->valuestring, part)),
           "wanted %d %s at \"%s\" with \"%s\", got %d %s", status, code, path ? path : "",
           part ? part : "", response.status, response.body);
}
