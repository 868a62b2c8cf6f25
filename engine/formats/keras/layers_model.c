/* Reads a TensorFlow.js layers model: a Keras configuration as JSON. Nested models and wrappers are
 * flattened here, so that each call of a layer is a node with a name of its own. */
#include "engine/formats/keras/layers_model.h"

#include "engine/formats/keras/layer_reader.h"
#include "engine/model/problems.h"

#include <stdlib.h>
#include <string.h>

enum { DEEPEST_NESTING = 12 };

static const cJSON *first_layer(LayerReader *r, const cJSON *sequential)
{
    const cJSON *layers = model_layers(sequential);
    require(r, layers && layers->child, ERR_INVALID_MODEL, "the model has no layers");
    return layers->child;
}

static const cJSON *declared_shape(const cJSON *layer)
{
    const cJSON *config = option(layer, "config");
    const cJSON *places[] = {option(config, "batch_input_shape"), option(config, "batch_shape"),
                             option(config, "build_input_shape"),
                             option(option(layer, "build_config"), "input_shape")};
    for (int i = 0; i < COUNT_OF(places); i++) {
        /* Some versions of Keras mark a tuple as {"class_name", "items"}. */
        const cJSON *sizes = cJSON_IsObject(places[i]) ? option(places[i], "items") : places[i];
        if (cJSON_IsArray(sizes))
            return sizes;
    }
    return NULL;
}

static void check_input_layer(LayerReader *r, const cJSON *layer)
{
    reader_check_entry(r, layer);
    reader_check_fields(r, "InputLayer", option(layer, "config"), "ragged");
}

/* What a model's layers get for one of its inputs, given its InputLayer. */
static Flow enter(LayerReader *r, const Site *inside, const cJSON *layer, Flow in)
{
    Site site = *inside;
    site.name = layer_name(r, layer);
    if (site.depth && r->writer != BY_TFJS) {
        check_input_layer(r, layer);
        Layer conform = layer_of_class(r, "Identity", declared_shape(layer));
        conform.function = layer_conform;
        conform.dtype = reader_dtype(r, option(layer, "config"));
        conform.keeps_dtypes = true;
        conform.time_axes = site.time_axes;
        in.name = reader_add_node(r, site_name(r, &site, ""), "InputLayer", conform,
                                  flows_of(r, in), (Names){0}, false);
    }
    reader_name_site(r, &site, in.name, in.name);
    return in;
}

static Applier apply_layer;

static Flows apply_sequential(LayerReader *r, const Site *inside, const cJSON *model, Flows in)
{
    Table calls = {.scope = r->scope};
    for (const cJSON *layer = first_layer(r, model); layer; layer = layer->next) {
        reader_spend(r, 1);
        Site site = *inside;
        site.name = layer_name(r, layer);
        site.owner = owner_within(r->scope, inside->owner, site.name, true);
        /* A name that comes again is a shared layer. */
        int *count = table_named(&calls, site.name);
        if (count)
            site.name = scope_printf(r->scope, "%s@%d", site.name, ++*count);
        else
            table_put(&calls, site.name, NEW(r->scope, int, 1));
        site.repeated |= count != NULL;
        require(r, in.at, ERR_INVALID_MODEL, "the layer \"%.120s\" has no input", site.name);
        Arguments arguments = arguments_of(r, in);
        if (layer_is_a(layer, "InputLayer"))
            in.at[0] = enter(r, inside, layer, in.at[0]);
        else
            in = apply_layer(r, site, layer, &arguments);
    }
    return in;
}

/* `inside` has the prefix and the owner that the model's layers share. */
static Flows apply_model(LayerReader *r, const Site *inside, const cJSON *model, Flows in)
{
    const cJSON *config = option(model, "config");
    reader_check_entry(r, model);
    reader_check_fields(r, layer_kind(model), config,
                        "layers input_layers output_layers build_input_shape");
    if (layer_is_a(model, "Sequential"))
        return apply_sequential(r, inside, model, in);
    LayerList layers = wiring_inputs(r, config);
    for (int i = 0; i < MIN(layers.count, in.count); i++)
        in.at[i] = enter(r, inside, layers.at[i], in.at[i]);
    return wiring_follow(r, inside, config, in, apply_layer);
}

/* A weight's name may mention these owners, but that alone does not make it an inner layer's. */
static const Owner *as_context(Scope *scope, const Owner *owner)
{
    return owner ? owner_within(scope, as_context(scope, owner->outer), owner->name, false) : NULL;
}

