/* Describing models. */
#include "server/api/models.h"

#include "engine/base/number.h"
#include "server/api/routes.h"
#include "server/codec/pictures.h"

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

static void write_labels(Text *json, const char *labels)
{
    text_add(json, ",\"versionLabels\":[\"");
    for (const char *at = labels; *at; at++) /* none needs an escape */
        text_printf(json, *at == ' ' ? "\",\"" : "%c", *at);
    text_add(json, "\"]");
}

void model_status_write(Text *json, const ModelStatus *status, bool graph)
{
    text_add(json, "{\"name\":");
    text_quote(json, status->name);
    text_printf(json, ",\"version\":%ld,\"state\":\"%s\"", status->version,
                model_state_name(status->state));
    if (status->labels)
        write_labels(json, status->labels);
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
        model_status_write(&exchange->reply, &all->at[i], false);
    }
    text_add(&exchange->reply, "]}\n");
}

void route_models(Exchange *exchange)
{
    ModelStatusList all = exchange_list_models(exchange, NULL);
    size_t bytes = 0;
    for (int i = 0; i < all.count; i++)
        bytes += all.at[i].model ? model_info(all.at[i].model)->signature_bytes : sizeof(Error);
    exchange->state = scope_copy(exchange->scope, &all, sizeof all);
    exchange_then(exchange, bytes, write_models);
}

static void write_graph(Exchange *exchange)
{
    model_status_write(&exchange->reply, exchange->model, true);
    text_add(&exchange->reply, "\n");
}

void route_model_graph(Exchange *exchange)
{
    exchange_then(exchange, model_info(exchange->model->model)->graph_bytes, write_graph);
}
