/* The table of routes, the small ones among them, and the form of errors. */
#include "server/exchange.h"

#include <stdlib.h>
#include <string.h>

// clang-format off
static const Route ROUTES[] = {
    {"POST", "/v1/run", route_run},
    {"GET", "/healthz", route_health, .open = true},
    {"GET", "/readyz", route_ready, .open = true},
    {"GET", "/v1/ops", route_ops},
    {"GET", "/v1/devices", route_devices},
    {"GET", "/v1/models", route_models},
    {"POST", "/v1/models/{model}{version}:run", route_model_run},
    {"GET", "/v1/models/{model}{version}/graph", route_model_graph},
    {"PUT", "/v1/models/{model}", route_model_put},
    {"DELETE", "/v1/models/{model}", route_model_delete},
};
// clang-format on

static const struct {
    int status;
    const char *name;
} ERRORS[] = {
    [ERR_INVALID_JSON] = {400, "invalid_json"},
    [ERR_INVALID_REQUEST] = {400, "invalid_request"},
    [ERR_INVALID_TENSOR] = {400, "invalid_tensor"},
    [ERR_INVALID_ATTR] = {400, "invalid_attr"},
    [ERR_UNKNOWN_FIELD] = {400, "unknown_field"},
    [ERR_UNKNOWN_OP] = {400, "unknown_op"},
    [ERR_UNKNOWN_NAME] = {400, "unknown_name"},
    [ERR_DUPLICATE] = {400, "duplicate"},
    [ERR_CYCLE] = {400, "cycle"},
    [ERR_SHAPE_MISMATCH] = {400, "shape_mismatch"},
    [ERR_DTYPE_MISMATCH] = {400, "dtype_mismatch"},
    [ERR_INVALID_VALUE] = {400, "invalid_value"},
    [ERR_UNAUTHORIZED] = {401, "unauthorized"},
    [ERR_FORBIDDEN] = {403, "forbidden"},
    [ERR_NOT_FOUND] = {404, "not_found"},
    [ERR_METHOD_NOT_ALLOWED] = {405, "method_not_allowed"},
    [ERR_CONFLICT] = {409, "conflict"},
    [ERR_INVALID_MODEL] = {400, "invalid_model"},
    [ERR_STORAGE] = {500, "storage_failure"},
    [ERR_LIMIT_EXCEEDED] = {413, "limit_exceeded"},
    [ERR_DEVICE] = {500, "device_failure"},
    [ERR_UNAVAILABLE] = {503, "unavailable"},
    [ERR_DEADLINE] = {504, "deadline"},
};

int error_reply(Text *json, const Error *error)
{
    text_add(json, "{\"error\":");
    text_quote(json, error->message);
    text_printf(json, ",\"code\":\"%s\",\"path\":", ERRORS[error->code].name);
    text_quote(json, error->path);
    text_add(json, "}\n");
    return ERRORS[error->code].status;
}

static bool skip(const char **text, const char *prefix)
{
    bool found = !strncmp(*text, prefix, strlen(prefix));
    *text += found ? strlen(prefix) : 0;
    return found;
}

static bool matches(Exchange *exchange, const char *pattern, const char *url)
{
    const char *name = NULL;
    size_t name_length = 0;
    long version = -1;
    while (*pattern) {
        if (*pattern == '{' && skip(&pattern, "{model}")) {
            name = url;
            url += name_length = strcspn(url, "/:");
        } else if (*pattern == '{' && skip(&pattern, "{version}")) {
            size_t digits = skip(&url, "/versions/") ? strspn(url, "0123456789") : 0;
            version = digits ? strtol(url, NULL, 10) : -1;
            url += digits;
        } else if (*pattern++ != *url++) {
            return false;
        }
    }
    if (*url || (name && name_length == 0))
        return false;
    exchange->model_name =
        name ? scope_printf(exchange->scope, "%.*s", (int)name_length, name) : NULL;
    exchange->model_version = version;
    return true;
}

void route_find(Exchange *exchange, const char *method, const char *url, const char **allowed)
{
    Scope *scope = exchange->scope;
    Text methods = {.scope = scope};
    for (const Route *route = ROUTES; route < ROUTES + COUNT_OF(ROUTES); route++) {
        if (!matches(exchange, route->pattern, url))
            continue;
        exchange->route = route;
        if (!strcmp(strcmp(method, "HEAD") ? method : "GET", route->method))
            return;
        text_printf(&methods, methods.length ? ", %s" : "%s", route->method);
    }
    *allowed = text_string(&methods);
    require(exchange, !methods.length, ERR_METHOD_NOT_ALLOWED, "%.120s takes %s, not %.20s", url,
            *allowed, method);
    Suggestion suggestion = {.typed = url};
    for (int i = 0; i < COUNT_OF(ROUTES); i++)
        suggestion_offer(&suggestion, ROUTES[i].pattern);
    scope_fail(scope, ERR_NOT_FOUND, "there is nothing at %.80s%s", url,
               suggestion.nearest ? suggestion_text(scope, &suggestion)
                                  : "; graphs go to POST /v1/run");
}

void route_health(Exchange *exchange)
{
    text_add(&exchange->reply, "{\"status\":\"ok\"}\n");
}

/* The server listens only once its workers are up, and refuses this route while it stops. */
void route_ready(Exchange *exchange)
{
    require(exchange, store_settled(exchange->store), ERR_UNAVAILABLE,
            "the models are still loading");
    text_add(&exchange->reply, "{\"status\":\"ready\"}\n");
}

void route_ops(Exchange *exchange)
{
    text_add(&exchange->reply, "{\"ops\":");
    engine_describe_ops(&exchange->reply);
    text_add(&exchange->reply, "}\n");
}

void route_devices(Exchange *exchange)
{
    Text *json = &exchange->reply;
    text_add(json, "{\"devices\":[");
    DeviceStatus device;
    for (int i = 0; engine_device(exchange->engine, i, &device); i++) {
        text_add(json, i ? ",{\"name\":" : "{\"name\":");
        text_quote(json, device.name);
        text_add(json, ",\"driver\":");
        text_quote(json, device.driver);
        text_printf(json,
                    ",\"software\":%s,\"workers\":%d,\"runs\":%llu,\"dispatches\":%llu,"
                    "\"shadersCompiled\":%llu,\"weightBytesUploaded\":%llu}",
                    device.software ? "true" : "false", device.workers,
                    (unsigned long long)device.jobs, (unsigned long long)device.dispatches,
                    (unsigned long long)device.shaders_compiled,
                    (unsigned long long)device.weight_bytes_uploaded);
    }
    text_printf(json, "],\"plansCompiled\":%llu}\n",
                (unsigned long long)engine_plans_compiled(exchange->engine));
}
