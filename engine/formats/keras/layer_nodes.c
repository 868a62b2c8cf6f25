/* Turns one call of a layer into nodes: its value, its value before the activation, and its mask.
 */
#include "engine/formats/keras/layer_reader.h"
#include "engine/model/problems.h"

#include <string.h>

static const char *add_identity(LayerReader *r, const char *name, const char *kind, Flows in)
{
    Layer layer = layer_of_class(r, "Identity", NULL);
    layer.keeps_dtypes = true;
    return reader_add_node(r, name, kind, layer, in, (Names){0}, false);
}

Flows reader_add_results(LayerReader *r, const Site *site, const char *kind, Flows in)
{
    const char *name = add_identity(r, site_name(r, site, ""), kind, in);
    /* A model's activation is that of the layer that it ends with. */
    const char *last = scope_printf(r->scope, "%s/preactivation", in.at[0].name), *before = name;
    for (int i = r->aliases.count - 1; i >= 0 && before == name; i--) {
        reader_spend(r, i % 64 == 0);
        before = strcmp(r->aliases.at[i].alias, last) ? name : r->aliases.at[i].name;
    }
    reader_name_site(r, site, name, before);
    Flows out = {0};
    for (int i = 0; i < in.count; i++)
        PUSH(r->scope, out, (Flow){flow_create(r, name, i, NULL).name, in.at[i].mask});
    return out;
}

static bool is_lambda(const char *kind)
{
    return !strcmp(kind, "TFOpLambda") || !strcmp(kind, "SlicingOpLambda");
}

/* Keras 3 has a layer and an operation of several names, such as Add and Reshape. Only a layer is
 * trainable or not; where a file leaves that out, the arguments tell. */
static const Operation *operation_for(LayerReader *r, const char *kind, const cJSON *config,
                                      const Arguments *arguments)
{
    if (is_lambda(kind)) {
        const char *function = json_text(config, "function", "");
        const Operation *operation = operation_named(function);
        require(r, operation, ERR_UNSUPPORTED_MODEL, "the function \"tf.%.60s\" is not supported",
                function);
        reader_check_fields(r, kind, config, "function");
        return operation;
    }
    if (r->writer < BY_KERAS_3 || option(config, "trainable"))
        return NULL;
    const LayerClass *row = layer_class_named(kind);
    const cJSON *first = arguments->positional->child;
    bool as_layer = row && (option(config, "dtype") || option(config, "target_shape") ||
                            option(config, "axes") ||
                            (row->function == layer_merge && cJSON_IsArray(first) && !first->next));
    return as_layer ? NULL : operation_named(kind);
}

static Flows add_operation(LayerReader *r, const Site *site, const char *kind, const cJSON *config,
                           const Operation *operation, const Arguments *arguments)
{
    Layer layer = layer_of_class(r, "Identity", NULL);
    layer.config = arguments_bind(r, arguments, is_lambda(kind) ? NULL : config,
                                  operation->parameters, operation->refused);
    layer.function = operation->function;
    layer.operation = operation;
    layer.dtype = arguments->result ? dtype_of_keras(r->scope, arguments->result) : DT_BOOL;
    layer.time_axes = site->time_axes;
    layer.keeps_dtypes = true;
    const char *name = reader_add_node(r, site_name(r, site, ""), kind, layer, arguments->tensors,
                                       (Names){0}, false);
    reader_name_site(r, site, name, name);
    Flow first = flow_create(r, name, 0, NULL);
    first.open_ended = true;
    return flows_of(r, first);
}

static Flow one_tensor(LayerReader *r, const Site *site, const Arguments *arguments,
                       const cJSON *bound, const char *key)
{
    Flows flows = {0};
    arguments_flatten(r, site, arguments, option(bound, key), &flows);
    require(r, flows.count <= 1, ERR_INVALID_MODEL, "the argument \"%s\" must be one tensor", key);
    return flows.count ? flows.at[0] : flow_create(r, NULL, 0, NULL);
}

