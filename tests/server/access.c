/* Keys, hosts, origins, TLS and the read-only server. */
#include "tests/server/shelf.h"
#include "tests/server/shell.h"
#include "tests/server/traffic.h"
#include "tests/support/test.h"

#include <signal.h>

typedef struct {
    const char *header;
    int status;
} Attempt;

static void expect_statuses(const Attempt *attempts, int count, const char *code)
{
    for (const Attempt *attempt = attempts; attempt < attempts + count; attempt++) {
        Response response = http("GET /v1/ops", FORMAT("%s\r\n", attempt->header), "");
        if (EXPECT(response.status == attempt->status, "%s got %d", attempt->header,
                   response.status) &&
            response.status != 200)
            expect_refusal(response, attempt->status, code, "", NULL);
    }
}

TEST(on_loopback_foreign_hosts_and_origins_are_kept_out)
{
    static const Attempt attempts[] = {
        {"Host: LOCALHOST:1234", 200},
        {"Host: 127.0.0.1", 200},
        {"Host: [::1]:80", 200},
        {"Host: two.example:80", 200},
        {"Origin: http://localhost:3000", 200},
        {"Host: other.example", 403},
        {"Host: localhost.other.example", 403},
        {"Host: localhost:80@other.example", 403},
        {"Host: local", 403},
        {"Origin: https://other.example", 403},
        {"Origin: http://127.0.0.1.other.example", 403},
        {"Origin: null", 403},
    };
    start_server("--allow-host one.example,two.example");
    expect_statuses(attempts, COUNT_OF(attempts), "forbidden");
}

TEST(a_key_once_set_is_needed_for_all_but_the_probes)
{
    static const Attempt attempts[] = {
        {"Authorization: Bearer sesame", 200},       {"authorization: bearer sesame", 200},
        {"Authorization: Bearer sesam", 401},        {"Authorization: Bearer SESAME", 401},
        {"Authorization: Bearer sesamesesame", 401}, {"Authorization: Bearer", 401},
        {"Authorization: Basic sesame", 401},
    };
    start_server("GRADSERVE_API_KEY=sesame");
    expect_statuses(attempts, COUNT_OF(attempts), "unauthorized");
    Response response = http("POST /v1/run", "", negation_of("1"));
    expect_refusal(response, 401, "unauthorized", "", "Bearer");
    ck_assert_ptr_nonnull(strstr(response.head, "WWW-Authenticate: Bearer"));
    ck_assert_int_eq(http("GET /metrics", "", "").status, 401);
    get("/healthz");
    get("/readyz");
}

static const char *const SAVED_KEYS[] = {"open sesame", "open sesame\n", "open sesame\r\n",
                                         "\357\273\277open sesame\r\n\r\n", "\n  open sesame \t\n"};

TEST_EACH(a_key_is_read_from_a_file_however_that_was_saved, COUNT_OF(SAVED_KEYS))
{
    static const Attempt attempts[] = {{"Authorization: Bearer open sesame", 200},
                                       {"Authorization: Bearer open sesame ", 200},
                                       {"Authorization: Bearer open", 401}};
    shelf_write_text("key", SAVED_KEYS[row]);
    start_server(FORMAT("--device cpu --api-key-file %s", shelf_path("key")));
    expect_statuses(attempts, COUNT_OF(attempts), "unauthorized");
}

static void expect_no_start(const char *arguments, int status, const char *part)
{
    const char *printed;
    int got = run_binary(FORMAT("--port 0 --device cpu %s", arguments), &printed);
    EXPECT(got == status && strstr(printed, part) && !strstr(printed, "sesame"), "%s gave %d: %s",
           arguments, got, printed);
}

TEST(a_doubtful_key_starts_no_server)
{
    const char *flag = FORMAT("--api-key-file %s", shelf_path("key"));
    expect_no_start(flag, 1, "No such file");
    shelf_write_text("key", " \r\n");
    expect_no_start(flag, 1, "holds no key");
    shelf_write_text("key", "sesame\nsesame\n");
    expect_no_start(flag, 1, "one line");
    shelf_write("key", "\xff\xfes\0e\0", 6);
    expect_no_start(flag, 1, "UTF-16");
    expect_no_start(FORMAT("%s GRADSERVE_API_KEY=sesame", flag), 2, "both set");
    expect_no_start("--api-kye=sesame", 2, "not a flag");
    expect_no_start("--api-key sesame --predict-key sesame", 1, "must differ");
    expect_no_start("--predict-key sesame --no-auth", 2, "everything");
    expect_no_start("--predict-key sesame --predict-key-file key", 2, "both set");
    expect_no_start("--predict-explain", 2, "needs --predict-key");
}

static void reload(void)
{
    kill(server_pid(), SIGHUP);
    await_log("reloaded");
}

