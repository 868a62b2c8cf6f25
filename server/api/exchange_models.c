/* The part of an exchange that finds the model which a request names. */
#include "server/api/exchange.h"

#include <string.h>

ModelStatusList exchange_list_models(const Exchange *exchange, const char *name)
{
    ModelStatusList list = store_list(exchange->services->store, exchange->scope, name);
    for (int i = 0; exchange->role != ROLE_FULL && i < list.count; i++)
        if (list.at[i].reason) /* which may name nodes and weights */
            list.at[i].reason = "the server's log has the reason";
    return list;
}

void exchange_refuse_unknown(Exchange *exchange, ModelName name)
{
    if (exchange_list_models(exchange, name.name).count) {
        require(exchange, !name.label, ERR_NOT_FOUND,
                "the model \"%.100s\" has no label \"%.100s\"", name.name, name.label);
        require(exchange, name.version == NO_VERSION, ERR_NOT_FOUND,
                "the model \"%.100s\" has no version %ld", name.name, name.version);
    }
    ModelStatusList all = exchange_list_models(exchange, NULL);
    Suggestion suggestion = {.typed = name.name};
    for (int i = 0; i < all.count; i++)
        if (strcmp(all.at[i].name, name.name) != 0)
            suggestion_offer(&suggestion, all.at[i].name);
    fail(exchange, ERR_NOT_FOUND, "there is no model \"%.100s\"%s", name.name,
         suggestion_text(exchange->scope, &suggestion));
}

static bool names_version(ModelName name, const ModelStatus *status)
{
    return name.label ? is_one_of(name.label, status->labels)
                      : name.version == NO_VERSION || name.version == status->version;
}

bool exchange_names_version(const Exchange *exchange, const ModelStatus *status)
{
    return names_version(exchange->named, status);
}

/* Of the versions that it names, the latest that is ready, or else the latest. NULL for none. */
static const ModelStatus *choose_version(const Exchange *exchange, ModelName name)
{
    ModelStatusList versions = exchange_list_models(exchange, name.name);
    const ModelStatus *found = NULL;
    for (int i = 0; i < versions.count; i++)
        if (names_version(name, &versions.at[i]) &&
            (versions.at[i].model || !found || !found->model))
            found = &versions.at[i];
    return found;
}

const ModelStatus *exchange_require_model(Exchange *exchange, ModelName name)
{
    const ModelStatus *found = choose_version(exchange, name);
    if (!found)
        exchange_refuse_unknown(exchange, name);
    require(exchange, found->state != MODEL_FAILED, ERR_INVALID_MODEL,
            "the model \"%.100s\" did not load: %.280s", name.name, found->reason);
    require(exchange, found->model, ERR_NOT_FOUND, "the model \"%.100s\" is not loaded", name.name);
    return found;
}

static void use_model(Exchange *exchange)
{
    size_t bytes = exchange->body_length + model_info(exchange->model->model)->signature_bytes;
    exchange_then(exchange, bytes, exchange->model_wanted.then);
}

static void load_model(Exchange *exchange)
{
    ModelName name = exchange->model_wanted.name;
    store_refresh(exchange->services->store, exchange->scope, name.name, false);
    exchange->model = exchange_require_model(exchange, name);
    exchange->next = use_model;
}

void exchange_with_model(Exchange *exchange, ModelName name, Step *step)
{
    exchange->model_wanted.name = name;
    exchange->model_wanted.then = step;
    exchange->model = choose_version(exchange, name);
    if (exchange->model && exchange->model->model)
        use_model(exchange);
    else
        exchange_then_in_store(exchange, name.name, load_model);
}
