/* The playground's files: the page at the root, and what it loads under /playground/, which
 * includes the manual's pages. */
#include "server/api/assets.h"
#include "server/api/routes.h"

#include <string.h>

/* No HTML: the page's relative URLs work only from the root. */
static const struct {
    const char *suffix, *type;
} TYPES[] = {
    {".js", "text/javascript; charset=utf-8"},
    {".css", "text/css; charset=utf-8"},
    {".svg", "image/svg+xml"},
    {".md", "text/plain; charset=utf-8"},
};

/* The page holds the key and shows text from requests and models. So it may reach only this server,
 * run only these files, and never turn a string into markup. */
static const Header HEADERS[] = {
    {"Content-Security-Policy",
     "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
     "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
     "require-trusted-types-for 'script'"},
    {"X-Content-Type-Options", "nosniff"},
    {"Cache-Control", "no-cache"},
};

static const char *type_of(const char *name)
{
    const char *suffix = strrchr(name, '.');
    for (int i = 0; suffix && i < COUNT_OF(TYPES); i++)
        if (!strcmp(suffix, TYPES[i].suffix))
            return TYPES[i].type;
    return NULL;
}

void route_playground(Exchange *exchange)
{
    const char *name = exchange->rest ? exchange->rest : "index.html";
    const char *text = asset_text(scope_printf(exchange->scope, "playground/%s", name));
    exchange->content_type = exchange->rest ? type_of(name) : "text/html; charset=utf-8";
    require(exchange, text && exchange->content_type, ERR_NOT_FOUND,
            "there is nothing at /playground/%.80s; the playground is at /", name);
    for (int i = 0; i < COUNT_OF(HEADERS); i++)
        PUSH(exchange->scope, exchange->headers, HEADERS[i]);
    text_add(&exchange->reply, text);
}
