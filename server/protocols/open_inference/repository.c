/* Triton's extensions to the Open Inference Protocol that list, load and count models. */
#include "server/codec/members.h"
#include "server/protocols/open_inference/routes.h"

#include <string.h>

/* NULL for an empty body. */
static const cJSON *read_body(Exchange *exchange)
{
    Scanner s = scanner_create(exchange->scope, exchange->body, exchange->body_length);
    if (scan_peek(&s) != '{' && s.at != s.end)
        scan_expected(&s, "an object");
    const cJSON *body = s.at == s.end ? NULL : members_tree(&s);
    scan_end(&s);
    return body;
}

static void begin_entry(Text *json, const ModelStatus *status, bool first)
{
    text_add(json, first ? "{\"name\":" : ",{\"name\":");
    text_quote(json, status->name);
    text_printf(json, ",\"version\":\"%ld\"", status->version);
}

void oip_index(Exchange *exchange)
{
    static const char *const states[] = {[MODEL_LOADING] = "LOADING",
                                         [MODEL_READY] = "READY",
                                         [MODEL_FAILED] = "UNAVAILABLE",
                                         [MODEL_UNLOADED] = "UNAVAILABLE"};
    bool only_ready = members_flag(exchange->scope, read_body(exchange), "ready", false);
    ModelStatusList all = exchange_list_models(exchange, NULL);
    Text *json = &exchange->reply;
    text_add(json, "[");
    for (int i = 0, listed = 0; i < all.count; i++) {
        const ModelStatus *status = &all.at[i];
        if (only_ready && !status->model)
            continue;
        begin_entry(json, status, listed++ == 0);
        text_printf(json, ",\"state\":\"%s\",\"reason\":", states[status->state]);
        text_quote(json, status->reason                    ? status->reason
                         : status->state == MODEL_UNLOADED ? "unloaded"
                                                           : "");
        text_add(json, "}");
    }
    text_add(json, "]\n");
}

/* The versions on the disk, of which there must be one. */
static ModelStatusList refresh(Exchange *exchange, bool forced)
{
    store_refresh(exchange->services->store, exchange->scope, exchange->named.name, forced);
    ModelStatusList versions = exchange_list_models(exchange, exchange->named.name);
    require(exchange, versions.count, ERR_NOT_FOUND, "there is no model \"%.100s\"",
            exchange->named.name);
    return versions;
}

static void load(Exchange *exchange)
{
    ModelStatusList versions = refresh(exchange, true);
    for (const ModelStatus *status = versions.at; status < versions.at + versions.count; status++)
        require(exchange, !status->reason, ERR_INVALID_MODEL,
                "version %ld of \"%.80s\" did not load: %.280s", status->version, status->name,
                status->reason);
    text_add(&exchange->reply, "{}\n");
}

void oip_load(Exchange *exchange)
{
    const cJSON *parameters = json_get(read_body(exchange), "parameters"), *parameter;
    require(exchange, !parameters || cJSON_IsObject(parameters), ERR_INVALID_REQUEST,
            "parameters must be an object, not %s", json_kind(parameters));
    cJSON_ArrayForEach (parameter, parameters)
        require(exchange, strncmp(parameter->string, "file:", 5) != 0, ERR_INVALID_REQUEST,
                "a load takes no \"file:\" parameters; PUT /v1/models/NAME stores a model");
    require(exchange, !json_get(parameters, "config"), ERR_INVALID_REQUEST,
            "a load takes no config, since a model's follows from its files");
    exchange_then_in_store(exchange, exchange->named.name, load);
}

static void unload(Exchange *exchange)
{
    refresh(exchange, false); /* or the next scan would take files not yet read for a change */
    store_unload(exchange->services->store, exchange->named.name);
    text_add(&exchange->reply, "{}\n");
}

/* A model is a copy of its base, so none has dependents. */
void oip_unload(Exchange *exchange)
{
    read_body(exchange);
    exchange_then_in_store(exchange, exchange->named.name, unload);
}

static void write_tally(Text *json, const Tally *tally)
{
    static const char *const names[SPAN_COUNT] = {"success", "fail", "compute_input",
                                                  "compute_infer", "compute_output"};
    long long successes = tally->spans[SPAN_SUCCESS].count;
    text_printf(json,
                ",\"last_inference\":%lld,\"inference_count\":%lld,\"execution_count\":%lld,"
                "\"inference_stats\":{",
                (long long)tally->latest_ms, (long long)tally->rows, successes);
    for (int i = 0; i < SPAN_COUNT; i++)
        text_printf(json, "\"%s\":{\"count\":%lld,\"ns\":%.0f},", names[i],
                    (long long)tally->spans[i].count, tally->spans[i].seconds * 1e9);
    text_printf(json,
                "\"queue\":{\"count\":%lld,\"ns\":0},\"cache_hit\":{\"count\":0,\"ns\":0},"
                "\"cache_miss\":{\"count\":0,\"ns\":0}},"
                "\"response_stats\":{},\"batch_stats\":[],\"memory_usage\":[]}",
                successes);
}

void oip_statistics(Exchange *exchange)
{
    ModelStatusList all = exchange_list_models(exchange, exchange->named.name);
    Text *json = &exchange->reply;
    text_add(json, "{\"model_stats\":[");
    for (int i = 0, listed = 0; i < all.count; i++) {
        if (!all.at[i].model || !exchange_names_version(exchange, &all.at[i]))
            continue;
        Tally tally =
            statistics_of(exchange->services->statistics, all.at[i].name, all.at[i].version);
        begin_entry(json, &all.at[i], listed++ == 0);
        write_tally(json, &tally);
    }
    text_add(json, "]}\n");
}