/* A model that lists its inputs may be called with a dictionary of them, by their names. */
static Flows in_listed_order(LayerReader *r, const cJSON *model, const cJSON *given, Flows in)
{
    const cJSON *config = option(model, "config");
    if (!cJSON_IsObject(given) || !cJSON_IsArray(option(config, "input_layers")) ||
        cJSON_GetArraySize(given) != in.count)
        return in;
    Table by_key = {.scope = r->scope};
    const Flow *next = in.at;
    for (const cJSON *member = given->child; member; member = member->next)
        table_put(&by_key, member->string, next++);
    LayerList layers = wiring_inputs(r, config);
    Flows ordered = {0};
    for (int i = 0; i < layers.count; i++) {
        const Flow *flow = table_named(&by_key, layer_name(r, layers.at[i]));
        if (!flow)
            return in;
        PUSH(r->scope, ordered, *flow);
    }
    return ordered;
}

static Flows apply_nested(LayerReader *r, Site site, const cJSON *model, Flows in)
{
    Site inside = site;
    inside.prefix = site_name(r, &site, "/");
    inside.owner = as_context(r->scope, site.owner);
    return reader_add_results(r, &site, layer_kind(model), apply_model(r, &inside, model, in));
}

/* The wrapped layer takes the wrapper's name, and its weights may have either's. Only Keras 2 lets
 * out a mask that the wrapped layer makes; if that drops its mask, a step counts where any part of
 * it did. */
static Flows apply_distributed(LayerReader *r, Site site, const cJSON *wrapper, Flows in)
{
    const cJSON *config = option(wrapper, "config"), *inner = option(config, "layer");
    reader_check_entry(r, wrapper);
    reader_check_fields(r, layer_kind(wrapper), config, "layer");
    const char *name = json_text(option(inner, "config"), "name", NULL),
               *mask = flow_onward_mask(in.at[0]);
    site.owner = name ? owner_within(r->scope, site.owner, name, true) : site.owner;
    site.time_axes++;
    for (int i = 0; i < in.count; i++)
        in.at[i] = flow_create(r, in.at[i].name, 0, *in.at[i].mask);
    Arguments arguments = arguments_of(r, in);
    Training before = r->training;
    Flows out = apply_layer(r, site, inner, &arguments);
    /* Keras runs the steps one by one, so each starts with what the one before has left. */
    require(r,
            r->lenient || r->training.value == before.value || r->training.value == TRAINING_FALSE,
            ERR_UNSUPPORTED_MODEL,
            "a call with training=True or None under TimeDistributed is not supported");
    bool keras_2 = r->writer >= BY_KERAS && r->writer < BY_KERAS_3;
    if (keras_2 && mask && !*out.at[0].mask) {
        Layer steps = layer_of_class(r, "Identity", NULL);
        steps.function = layer_steps_mask;
        steps.time_axes = site.time_axes - 1;
        mask = reader_add_node(r, site_name(r, &site, "/mask"), "Mask", steps,
                               flows_of(r, flow_create(r, mask, 0, NULL)), (Names){0}, false);
    }
    for (int i = 0; i < out.count; i++) {
        const char *own = keras_2 ? *out.at[i].mask : NULL;
        out.at[i].mask = mask_place(r, own || r->writer >= SINCE_SEQUENCES_DROP_MASKS ? own : mask);
    }
    return out;
}

static Flows apply_layer(LayerReader *r, Site site, const cJSON *layer, const Arguments *arguments)
{
    const char *name = site_name(r, &site, "");
    ModelPlace within = r->scope->within;
    r->scope->within = (ModelPlace){scope_printf(r->scope, "in the layer \"%.160s\"", name), name};
    require(r, ++site.depth <= DEEPEST_NESTING, ERR_INVALID_MODEL,
            "layers are nested more than %d deep", DEEPEST_NESTING);
    Flows out;
    if (layer_is_model(layer) || layer_is_a(layer, "TimeDistributed")) {
        const cJSON *bound = arguments_bind(r, arguments, NULL, "inputs training mask", NULL);
        site = arguments_site(r, site, bound);
        Flows in = arguments_inputs(r, &site, arguments, bound, layer_is_model(layer));
        out = layer_is_model(layer)
                  ? apply_nested(r, site, layer,
                                 in_listed_order(r, layer, option(bound, "inputs"), in))
                  : apply_distributed(r, site, layer, in);
    } else {
        out = reader_add_layer(r, &site, layer, arguments);
    }
    r->scope->within = within;
    return out;
}

typedef struct {
    LayerReader *r;
    const cJSON *layer;
    DType dtype;
} InputReading;