static Flows add_attention(LayerReader *r, const Site *site, Layer layer, Names weights,
                           const Arguments *arguments)
{
    static const char *const keys[ATTENTION_INPUTS][2] = {{"query", "query_mask"},
                                                          {"value", "value_mask"},
                                                          {"key", "key_mask"},
                                                          {"", "attention_mask"}};
    bool strips =
        r->writer >= SINCE_ATTENTION_STRIPS_MASKS && !strcmp(layer.row->name, "MultiHeadAttention");
    Flow given[ATTENTION_INPUTS];
    Flows in = {0};
    for (int i = 0; i < ATTENTION_INPUTS; i++) {
        given[i] = one_tensor(r, site, arguments, layer.arguments, keys[i][0]);
        const char *mask = one_tensor(r, site, arguments, layer.arguments, keys[i][1]).name;
        /* The query's own mask is then the only one that counts for it. */
        mask = mask && !(strips && i == QUERY) ? mask : *given[i].mask;
        PUSH(r->scope, in, flow_create(r, given[i].name, 0, mask));
    }
    require(r, given[QUERY].name && given[VALUE].name, ERR_INVALID_MODEL,
            "it must be called with a query and a value");
    const char *name =
        reader_add_node(r, site_name(r, site, ""), layer.row->name, layer, in, weights, true);
    reader_name_site(r, site, name, name);
    Flows out = flows_of(r, flow_create(r, name, 0, *given[QUERY].mask));
    for (int i = 0; i < ATTENTION_INPUTS && strips; i++)
        *given[i].mask = NULL;
    return out;
}

/* The place for the mask of the layer's output. */
static const char **add_mask(LayerReader *r, const Site *site, Layer layer, Flows in)
{
    int flags = layer.row->flags;
    const char *mask = NULL;
    if (layer.row->mask) {
        int masked = 0;
        for (int i = 0; i < in.count && (flags & MERGES); i++)
            masked += *in.at[i].mask != NULL;
        layer.function = layer.row->mask;
        if (masked || layer.function == layer_masking_mask ||
            option_flag(layer.config, "mask_zero", false))
            mask = reader_add_node(r, site_name(r, site, "/mask"), "Mask", layer, in, (Names){0},
                                   true);
        /* An input without a mask makes every step count. */
        if (layer.function == layer_merge_mask && masked < in.count &&
            r->writer >= SINCE_MERGES_SKIP_MASKED)
            mask = NULL;
    } else if (!(flags & KEEPS_MASK_3) || r->writer >= BY_KERAS_3 || r->writer == BY_TFJS) {
        bool linear = !strcmp(layer.row->name, "Activation") &&
                      !strcmp(json_text(layer.config, "activation", ""), "linear");
        bool copies = (flags & COPIES_IN_2) && r->writer < BY_KERAS_3;
        if (((flags & RETURNS_INPUT) && !copies) || linear)
            return in.at[0].mask;
        mask =
            flags & (KEEPS_MASK | KEEPS_MASK_3 | RETURNS_INPUT) ? flow_onward_mask(in.at[0]) : NULL;
    }
    bool lost = (flags & MERGES) && r->writer >= BY_KERAS_3 && r->writer < SINCE_MERGES_SKIP_MASKED;
    return mask_place(r, lost ? NULL : mask);
}

