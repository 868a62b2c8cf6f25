/* The routes that serve the playground's files. tests/browser/ tests what the files do. */
#include "server/api/assets.h"
#include "tests/server/client.h"
#include "tests/support/test.h"

static void expect_header(Response response, const char *part)
{
    EXPECT(strstr(response.head, part), "there is no \"%s\" in:\n%s", part, response.head);
}

TEST(the_playground_s_files_need_no_key_and_carry_their_type_and_a_policy)
{
    static const struct {
        const char *path, *file, *type;
    } FILES[] = {
        {"/", "index.html", "text/html; charset=utf-8"},
        {"/?from=a-link", "index.html", "text/html; charset=utf-8"},
        {"/playground/main.js", "main.js", "text/javascript; charset=utf-8"},
        {"/playground/page.css", "page.css", "text/css; charset=utf-8"},
        {"/playground/icon.svg", "icon.svg", "image/svg+xml"},
        {"/playground/request/page.js", "request/page.js", "text/javascript; charset=utf-8"},
        {"/playground/README.md", "README.md", "text/plain; charset=utf-8"},
        {"/playground/docs/api.md", "docs/api.md", "text/plain; charset=utf-8"},
    };
    start_server("--api-key secret");
    for (int i = 0; i < COUNT_OF(FILES); i++) {
        Response response = http_bytes(FORMAT("GET %s", FILES[i].path), "", "", 0);
        ck_assert_int_eq(response.status, 200);
        ck_assert(!strcmp(response.body, asset_text(FORMAT("playground/%s", FILES[i].file))));
        expect_header(response, FORMAT("Content-Type: %s\r\n", FILES[i].type));
        expect_header(response, "X-Content-Type-Options: nosniff");
        expect_header(response, "Cache-Control: no-cache");
        expect_header(response, "Content-Security-Policy: default-src 'none'; script-src 'self';");
        expect_header(response, "frame-ancestors 'none'");
        ck_assert_ptr_null(strstr(response.head, "unsafe"));
    }
}

TEST(nothing_else_is_served_under_the_playground)
{
    static const char *const NAMES[] = {
        "",    "absent.js", "main",       "MAIN.JS",   "main.js/",    "/main.js",
        ".js", "%s%n.js",   "index.html", "./main.js", "%2e%2e/x.js", "../playground/main.js",
    };
    start_server("");
    for (int i = 0; i < COUNT_OF(NAMES); i++)
        expect_refusal(http(FORMAT("GET /playground/%s", NAMES[i]), "", ""), 404, "not_found", NULL,
                       "the playground is at /");
    expect_refusal(http("POST /", "", "{}"), 405, "method_not_allowed", NULL, NULL);
    expect_refusal(http("GET /", "Host: example.com\r\n", ""), 403, "forbidden", NULL, NULL);
}