TEST(sighup_changes_the_keys_unless_the_new_ones_are_doubtful)
{
    static const Attempt attempts[] = {{"Authorization: Bearer old", 401},
                                       {"Authorization: Bearer new", 200},
                                       {"Authorization: Bearer guest", 401},
                                       {"Authorization: Bearer visitor", 403}};
    static const char *const doubtful[] = {"", "one\ntwo", "visitor"};
    shelf_write_text("key", "old");
    shelf_write_text("other", "guest");
    start_server(FORMAT("--device cpu --api-key-file %s --predict-key-file %s", shelf_path("key"),
                        shelf_path("other")));
    int open = client_connect();
    client_send_request(open, "GET /v1/ops", "Authorization: Bearer old\r\n", "");
    ck_assert_int_eq(client_receive(open).status, 200);
    shelf_write_text("key", "new\n");
    shelf_write_text("other", "visitor\n");
    reload();
    client_send_request(open, "GET /v1/ops", "Authorization: Bearer old\r\n", "");
    ck_assert_int_eq(finish_request(open).status, 401);
    for (int i = 0; i <= COUNT_OF(doubtful); i++) {
        for (int k = 0; k < COUNT_OF(attempts); k++)
            ck_assert_int_eq(http("GET /v1/ops", FORMAT("%s\r\n", attempts[k].header), "").status,
                             attempts[k].status);
        if (i == COUNT_OF(doubtful))
            break;
        shelf_write_text("key", doubtful[i]);
        kill(server_pid(), SIGHUP);
        await_log("the keys stay as before");
    }
}

TEST(neither_the_key_nor_a_guess_at_it_is_logged)
{
    start_server("--api-key sesame");
    http("GET /v1/ops?key=sesame", "Authorization: Bearer sesame2\r\n", "");
    http(RUN, "Authorization: Bearer sesame\r\n", "{");
    await_log("status=400");
    ck_assert_ptr_nonnull(strstr(server_log(), "status=401"));
    ck_assert_ptr_null(strstr(server_log(), "sesame"));
}

static Response preflight(const char *origin)
{
    return http("OPTIONS /v1/run",
                FORMAT("Origin: %s\r\nAccess-Control-Request-Method: POST\r\n"
                       "Access-Control-Request-Headers: authorization, x-request-id\r\n",
                       origin),
                "");
}

static void expect_header(Response response, const char *header, bool present)
{
    EXPECT(!!strstr(response.head, header) == present, "%s: %s", header, response.head);
}

TEST(only_the_listed_origins_may_read_replies)
{
    static const char *const strangers[] = {"http://app.example", "https://app.example:1",
                                            "https://app.example.org", "https://app", "null"};
    start_server("--api-key sesame --cors-origin https://App.example/,http://b.example:81");
    Response asked = preflight("https://app.example");
    ck_assert_int_eq(asked.status, 204);
    expect_header(asked, "Access-Control-Allow-Origin: https://app.example\r", true);
    expect_header(asked, "Access-Control-Allow-Headers: authorization, x-request-id\r", true);
    expect_header(asked, "Access-Control-Allow-Methods: GET, HEAD, POST, PUT, DELETE\r", true);
    for (int keyed = 0; keyed < 2; keyed++) {
        Response response =
            http(RUN,
                 FORMAT("Origin: http://b.example:81\r\nAuthorization: Bearer %s\r\n",
                        keyed ? "sesame" : "x"),
                 negation_of("1"));
        ck_assert_int_eq(response.status, keyed ? 200 : 401);
        expect_header(response, "Access-Control-Allow-Origin: http://b.example:81\r", true);
        expect_header(response, "Access-Control-Expose-Headers: X-Request-Id", true);
        expect_header(response, "Vary: Origin", true);
    }
    for (int i = 0; i < COUNT_OF(strangers); i++) {
        Response response = preflight(strangers[i]);
        expect_refusal(response, 403, "forbidden", "", "--cors-origin");
        expect_header(response, "Access-Control", false);
    }
    expect_header(preflight("http://localhost:3000"), "Access-Control", false);
}

TEST(a_star_admits_any_origin_but_no_foreign_host)
{
    start_server("--cors-origin *");
    ck_assert_int_eq(preflight("https://any.example").status, 204);
    expect_refusal(http("GET /v1/ops", "Host: any.example\r\nOrigin: http://any.example\r\n", ""),
                   403, "forbidden", "", "Host");
}

TEST(an_origin_that_no_browser_would_send_starts_no_server)
{
    expect_no_start("--cors-origin app.example", 1, "origins such as");
    expect_no_start("--cors-origin https://app.example/page", 1, "origins such as");
    expect_no_start("--cors-origin https://*.example", 1, "origins such as");
}

