/* Reads a TensorFlow.js layers model: a Keras configuration as JSON. Nested models and wrappers are
 * flattened here, so that each call of a layer is a node with a name of its own. */
#include "engine/formats/keras/layers_model.h"

#include "engine/formats/keras/layer_reader.h"
#include "engine/model/problems.h"

#include <string.h>

enum { DEEPEST_NESTING = 12 };

static bool is_a(const cJSON *layer, const char *kind)
{
    return !strcmp(layer_kind(layer), kind);
}

static const cJSON *first_layer(LayerReader *r, const cJSON *sequential)
{
    const cJSON *config = option(sequential, "config"),
                *layers = cJSON_IsArray(config) ? config : option(config, "layers");
    require(r, layers && cJSON_IsArray(layers) && layers->child, ERR_INVALID_MODEL,
            "the model has no layers");
    return layers->child;
}

static Applier apply_layer;

/* `inside` has the prefix and the owner that the model's layers share. */
static Flows apply_model(LayerReader *r, const Site *inside, const cJSON *model, Flows in)
{
    if (!is_a(model, "Sequential"))
        return wiring_follow(r, inside, option(model, "config"), in, apply_layer);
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
        require(r, in.at, ERR_INVALID_MODEL, "the layer \"%.120s\" has no input", site.name);
        if (is_a(layer, "InputLayer"))
            reader_name_site(r, &site, in.at[0].name, in.at[0].name);
        else
            in = apply_layer(r, site, layer, in);
    }
    return in;
}

/* A weight's name may mention these owners, but that alone does not make it an inner layer's. */
static const Owner *as_context(Scope *scope, const Owner *owner)
{
    return owner ? owner_within(scope, as_context(scope, owner->outer), owner->name, false) : NULL;
}

/* The wrapped layer takes the wrapper's name, and its weights may have either's. */
static Flows apply_distributed(LayerReader *r, Site site, const cJSON *inner, Flows in)
{
    const char *name = json_text(option(inner, "config"), "name", NULL);
    site.owner = name ? owner_within(r->scope, site.owner, name, true) : site.owner;
    require(r, in.at, ERR_INVALID_MODEL, "it has no input");
    site.time_axes++;
    Flows out = apply_layer(r, site, inner, in);
    for (int i = 0; i < out.count; i++)
        out.at[i].mask = out.at[i].mask ? out.at[i].mask : in.at[0].mask;
    return out;
}

static Flows apply_layer(LayerReader *r, Site site, const cJSON *layer, Flows in)
{
    const char *kind = layer_kind(layer),
               *name = scope_printf(r->scope, "%s%s", site.prefix, site.name);
    ModelPlace within = r->scope->within;
    r->scope->within = (ModelPlace){scope_printf(r->scope, "in the layer \"%.160s\"", name), name};
    require(r, ++site.depth <= DEEPEST_NESTING, ERR_INVALID_MODEL,
            "layers are nested more than %d deep", DEEPEST_NESTING);
    Flows out;
    if (is_a(layer, "TimeDistributed")) {
        out = apply_distributed(r, site, option(option(layer, "config"), "layer"), in);
    } else if (layer_is_model(layer)) {
        Site inside = site;
        inside.prefix = scope_printf(r->scope, "%s%s/", site.prefix, site.name);
        inside.owner = as_context(r->scope, site.owner);
        out = reader_add_results(r, &site, kind, apply_model(r, &inside, layer, in));
    } else {
        out = reader_add_layer(r, &site, kind, option(layer, "config"), in);
    }
    r->scope->within = within;
    return out;
}

static DType declared_dtype(LayerReader *r, const cJSON *config)
{
    const cJSON *policy = option(config, "dtype");
    const char *name =
        json_text(config, "dtype", json_text(option(policy, "config"), "name", "float"));
    if (!strcmp(name, "bool"))
        return DT_BOOL;
    if (!strstr(name, "float") && !strstr(name, "int"))
        model_refuse(r->model,
                     scope_printf(r->scope, "an input of dtype \"%.40s\" is not supported", name));
    return strstr(name, "float") ? DT_FLOAT32 : DT_INT32;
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

static Flow add_input(LayerReader *r, const char *name, const cJSON *layer, const cJSON *sizes)
{
    const cJSON *config = option(layer, "config");
    r->scope->within = (ModelPlace){scope_printf(r->scope, "the input \"%.120s\"", name), name};
    if (option_flag(config, "ragged", false))
        model_refuse(r->model, "ragged inputs are not supported");
    reader_define(r, name);
    model_add_input(r->model, (TensorSpec){name, NULL, declared_dtype(r, config),
                                           sizes ? shape_from_json(r->scope, sizes, true)
                                                 : (Shape){.rank = -1}});
    r->scope->within = (ModelPlace){0};
    return (Flow){name};
}

/* Without an InputLayer, the shape is with the first layer, however deep, or with a model around
 * it. */
static Flow add_sequential_input(LayerReader *r, const cJSON *model)
{
    const cJSON *layer = first_layer(r, model), *sizes = declared_shape(model);
    const char *name = layer_name(r, layer);
    name = is_a(layer, "InputLayer") ? name : scope_printf(r->scope, "%s_input", name);
    while (!declared_shape(layer) && layer_is_model(layer))
        layer = is_a(layer, "Sequential") ? first_layer(r, layer)
                                          : wiring_inputs(r, option(layer, "config")).at[0];
    return add_input(r, name, layer, declared_shape(layer) ? declared_shape(layer) : sizes);
}

static Flows add_inputs(LayerReader *r, const cJSON *model)
{
    Flows inputs = {0};
    if (is_a(model, "Sequential")) {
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

static Author author_of(const cJSON *topology)
{
    const char *version = cJSON_GetStringValue(option(topology, "keras_version"));
    return !version                       ? BY_KERAS_2
           : !strncmp(version, "tfjs", 4) ? BY_TFJS
           : !strncmp(version, "3.", 2)   ? BY_KERAS_3
                                          : BY_KERAS_2;
}

void layers_model_read(Model *model)
{
    const cJSON *topology = json_get(model->source, "modelTopology"),
                *root = option(topology, "model_config");
    root = root ? root : topology;
    LayerReader r = {model->scope, model, author_of(topology), {.scope = model->scope}};
    require(model, layer_is_model(root), ERR_INVALID_MODEL,
            "the model's class \"%.60s\" is not Sequential, Functional or Model", layer_kind(root));
    reader_check_manifest(&r);
    reader_index_weights(&r);

    Flows outputs = apply_model(&r, &(Site){.prefix = ""}, root, add_inputs(&r, root));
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
