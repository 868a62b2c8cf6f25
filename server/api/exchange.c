#include "server/api/exchange.h"

#include <strings.h>

const char *exchange_header(const Exchange *exchange, const char *name)
{
    for (int i = 0; i < exchange->request_headers.count; i++)
        if (!strcasecmp(exchange->request_headers.at[i].name, name))
            return exchange->request_headers.at[i].value;
    return NULL;
}

void exchange_restart(Exchange *exchange)
{
    exchange->reply.length = 0;
    exchange->headers.count = 0;
    exchange->content_type = NULL;
    exchange->job = exchange->state = NULL;
    exchange->chore = exchange->answered = NULL;
    exchange->next = exchange->route->start;
}

void exchange_run(Exchange *exchange, const Request *request, Step *finish)
{
    exchange->job = engine_prepare(exchange->engine, exchange->scope, request);
    if (exchange->job->complete)
        finish(exchange);
    else
        exchange->next = finish;
}

static void load_awaited(Exchange *exchange)
{
    store_refresh(exchange->store, exchange->awaited, false);
}

static _Noreturn void refuse_unknown(Exchange *exchange, const char *name, long version,
                                     bool name_exists)
{
    require(exchange, !name_exists, ERR_NOT_FOUND, "the model \"%.100s\" has no version %ld", name,
            version);
    ModelStatusList all = store_list(exchange->store, exchange->scope, NULL);
    Suggestion suggestion = {.typed = name};
    for (int i = 0; i < all.count; i++)
        suggestion_offer(&suggestion, all.at[i].name);
    fail(exchange, ERR_NOT_FOUND, "there is no model \"%.100s\"%s", name,
         suggestion_text(exchange->scope, &suggestion));
}

/* An unknown model is looked for on the disk first, so one that was just copied there is found. */
const ModelStatus *exchange_model(Exchange *exchange, const char *name, long version)
{
    ModelStatusList versions = store_list(exchange->store, exchange->scope, name);
    const ModelStatus *found = NULL;
    for (int i = 0; i < versions.count; i++)
        if (version < 0 ? versions.at[i].model || !found || !found->model
                        : versions.at[i].version == version)
            found = &versions.at[i];
    if (found && found->model)
        return found;
    if (!exchange->awaited) {
        exchange->awaited = name;
        exchange->chore = load_awaited;
        exchange->next = exchange->route->start;
        return NULL;
    }
    if (!found)
        refuse_unknown(exchange, name, version, versions.count);
    require(exchange, found->state != MODEL_FAILED, ERR_INVALID_MODEL,
            "the model \"%.100s\" did not load: %.280s", name, found->reason);
    fail(exchange, ERR_NOT_FOUND, "the model \"%.100s\" is not loaded", name);
}

const ModelStatus *exchange_named_model(Exchange *exchange)
{
    return exchange_model(exchange, exchange->model_name, exchange->model_version);
}

bool exchange_names_version(const Exchange *exchange, const ModelStatus *status)
{
    return exchange->model_version < 0 || exchange->model_version == status->version;
}