TEST(a_read_only_server_runs_its_models_and_changes_none)
{
    static const char *const changes[] = {"PUT /v1/models/m", "PUT /v1/models/new",
                                          "DELETE /v1/models/m"};
    shelf_serve("");
    model_store("m", LINEAR);
    shelf_serve("--read-only");
    for (int i = 0; i < COUNT_OF(changes); i++)
        expect_refusal(http(changes[i], "", LINEAR), 403, "forbidden", "", "--read-only");
    ck_assert_int_eq(http("POST /v2/repository/models/m/unload", "", "").status, 403);
    ck_assert_int_eq(http("POST /v2/repository/models/m/load", "", "").status, 403);
    ck_assert_int_eq(http("POST /v2/repository/index", "", "").status, 200);
    expect_member(model_run("m", ONES), "outputs/y", "[[14, 26]]");
    ck_assert_int_eq(cJSON_GetArraySize(member(get("/v1/models"), "models")), 1);
}

/* Returns the flags that name the certificate and its key. */
static const char *make_certificate(const char *name)
{
    Outcome made =
        shell(FORMAT("openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes "
                     "-subj /CN=localhost -keyout %s.key -out %s.pem",
                     name, name));
    ck_assert_msg(made.status == 0, "%s", made.err);
    return FORMAT("--tls-cert %s.pem --tls-key %s.key", shelf_path(name), shelf_path(name));
}

static Outcome post_securely(const char *flags, const char *headers, const char *body)
{
    shelf_write_text("request", FORMAT("POST /v1/run HTTP/1.1\r\nHost: localhost\r\n"
                                       "Connection: close\r\n%s\r\n%s",
                                       headers, body));
    return shell(FORMAT("openssl s_client -quiet -verify_return_error -CAfile own.pem "
                        "-connect 127.0.0.1:%d %s < request",
                        server_port(), flags));
}

TEST(with_a_certificate_the_server_speaks_only_modern_tls)
{
    start_server(FORMAT("--max-body 1 %s", make_certificate("own")));
    ck_assert_ptr_nonnull(strstr(server_log(), "listening on https://"));
    const char *body = negation_of("[3]"),
               *length = FORMAT("Content-Length: %zu\r\n", strlen(body));
    ck_assert_ptr_nonnull(strstr(post_securely("-tls1_3", length, body).out, "\"data\":[-3]"));
    ck_assert_ptr_nonnull(strstr(post_securely("-tls1_2", length, body).out, "\"data\":[-3]"));
    ck_assert_str_eq(post_securely("-tls1_1 -cipher ALL:@SECLEVEL=0", length, body).out, "");
    ck_assert_ptr_nonnull(strstr(post_securely("", "Transfer-Encoding: chunked\r\n",
                                               FORMAT("200000\r\n%*s\r\n0\r\n\r\n", 2 << 20, ""))
                                     .out,
                                 "--max-body"));
    ck_assert_ptr_null(
        strstr(shell(FORMAT("bash -c 'exec 3<>/dev/tcp/127.0.0.1/%d; "
                            "printf \"GET /healthz HTTP/1.0\\r\\n\\r\\n\" >&3; cat <&3'",
                            server_port()))
                   .out,
               "HTTP"));
}

TEST(a_certificate_without_its_own_key_starts_no_server)
{
    make_certificate("other");
    const char *flags = make_certificate("own");
    expect_no_start(FORMAT("%s --tls-key %s", flags, shelf_path("other.key")), 1, "matching pair");
    expect_no_start(FORMAT("%s --tls-cert %s", flags, shelf_path("own.key")), 1, "matching pair");
    expect_no_start(FORMAT("%s --tls-key %s", flags, shelf_path("none")), 1,
                    "cannot read --tls-key");
    expect_no_start(FORMAT("--tls-cert %s", shelf_path("own.pem")), 2, "need each other");
}

/* The client trusts own.pem alone, whatever that is at the time. */
TEST(sighup_changes_the_certificate_unless_the_new_one_is_no_pair)
{
    start_server(make_certificate("own"));
    ck_assert_ptr_nonnull(strstr(post_securely("", "", "").out, "HTTP/1.1 400"));
    make_certificate("own");
    ck_assert_str_eq(post_securely("", "", "").out, "");
    reload();
    ck_assert_ptr_nonnull(strstr(post_securely("-tls1_3", "", "").out, "HTTP/1.1 400"));
    ck_assert_ptr_nonnull(strstr(post_securely("-tls1_2", "", "").out, "HTTP/1.1 400"));
    make_certificate("other");
    ck_assert_int_eq(shell("cp other.key own.key").status, 0);
    kill(server_pid(), SIGHUP);
    await_log("the certificate stays as before");
    ck_assert_ptr_nonnull(strstr(post_securely("", "", "").out, "HTTP/1.1 400"));
}
