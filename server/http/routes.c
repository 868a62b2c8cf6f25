#include "server/http/routes.h"

#include "server/api/routes.h"
#include "server/explain/route.h"
#include "server/http/metrics_page.h"
#include "server/protocols/open_inference/routes.h"
#include "server/protocols/tf_serving/routes.h"
#include "server/protocols/um_bridge/routes.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

// clang-format off
const Route ROUTES[] = {
    {"POST", "/v1/run", route_run},
    {"GET", "/healthz", route_health, .open_to = ROLE_NONE},
    {"GET", "/readyz", route_ready, .open_to = ROLE_NONE, .readiness = true},
    {"GET", "/metrics", route_metrics},
    {"GET", "/", route_playground, .open_to = ROLE_NONE},
    {"GET", "/playground/{rest}", route_playground, .open_to = ROLE_NONE},
    {"GET", "/openapi.json", route_openapi, .open_to = ROLE_PREDICT},
    {"GET", "/v1/ops", route_ops},
    {"GET", "/v1/devices", route_devices},
    {"GET", "/v1/models", route_models, .open_to = ROLE_PREDICT},
    {"POST", "/v1/models/{model}{version}:run", route_run, .open_to = ROLE_PREDICT, .runs = true, .needs_model = true},
    {"POST", "/v1/models/{model}{version}:explain", route_explain, .open_to = ROLE_EXPLAIN, .runs = true, .needs_model = true},
    {"GET", "/v1/models/{model}{version}/graph", route_model_graph, .needs_model = true},
    {"PUT", "/v1/models/{model}", route_model_put, .writes = true},
    {"PUT", "/v1/models/{model}/{file}.onnx", route_model_upload, .writes = true, .spools = true},
    {"DELETE", "/v1/models/{model}", route_model_delete, .writes = true},
    {"PUT", "/v1/models/{model}/versions/{number}", route_model_put, .writes = true},
    {"PUT", "/v1/models/{model}/versions/{number}/{file}.onnx", route_model_upload, .writes = true, .spools = true},
    {"DELETE", "/v1/models/{model}/versions/{number}", route_model_delete, .writes = true},
    {"PUT", "/v1/models/{model}/labels/{label}", route_label_put, .writes = true},
    {"DELETE", "/v1/models/{model}/labels/{label}", route_model_delete, .writes = true},

    {"POST", "/v1/models/{model}{version}:predict", tf_predict, PROTOCOL_TF_SERVING, .open_to = ROLE_PREDICT, .runs = true, .needs_model = true},
    {"GET", "/v1/models/{model}{version}", tf_status, PROTOCOL_TF_SERVING, .open_to = ROLE_PREDICT},
    {"GET", "/v1/models/{model}{version}/metadata", tf_metadata, PROTOCOL_TF_SERVING, .open_to = ROLE_PREDICT, .needs_model = true},
    {"POST", "/v1/models/{model}{version}:classify", tf_refuse_examples, PROTOCOL_TF_SERVING, .needs_model = true},
    {"POST", "/v1/models/{model}{version}:regress", tf_refuse_examples, PROTOCOL_TF_SERVING, .needs_model = true},

    {"POST", "/v2/models/{model}{version}/infer", oip_infer, PROTOCOL_OIP, .open_to = ROLE_PREDICT, .runs = true, .needs_model = true},
    {"GET", "/v2", oip_server, PROTOCOL_OIP, .open_to = ROLE_PREDICT},
    {"GET", "/v2/health/live", oip_live, PROTOCOL_OIP, .open_to = ROLE_NONE},
    {"GET", "/v2/health/ready", oip_ready, PROTOCOL_OIP, .open_to = ROLE_NONE, .readiness = true},
    {"GET", "/v2/models/stats", oip_statistics, PROTOCOL_OIP},
    {"GET", "/v2/models/{model}{version}", oip_metadata, PROTOCOL_OIP, .open_to = ROLE_PREDICT, .needs_model = true},
    {"GET", "/v2/models/{model}{version}/ready", oip_model_ready, PROTOCOL_OIP, .open_to = ROLE_PREDICT, .needs_model = true, .asks = true},
    {"GET", "/v2/models/{model}{version}/config", oip_config, PROTOCOL_OIP, .open_to = ROLE_PREDICT, .needs_model = true},
    {"GET", "/v2/models/{model}{version}/stats", oip_statistics, PROTOCOL_OIP, .needs_model = true},
    {"POST", "/v2/repository/index", oip_index, PROTOCOL_OIP},
    {"POST", "/v2/repository/models/{model}/load", oip_load, PROTOCOL_OIP, .writes = true},
    {"POST", "/v2/repository/models/{model}/unload", oip_unload, PROTOCOL_OIP, .writes = true},

    {"GET", "/Info", um_info, PROTOCOL_UM_BRIDGE, .open_to = ROLE_PREDICT},
    {"POST", "/ModelInfo", um_model_info, PROTOCOL_UM_BRIDGE, .open_to = ROLE_PREDICT},
    {"POST", "/InputSizes", um_input_sizes, PROTOCOL_UM_BRIDGE, .open_to = ROLE_PREDICT},
    {"POST", "/OutputSizes", um_output_sizes, PROTOCOL_UM_BRIDGE, .open_to = ROLE_PREDICT},
    {"POST", "/Evaluate", um_evaluate, PROTOCOL_UM_BRIDGE, .open_to = ROLE_PREDICT, .runs = true},
    {"POST", "/Gradient", um_gradient, PROTOCOL_UM_BRIDGE, .runs = true},
    {"POST", "/ApplyJacobian", um_apply_jacobian, PROTOCOL_UM_BRIDGE, .runs = true},
    {"POST", "/ApplyHessian", um_apply_hessian, PROTOCOL_UM_BRIDGE, .runs = true},
    {"POST", "/TestShMem", um_refuse_shared_memory, PROTOCOL_UM_BRIDGE, .open_to = ROLE_PREDICT},
    {"POST", "/EvaluateShMem", um_refuse_shared_memory, PROTOCOL_UM_BRIDGE},
    {"POST", "/GradientShMem", um_refuse_shared_memory, PROTOCOL_UM_BRIDGE},
    {"POST", "/ApplyJacobianShMem", um_refuse_shared_memory, PROTOCOL_UM_BRIDGE},
    {"POST", "/ApplyHessianShMem", um_refuse_shared_memory, PROTOCOL_UM_BRIDGE},
    {0},
};
// clang-format on