static void read_input(void *argument)
{
    InputReading *input = argument;
    const cJSON *config = option(input->layer, "config");
    if (layer_is_a(input->layer, "InputLayer"))
        check_input_layer(input->r, input->layer);
    require(input->r, !option_flag(config, "ragged", false), ERR_UNSUPPORTED_MODEL,
            "ragged inputs are not supported");
    require(input->r, strcmp(json_text(config, "dtype", ""), "string") != 0, ERR_UNSUPPORTED_MODEL,
            "an input of dtype \"string\" is not supported");
    /* Without an InputLayer, a mixed policy takes inputs in the dtype of its weights. */
    input->dtype =
        strstr(policy_name(config), "mixed") ? DT_FLOAT32 : reader_dtype(input->r, config);
}

static Flow add_input(LayerReader *r, const char *name, const cJSON *layer, const cJSON *sizes)
{
    r->scope->within = (ModelPlace){scope_printf(r->scope, "the input \"%.120s\"", name), name};
    InputReading input = {r, layer, DT_FLOAT32};
    model_attempt(r->model, read_input, &input);
    reader_define(r, name);
    model_add_input(r->model, (TensorSpec){name, NULL, input.dtype,
                                           sizes ? shape_from_json(r->scope, sizes, true)
                                                 : (Shape){.rank = -1}});
    r->scope->within = (ModelPlace){0};
    return flow_create(r, name, 0, NULL);
}

/* Without an InputLayer, the shape is with the first layer, however deep, or with a model around
 * it. */
static Flow add_sequential_input(LayerReader *r, const cJSON *model)
{
    const cJSON *layer = first_layer(r, model), *sizes = declared_shape(model);
    const char *name = layer_name(r, layer);
    name = layer_is_a(layer, "InputLayer") ? name : scope_printf(r->scope, "%s_input", name);
    while (!declared_shape(layer) && layer_is_model(layer))
        layer = layer_is_a(layer, "Sequential") ? first_layer(r, layer)
                                                : wiring_inputs(r, option(layer, "config")).at[0];
    return add_input(r, name, layer, declared_shape(layer) ? declared_shape(layer) : sizes);
}

static Flows add_inputs(LayerReader *r, const cJSON *model)
{
    Flows inputs = {0};
    if (layer_is_a(model, "Sequential")) {
        PUSH(r->scope, inputs, add_sequential_input(r, model));
        return inputs;
    }
    LayerList layers = wiring_inputs(r, option(model, "config"));
    for (int i = 0; i < layers.count; i++)
        PUSH(r->scope, inputs,
             add_input(r, layer_name(r, layers.at[i]), layers.at[i], declared_shape(layers.at[i])));
    return inputs;
}

static void add_if_free(LayerReader *r, Alias alias)
{
    if (!table_named(&r->defined, alias.alias) && !model_weight(r->model, alias.alias)) {
        table_put(&r->defined, alias.alias, alias.name);
        model_add_alias(r->model, alias.alias, alias.name);
    }
}

/* tf.keras called itself "2.2.4-tf" for some years. A file that does not say is taken for its. */
static Writer writer_of(const cJSON *topology)
{
    const char *version = json_text(topology, "keras_version", "2.4");
    if (!strncmp(version, "tfjs", 4))
        return BY_TFJS;
    char *end;
    long major = strtol(version, &end, 10), minor = *end == '.' ? strtol(end + 1, NULL, 10) : 0;
    if (major < 1 || strstr(version, "tf"))
        return BY_TF_KERAS;
    return (Writer)(100 * MIN(major, 99) + MAX(MIN(minor, 99), 0));
}

void layers_model_read(Model *model)
{
    const cJSON *topology = json_get(model->source, "modelTopology"),
                *root = option(topology, "model_config");
    root = root ? root : topology;
    LayerReader r = {
        model->scope, model, writer_of(topology), model->stored, {.scope = model->scope}};
    require(model, layer_is_model(root), ERR_INVALID_MODEL,
            "the model's class \"%.60s\" is not Sequential, Functional or Model", layer_kind(root));
    reader_index_weights(&r);
    archive_open(&r, root);

    Flows outputs = apply_model(&r, &(Site){.prefix = ""}, root, add_inputs(&r, root));
    reader_check_weights(&r);
    Table listed = {.scope = model->scope};
    for (int i = 0; i < outputs.count; i++) {
        if (!table_named(&listed, outputs.at[i].name))
            model_add_output(model, outputs.at[i].name, NULL);
        table_put(&listed, outputs.at[i].name, model);
    }
    for (int i = 0; i < r.aliases.count; i++)
        add_if_free(&r, r.aliases.at[i]);
    for (int i = 0; i < r.bare_names.count; i++)
        add_if_free(&r, r.bare_names.at[i]);
}
