/* Storing and removing models, their versions and their labels. */
#include "engine/base/json.h"
#include "server/api/models.h"
#include "server/api/request_read.h"
#include "server/api/routes.h"
#include "server/codec/members.h"
#include "server/codec/pictures.h"

#include <stdlib.h>
#include <string.h>

typedef struct {
    Request *request;
    ModelName base; /* may have no name */
} Put;

/* NAME, NAME/versions/N or NAME/labels/L. */
static ModelName read_base(Scope *scope, const cJSON *value)
{
    static const char versions[] = "/versions/", labels[] = "/labels/";
    const Path *path = path_key(scope, NULL, "base");
    const char *text = json_string(scope, value, path, "base"), *rest = strchrnul(text, '/');
    ModelName base = {scope_printf(scope, "%.*s", (int)(rest - text), text), NO_VERSION};
    const char *number = strncmp(rest, versions, strlen(versions)) ? "" : rest + strlen(versions);
    if (!strncmp(rest, labels, strlen(labels)))
        base.label = rest + strlen(labels);
    else if (*number && !number[strspn(number, "0123456789")])
        base.version = strtol(number, NULL, 10);
    else
        base.name = text;
    return base;
}

static void take_base(Exchange *exchange, const Put *put)
{
    store_refresh(exchange->services->store, exchange->scope, put->base.name, false);
    put->request->model = exchange_require_model(exchange, put->base)->model;
}

static void keep_model(Exchange *exchange, Model *model, FileContents file)
{
    exchange->scope->at = NULL;
    ModelName named = exchange->named;
    bool replaced = store_put(exchange->services->store, exchange->scope, named.name, named.version,
                              model, file);
    exchange->status = replaced ? 200 : 201;
    ModelStatus status = {named.name, named.version == NO_VERSION ? 1 : named.version, MODEL_READY,
                          NULL, model};
    ModelStatusList all = exchange_list_models(exchange, named.name);
    for (int i = 0; i < all.count; i++)
        status.labels = all.at[i].version == status.version ? all.at[i].labels : status.labels;
    model_status_write(&exchange->reply, &status, false);
    text_add(&exchange->reply, "\n");
}

/* A model that is its own base is read in the same task, so that no other PUT's change is lost. */
static void store_model(Exchange *exchange)
{
    const Put *put = exchange->state;
    if (put->base.name && !put->request->model)
        take_base(exchange, put);
    FileContents file;
    Model *model = model_compose(exchange->services->engine, exchange->scope, put->request, &file);
    keep_model(exchange, model, file);
}

static void take_other_base(Exchange *exchange)
{
    take_base(exchange, exchange->state);
    exchange_then_in_store(exchange, exchange->named.name, store_model);
}

static void read_put(Exchange *exchange)
{
    Scope *scope = exchange->scope;
    Put *put = exchange->state = NEW(scope, Put, 1);
    put->request = request_read(exchange, NULL, true);
    request_decode_pictures(scope, put->request);
    const char *text = put->request->text;
    const cJSON *base = text ? json_get(json_parse(scope, text), "base") : NULL;
    if (base)
        put->base = read_base(scope, base);
    if (base && strcmp(put->base.name, exchange->named.name) != 0)
        exchange_then_in_store(exchange, put->base.name, take_other_base);
    else
        store_model(exchange);
}

void route_model_put(Exchange *exchange)
{
    exchange_then_in_store(exchange, exchange->named.name, read_put);
}

static void store_upload(Exchange *exchange)
{
    FileContents file = {NULL, exchange->body, exchange->body_length};
    Model *model = model_import(exchange->services->engine, exchange->scope, &file);
    keep_model(exchange, model, file);
}

void route_model_upload(Exchange *exchange)
{
    exchange_then_in_store(exchange, exchange->named.name, store_upload);
}

static void remove_named(Exchange *exchange)
{
    Store *store = exchange->services->store;
    ModelName named = exchange->named;
    if (!(named.label ? store_label(store, exchange->scope, named.name,
                                    (VersionLabel){named.label, NO_VERSION})
                      : store_delete(store, exchange->scope, named.name, named.version)))
        exchange_refuse_unknown(exchange, named);
    const char *part = named.label ? scope_printf(exchange->scope, "/labels/%s", named.label)
                       : named.version != NO_VERSION
                           ? scope_printf(exchange->scope, "/versions/%ld", named.version)
                           : "";
    text_add(&exchange->reply, "{\"deleted\":");
    text_quote(&exchange->reply, scope_printf(exchange->scope, "%s%s", named.name, part));
    text_add(&exchange->reply, "}\n");
}

void route_model_delete(Exchange *exchange)
{
    exchange_then_in_store(exchange, exchange->named.name, remove_named);
}

/* The other protocols give versions as strings, and JavaScript cannot hold a long one otherwise. */
static long read_version(const Exchange *exchange)
{
    static const char *const names[] = {"version"};
    Scanner s = scanner_create(exchange->scope, exchange->body, exchange->body_length);
    Members members = {&s, NULL, names, COUNT_OF(names)};
    Text value = {exchange->scope};
    while (members_next(&members) >= 0)
        scan_copy(&s, &value);
    scan_end(&s);
    const char *digits = text_string(&value) + (*text_string(&value) == '"'),
               *end = digits + strspn(digits, "0123456789");
    require(exchange, end > digits && (!*end || *end == '"'), ERR_INVALID_REQUEST,
            "the body must give the version's number, as in {\"version\": 2}");
    return strtol(digits, NULL, 10);
}

/* A label moves only to a version that is ready, so that no request fails for it. */
static void move_label(Exchange *exchange)
{
    Store *store = exchange->services->store;
    const char *name = exchange->named.name;
    VersionLabel label = {exchange->named.label, read_version(exchange)};
    store_refresh(store, exchange->scope, name, false);
    ModelName meant = {name, label.version};
    exchange_require_model(exchange, meant);
    exchange->status = store_label(store, exchange->scope, name, label) ? 200 : 201;
    model_status_write(&exchange->reply, exchange_require_model(exchange, meant), false);
    text_add(&exchange->reply, "\n");
}

void route_label_put(Exchange *exchange)
{
    exchange_then_in_store(exchange, exchange->named.name, move_label);
}