typedef struct {
    const char *name, *label, *rest; /* NULL if the URL has none */
    long version;
} Match;

/* TensorFlow Serving's fixed words match in any case. */
static int compare(const Route *route, const char *a, const char *b, size_t length)
{
    return (route->protocol == PROTOCOL_TF_SERVING ? strncasecmp : strncmp)(a, b, length);
}

static bool skip(const Route *route, const char **text, const char *prefix)
{
    bool found = !compare(route, *text, prefix, strlen(prefix));
    *text += found ? strlen(prefix) : 0;
    return found;
}

static size_t name_length(const char *text)
{
    return strcspn(text, "/:");
}

static size_t match_number(const char *url, Match *match)
{
    match->version = strtol(url, NULL, 10);
    return strspn(url, "0123456789");
}

static bool matches(const Route *route, const char *url, Match *match)
{
    *match = (Match){.version = NO_VERSION};
    for (const char *pattern = route->pattern; *pattern;) {
        size_t length = strcspn(pattern, "{");
        if (length) {
            if (compare(route, pattern, url, length))
                return false;
            pattern += length;
        } else if (skip(route, &pattern, "{model}")) {
            length = name_length(match->name = url);
        } else if (skip(route, &pattern, "{label}")) {
            length = name_length(match->label = url);
        } else if (skip(route, &pattern, "{number}")) {
            length = match_number(url, match);
        } else if (skip(route, &pattern, "{file}")) {
            length = strchr(url, '/') ? 0 : MAX(strlen(url), strlen(pattern)) - strlen(pattern);
        } else if (skip(route, &pattern, "{version}")) {
            bool labelled = skip(route, &url, "/labels/");
            if (!labelled && !skip(route, &url, "/versions/"))
                continue;
            /* Open Inference's clients have no other place for a label than the version's. */
            labelled |= route->protocol == PROTOCOL_OIP && isalpha((unsigned char)*url);
            length = labelled ? name_length(match->label = url) : match_number(url, match);
        } else {
            match->rest = url;
            return true;
        }
        if (length == 0)
            return false;
        url += length;
    }
    return !*url;
}

static const char *copy_name(Scope *scope, const char *text)
{
    return text ? scope_printf(scope, "%.*s", (int)name_length(text), text) : NULL;
}

bool route_find(Exchange *exchange, const char *method, const char *url)
{
    const Route *nearest = NULL;
    for (const Route *route = ROUTES; route->pattern; route++) {
        Match match;
        if (!matches(route, url, &match))
            continue;
        nearest = nearest ? nearest : route;
        if (strcmp(strcmp(method, "HEAD") ? method : "GET", route->method) != 0)
            continue;
        exchange->route = route;
        exchange->protocol = route->protocol;
        exchange->named = (ModelName){copy_name(exchange->scope, match.name), match.version,
                                      copy_name(exchange->scope, match.label)};
        exchange->rest = match.rest;
        return true;
    }
    exchange->protocol = nearest                    ? nearest->protocol
                         : !strncmp(url, "/v2/", 4) ? PROTOCOL_OIP
                                                    : PROTOCOL_OWN;
    return false;
}

void route_refuse(Exchange *exchange, const char *method, const char *url, const char **allowed)
{
    Scope *scope = exchange->scope;
    Text methods = {.scope = scope};
    Suggestion suggestion = {.typed = url};
    for (const Route *route = ROUTES; route->pattern; route++) {
        suggestion_offer(&suggestion, route->pattern);
        if (matches(route, url, &(Match){0}) && !strstr(text_string(&methods), route->method))
            text_printf(&methods, methods.length ? ", %s" : "%s", route->method);
    }
    *allowed = text_string(&methods);
    require(exchange, !methods.length, ERR_METHOD_NOT_ALLOWED, "%.120s takes %s, not %.20s", url,
            *allowed, method);
    scope_fail(scope, ERR_NOT_FOUND, "there is nothing at %.80s%s", url,
               suggestion.nearest ? suggestion_text(scope, &suggestion)
                                  : "; graphs go to POST /v1/run");
}
