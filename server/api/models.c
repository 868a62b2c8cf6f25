/* Storing, removing and describing models. */
#include "engine/base/json.h"
#include "server/api/request_read.h"

static void write_status(Text *json, const ModelStatus *status, bool graph)
{
    text_add(json, "{\"name\":");
    text_quote(json, status->name);
    text_printf(json, ",\"version\":%ld,\"state\":\"%s\"", status->version,
                model_state_name(status->state));
    if (status->reason) {
        text_add(json, ",\"reason\":");
        text_quote(json, status->reason);
    }
    if (status->model) {
        const ModelInfo *info = model_info(status->model);
        text_printf(json, ",\"format\":\"%s\",\"weightBytes\":%zu,", info->format,
                    info->weight_bytes);
        model_describe(status->model, json, graph);
    }
    text_add(json, "}");
}

void route_models(Exchange *exchange)
{
    ModelStatusList all = store_list(exchange->store, exchange->scope, NULL);
    text_add(&exchange->reply, "{\"models\":[");
    for (int i = 0; i < all.count; i++) {
        text_add(&exchange->reply, i ? "," : "");
        write_status(&exchange->reply, &all.at[i], false);
    }
    text_add(&exchange->reply, "]}\n");
}

void route_model_graph(Exchange *exchange)
{
    const ModelStatus *status =
        exchange_model(exchange, exchange->model_name, exchange->model_version);
    if (status) {
        write_status(&exchange->reply, status, true);
        text_add(&exchange->reply, "\n");
    }
}

static void put(Exchange *exchange)
{
    Scope *scope = exchange->scope;
    Request *request = request_read(exchange, NULL, true);
    const cJSON *base = json_get(json_parse(scope, request->skeleton), "base");
    if (base) {
        exchange->awaited = json_string(scope, base, path_key(scope, NULL, "base"), "base");
        store_refresh(exchange->store, exchange->awaited, false);
        request->model = exchange_model(exchange, exchange->awaited, -1)->model;
    }
    Text file = {.scope = scope};
    Model *model = model_compose(exchange->engine, scope, request, &file);
    scope->at = NULL;
    exchange->status =
        store_put(exchange->store, scope, exchange->model_name, model, &file) ? 200 : 201;
    write_status(&exchange->reply,
                 &(ModelStatus){exchange->model_name, 1, MODEL_READY, NULL, model}, false);
    text_add(&exchange->reply, "\n");
}

void route_model_put(Exchange *exchange)
{
    exchange->chore = put;
}

static void remove_model(Exchange *exchange)
{
    store_delete(exchange->store, exchange->scope, exchange->model_name);
    text_add(&exchange->reply, "{\"deleted\":");
    text_quote(&exchange->reply, exchange->model_name);
    text_add(&exchange->reply, "}\n");
}

void route_model_delete(Exchange *exchange)
{
    exchange->chore = remove_model;
}
