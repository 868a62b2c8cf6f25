/* Storing, removing and describing models. */
#include "engine/base/json.h"
#include "engine/base/number.h"
#include "server/api/request_read.h"
#include "server/api/routes.h"
#include "server/codec/pictures.h"

#include <string.h>

static void write_floats(Text *json, const char *key, const float *values, int count)
{
    text_printf(json, ",\"%s\":[", key);
    for (int i = 0; i < count; i++) {
        char digits[32];
        text_add(json, i ? "," : "");
        text_append(json, digits, (size_t)(number_write_float(digits, values[i]) - digits));
    }
    text_add(json, "]");
}

/* How the model's own settings prepare a picture, for the first input that can take one. */
static void write_picture(Text *json, const ModelInfo *info)
{
    for (const TensorSpec *spec = info->inputs.at; spec < info->inputs.at + info->inputs.count;
         spec++) {
        if (!spec->picture || !pictures_suit(spec))
            continue;
        ImageOptions o = pictures_options(spec);
        text_printf(json, ",\"picture\":{\"channels\":%d,\"channelsFirst\":%s", o.channels,
                    o.channels_first ? "true" : "false");
        if (o.height && o.width)
            text_printf(json, ",\"size\":[%d,%d]", o.height, o.width);
        text_printf(json, ",\"fit\":\"%s\",\"margin\":%g", o.fit == FIT_CROP ? "crop" : "stretch",
                    o.margin);
        write_floats(json, "range", (float[]){o.low, o.high}, 2);
        write_floats(json, "mean", o.mean, o.channels);
        write_floats(json, "std", o.std, o.channels);
        text_add(json, "}");
        return;
    }
}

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
        if (graph)
            write_picture(json, info);
    }
    text_add(json, "}");
}

static void write_models(Exchange *exchange)
{
    const ModelStatusList *all = exchange->state;
    text_add(&exchange->reply, "{\"models\":[");
    for (int i = 0; i < all->count; i++) {
        text_add(&exchange->reply, i ? "," : "");
        write_status(&exchange->reply, &all->at[i], false);
    }
    text_add(&exchange->reply, "]}\n");
}

void route_models(Exchange *exchange)
{
    ModelStatusList all = store_list(exchange->services->store, exchange->scope, NULL);
    size_t bytes = 0;
    for (int i = 0; i < all.count; i++)
        bytes += all.at[i].model ? model_info(all.at[i].model)->signature_bytes : sizeof(Error);
    exchange->state = scope_copy(exchange->scope, &all, sizeof all);
    exchange_then(exchange, bytes, write_models);
}

static void write_graph(Exchange *exchange)
{
    write_status(&exchange->reply, exchange->model, true);
    text_add(&exchange->reply, "\n");
}

void route_model_graph(Exchange *exchange)
{
    exchange_then(exchange, model_info(exchange->model->model)->graph_bytes, write_graph);
}

typedef struct {
    Request *request;
    const char *base; /* may be NULL */
} Put;

static void take_base(Exchange *exchange, const Put *put)
{
    store_refresh(exchange->services->store, exchange->scope, put->base, false);
    put->request->model = exchange_require_model(exchange, put->base, -1)->model;
}

static void keep_model(Exchange *exchange, Model *model, FileContents file)
{
    exchange->scope->at = NULL;
    bool replaced =
        store_put(exchange->services->store, exchange->scope, exchange->model_name, model, file);
    exchange->status = replaced ? 200 : 201;
    write_status(&exchange->reply,
                 &(ModelStatus){exchange->model_name, 1, MODEL_READY, NULL, model}, false);
    text_add(&exchange->reply, "\n");
}

/* A model that is its own base is read in the same task, so that no other PUT's change is lost. */
static void store_model(Exchange *exchange)
{
    const Put *put = exchange->state;
    if (put->base && !put->request->model)
        take_base(exchange, put);
    FileContents file;
    Model *model = model_compose(exchange->services->engine, exchange->scope, put->request, &file);
    keep_model(exchange, model, file);
}

static void take_other_base(Exchange *exchange)
{
    take_base(exchange, exchange->state);
    exchange_then_in_store(exchange, exchange->model_name, store_model);
}

static void read_put(Exchange *exchange)
{
    Scope *scope = exchange->scope;
    Put *put = exchange->state = NEW(scope, Put, 1);
    put->request = request_read(exchange, NULL, true);
    request_decode_pictures(scope, put->request);
    const char *text = put->request->text;
    const cJSON *base = text ? json_get(json_parse(scope, text), "base") : NULL;
    put->base = base ? json_string(scope, base, path_key(scope, NULL, "base"), "base") : NULL;
    if (put->base && strcmp(put->base, exchange->model_name) != 0)
        exchange_then_in_store(exchange, put->base, take_other_base);
    else
        store_model(exchange);
}

void route_model_put(Exchange *exchange)
{
    exchange_then_in_store(exchange, exchange->model_name, read_put);
}

static void store_upload(Exchange *exchange)
{
    FileContents file = {NULL, exchange->body, exchange->body_length};
    Model *model = model_import(exchange->services->engine, exchange->scope, &file);
    keep_model(exchange, model, file);
}

void route_model_upload(Exchange *exchange)
{
    exchange_then_in_store(exchange, exchange->model_name, store_upload);
}

static void remove_model(Exchange *exchange)
{
    store_delete(exchange->services->store, exchange->scope, exchange->model_name);
    text_add(&exchange->reply, "{\"deleted\":");
    text_quote(&exchange->reply, exchange->model_name);
    text_add(&exchange->reply, "}\n");
}

void route_model_delete(Exchange *exchange)
{
    exchange_then_in_store(exchange, exchange->model_name, remove_model);
}
