/* The Open Inference Protocol: what it says about the server and about a model. */
#include "server/api/routes.h"
#include "server/protocols/open_inference/routes.h"
#include "server/protocols/signature.h"

#include <string.h>

void oip_live(Exchange *exchange)
{
    text_add(&exchange->reply, "{\"live\":true}\n");
}

void oip_ready(Exchange *exchange)
{
    route_ready(exchange);
    require(exchange, store_all_ready(exchange->services->store), ERR_UNAVAILABLE,
            "a model is loading or has failed to load; GET /v1/models says which");
    exchange->reply.length = 0;
    text_add(&exchange->reply, "{\"live\":true,\"ready\":true}\n");
}

void oip_server(Exchange *exchange)
{
    text_add(&exchange->reply,
             "{\"name\":\"gradserve\",\"version\":\"" GRADSERVE_VERSION "\",\"extensions\":["
             "\"binary_tensor_data\",\"classification\",\"model_configuration\","
             "\"model_repository\",\"parameters\",\"statistics\"]}\n");
}

/* Opens the reply with the model's name. */
static const ModelInfo *begin_description(Exchange *exchange)
{
    const ModelStatus *status = exchange->model;
    text_add(&exchange->reply, "{\"name\":");
    text_quote(&exchange->reply, status->name);
    return model_info(status->model);
}

void oip_model_ready(Exchange *exchange)
{
    begin_description(exchange);
    text_add(&exchange->reply, ",\"ready\":true}\n");
}

static void write_platform(Text *json, const ModelInfo *info)
{
    const char *dash = strchr(info->format, '-');
    text_printf(json, ",\"platform\":\"%.*s_%s\"", (int)strcspn(info->format, "-"), info->format,
                dash                            ? dash + 1
                : !strcmp(info->format, "onnx") ? "onnxv1"
                                                : "graph");
}

/* The sizes from axis `first` on. The protocol has no unknown rank, so that is one free size. */
static void write_sizes(Text *json, const TensorSpec *spec, int first)
{
    text_add(json, spec->shape.rank < 0 ? "[-1" : "[");
    for (int axis = first; axis < spec->shape.rank; axis++)
        text_printf(json, axis > first ? ",%d" : "%d", spec->shape.dim[axis]);
    text_add(json, "]");
}

typedef void Describe(Text *json, const TensorSpec *spec, const ModelInfo *info);

static void write_specs(Text *json, const char *key, const ModelInfo *info, bool inputs,
                        Describe *describe)
{
    const TensorSpec *specs = inputs ? info->inputs.at : info->outputs.at;
    text_printf(json, ",\"%s\":[", key);
    for (int i = 0; i < (inputs ? info->inputs.count : info->outputs.count); i++) {
        text_add(json, i ? ",{\"name\":" : "{\"name\":");
        text_quote(json, signature_name(&specs[i]));
        describe(json, &specs[i], info);
        text_add(json, "}");
    }
    text_add(json, "]");
}

static void describe_tensor(Text *json, const TensorSpec *spec, const ModelInfo *info)
{
    (void)info;
    text_printf(json, ",\"datatype\":\"%s\",\"shape\":", DTYPES[spec->dtype].open_inference_name);
    write_sizes(json, spec, 0);
}

void oip_metadata(Exchange *exchange)
{
    const ModelInfo *info = begin_description(exchange);
    Text *json = &exchange->reply;
    ModelStatusList versions = exchange_list_models(exchange, exchange->named.name);
    text_add(json, ",\"versions\":[");
    for (int i = 0, listed = 0; i < versions.count; i++)
        if (versions.at[i].model && exchange_names_version(exchange, &versions.at[i]))
            text_printf(json, listed++ ? ",\"%ld\"" : "\"%ld\"", versions.at[i].version);
    text_add(json, "]");
    write_platform(json, info);
    write_specs(json, "inputs", info, true, describe_tensor);
    write_specs(json, "outputs", info, false, describe_tensor);
    text_add(json, "}\n");
}

static void configure_tensor(Text *json, const TensorSpec *spec, const ModelInfo *info)
{
    text_printf(json,
                ",\"data_type\":\"TYPE_%s\",\"dims\":", DTYPES[spec->dtype].open_inference_name);
    write_sizes(json, spec, signature_batches(info));
}

/* Triton's image client needs a format, which only the sizes can suggest. */
static void configure_input(Text *json, const TensorSpec *spec, const ModelInfo *info)
{
    const int *size = spec->shape.dim;
    const char *format = !signature_batches(info) || spec->shape.rank != 4 ? "NONE"
                         : size[3] == 1 || size[3] == 3                    ? "NHWC"
                         : size[1] == 1 || size[1] == 3                    ? "NCHW"
                                                                           : "NONE";
    text_printf(json, ",\"format\":\"FORMAT_%s\"", format);
    configure_tensor(json, spec, info);
}

void oip_config(Exchange *exchange)
{
    const ModelInfo *info = begin_description(exchange);
    Text *json = &exchange->reply;
    write_platform(json, info);
    text_printf(json, ",\"backend\":\"gradserve\",\"max_batch_size\":%d",
                signature_batches(info) ? MAX_ELEMENTS : 0);
    write_specs(json, "input", info, true, configure_input);
    write_specs(json, "output", info, false, configure_tensor);
    text_add(json, "}\n");
}
