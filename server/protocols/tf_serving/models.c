/* TensorFlow Serving's REST API: what it says about a model. */
#include "server/protocols/signature.h"
#include "server/protocols/tf_serving/routes.h"

#include <string.h>

static void write_version(Text *json, const ModelStatus *status)
{
    static const char *const states[] = {[MODEL_LOADING] = "LOADING",
                                         [MODEL_READY] = "AVAILABLE",
                                         [MODEL_FAILED] = "END",
                                         [MODEL_UNLOADED] = "END"};
    bool failed = status->state == MODEL_FAILED;
    text_printf(json,
                "{\"version\":\"%ld\",\"state\":\"%s\",\"status\":{\"error_code\":\"%s\","
                "\"error_message\":",
                status->version, states[status->state], failed ? "UNKNOWN" : "OK");
    text_quote(json, failed ? status->reason : "");
    text_add(json, "}}");
}

/* Writes nothing if there are none. */
static void write_versions(Exchange *exchange)
{
    ModelStatusList versions = exchange_list_models(exchange, exchange->named.name);
    Text *json = &exchange->reply;
    for (int i = versions.count - 1; i >= 0; i--) {
        if (exchange_names_version(exchange, &versions.at[i])) {
            text_add(json, json->length ? "," : "{\"model_version_status\":[");
            write_version(json, &versions.at[i]);
        }
    }
    text_add(json, json->length ? "]}\n" : "");
}

/* Clients poll this while a model loads, so it waits only for one that is not listed yet. */
void tf_status(Exchange *exchange)
{
    write_versions(exchange);
    if (!exchange->reply.length)
        exchange_with_model(exchange, exchange->named, write_versions);
}

static void write_tensor_info(Text *json, const TensorSpec *spec)
{
    text_quote(json, signature_name(spec));
    text_printf(json, ":{\"dtype\":\"%s\",\"name\":", DTYPES[spec->dtype].tensorflow_name);
    text_quote(json,
               scope_printf(json->scope, "%s%s", spec->name, strchr(spec->name, ':') ? "" : ":0"));
    text_add(json, ",\"tensor_shape\":{\"dim\":[");
    for (int axis = 0; axis < spec->shape.rank; axis++)
        text_printf(json, "%s{\"size\":\"%d\",\"name\":\"\"}", axis ? "," : "",
                    spec->shape.dim[axis]);
    text_printf(json, "],\"unknown_rank\":%s}}", spec->shape.rank < 0 ? "true" : "false");
}

static void write_tensor_infos(Text *json, const char *key, const TensorSpec *specs, int count)
{
    text_printf(json, "\"%s\":{", key);
    for (int i = 0; i < count; i++) {
        text_append(json, ",", i > 0);
        write_tensor_info(json, &specs[i]);
    }
    text_add(json, "},");
}

void tf_metadata(Exchange *exchange)
{
    const ModelStatus *status = exchange->model;
    const ModelInfo *info = model_info(status->model);
    Text *json = &exchange->reply;
    text_add(json, "{\"model_spec\":{\"name\":");
    text_quote(json, status->name);
    text_printf(json,
                ",\"signature_name\":\"\",\"version\":\"%ld\"},"
                "\"metadata\":{\"signature_def\":{\"signature_def\":{\"serving_default\":{",
                status->version);
    write_tensor_infos(json, "inputs", info->inputs.at, info->inputs.count);
    write_tensor_infos(json, "outputs", info->outputs.at, info->outputs.count);
    text_add(json, "\"method_name\":\"tensorflow/serving/predict\",\"defaults\":{}}}}}}\n");
}

void tf_refuse_examples(Exchange *exchange)
{
    fail(exchange, ERR_INVALID_REQUEST,
         ":classify and :regress need a model that reads tf.Example; use :predict");
}