static Flows add_plain(LayerReader *r, const Site *site, const char *kind, Layer layer,
                       Names weights, const Arguments *arguments)
{
    int flags = layer.row->flags;
    Flows in = arguments_inputs(r, site, arguments, layer.arguments, false);
    require(r, in.count == 1 || (flags & MERGES), ERR_INVALID_MODEL, "it takes 1 input, not %d",
            in.count);
    const char *name = site_name(r, site, ""), **mask = add_mask(r, site, layer, in);
    bool activated = (flags & ACTIVATED) && option(layer.config, "activation") &&
                     strcmp(json_text(layer.config, "activation", ""), "linear") != 0;
    Flow before = {activated || (flags & ACTIVATION) ? site_name(r, site, "/preactivation") : name,
                   mask};
    if (flags & ACTIVATION) {
        add_identity(r, before.name, "Identity", in);
        in.at[0].name = before.name;
    }
    reader_add_node(r, activated ? before.name : name, kind, layer, in, weights,
                    flags & READS_MASK);
    if (activated) {
        Layer activation = layer_of_class(r, "Activation", layer.config);
        activation.dtype = layer.dtype;
        reader_add_node(r, name, "Activation", activation, flows_of(r, before), (Names){0}, false);
    }
    reader_name_site(r, site, name, before.name);
    return flows_of(r, (Flow){name, mask});
}

static Flows add_call(LayerReader *r, Site site, const cJSON *json, const Arguments *arguments)
{
    const char *kind = layer_kind(json);
    const cJSON *config = option(json, "config");
    const Operation *operation = operation_for(r, kind, config, arguments);
    Layer layer = layer_of_class(r, operation ? "Identity" : kind, config);
    reader_check_entry(r, json);
    if (operation)
        return add_operation(r, &site, kind, config, operation, arguments);

    const LayerClass *row = layer.row;
    layer.arguments = arguments_bind(
        r, arguments, NULL, row->parameters ? row->parameters : "inputs|x|data mask", NULL);
    site = arguments_site(r, site, layer.arguments);
    reader_check_config(r, row, config, site.training);
    layer.time_axes = site.time_axes;
    layer.dtype = reader_dtype(r, config);

    Home home = {site.owner, NULL, archive_path(r, json)};
    if (row->flags & RECURRENT)
        return reader_add_recurrent(r, &site, home, layer, arguments);
    Names weights = {0};
    reader_find_weights(r, home, row->weights, config, &weights);
    Flows out = row->flags & ATTENDS ? add_attention(r, &site, layer, weights, arguments)
                                     : add_plain(r, &site, kind, layer, weights, arguments);
    if (option_flag(layer.arguments, "return_attention_scores", false))
        PUSH(r->scope, out, flow_create(r, site_name(r, &site, ""), 1, NULL));
    return out;
}

typedef struct {
    LayerReader *r;
    const Site *site;
    const cJSON *layer;
    const Arguments *arguments;
    Flows out;
} Attempt;

static void add_layer(void *argument)
{
    Attempt *a = argument;
    a->out = add_call(a->r, *a->site, a->layer, a->arguments);
}

/* Its inputs, and the weights that are named after it. */
static Names likely_inputs(LayerReader *r, const Site *site, Flows in)
{
    Names inputs = {0};
    for (int i = 0; i < in.count; i++)
        PUSH(r->scope, inputs, in.at[i].name);
    const char *part = scope_printf(r->scope, "/%s/", site->name);
    for (int i = 0; i < r->model->weights.count && !r->archive; i++) {
        const char *name = r->model->weights.at[i]->spec.name;
        if (strstr(name, part + 1) == name || strstr(name, part))
            PUSH(r->scope, inputs, name);
    }
    return inputs;
}

Flows reader_add_layer(LayerReader *r, const Site *site, const cJSON *layer,
                       const Arguments *arguments)
{
    Attempt attempt = {r, site, layer, arguments};
    int nodes_before = r->model->nodes.count;
    if (model_attempt(r->model, add_layer, &attempt))
        return attempt.out;
    r->model->nodes.count = nodes_before;
    Flow flow = flow_create(r, site_name(r, site, ""), 0, NULL);
    Names inputs = likely_inputs(r, site, arguments->tensors);
    model_add_node(r->model,
                   inspection_stand_in(r->model, (ForeignNode){flow.name, layer_kind(layer),
                                                               inputs.at, inputs.count}));
    flow.unknown = true;
    return flows_of(r, flow);
}
