#include "engine/formats/keras/layer_reader.h"

#include <string.h>

enum { MOST_NODES = 100000, MOST_STEPS = 50 * MOST_NODES };

void reader_spend(LayerReader *r, int64_t steps)
{
    r->steps += steps;
    require(r, r->steps <= MOST_STEPS, ERR_INVALID_MODEL,
            "the model's layers take more than %d steps to connect", MOST_STEPS);
}

void reader_define(LayerReader *r, const char *name)
{
    require(r, !table_named(&r->defined, name) && !model_weight(r->model, name), ERR_INVALID_MODEL,
            "the name \"%.120s\" is used twice", name);
    require(r, r->defined.count < MOST_NODES, ERR_INVALID_MODEL, "the model has more than %d nodes",
            MOST_NODES);
    table_put(&r->defined, name, name);
}

const char *site_name(LayerReader *r, const Site *site, const char *suffix)
{
    return scope_printf(r->scope, "%s%s%s", site->prefix, site->name, suffix);
}

void reader_name_site(LayerReader *r, const Site *site, const char *value,
                      const char *preactivation)
{
    for (int before = 0; before < 2; before++) {
        const char *name = site_name(r, site, before ? "/preactivation" : ""),
                   *target = before ? preactivation : value;
        PUSH(r->scope, r->aliases, (Alias){name, target});
        if (*site->prefix)
            PUSH(r->scope, r->bare_names, (Alias){name + strlen(site->prefix), target});
    }
}

const char *layer_kind(const cJSON *layer)
{
    const char *kind = cJSON_GetStringValue(option(layer, "class_name"));
    return kind ? kind : "";
}

bool layer_is_a(const cJSON *layer, const char *kind)
{
    return !strcmp(layer_kind(layer), kind);
}

bool layer_is_model(const cJSON *layer)
{
    return layer_is_a(layer, "Sequential") || layer_is_a(layer, "Functional") ||
           layer_is_a(layer, "Model");
}

const cJSON *model_layers(const cJSON *model)
{
    const cJSON *config = option(model, "config"),
                *layers = cJSON_IsArray(config) ? config : option(config, "layers");
    return cJSON_IsArray(layers) ? layers : NULL;
}

const char *layer_name(LayerReader *r, const cJSON *layer)
{
    const char *name = json_text(layer, "name", json_text(option(layer, "config"), "name", ""));
    /* Keras once wrote a Sequential as a bare list of layers. */
    name = !*name && layer_is_model(layer) ? "sequential" : name;
    require(r, *name, ERR_INVALID_MODEL, "a layer of class \"%.60s\" has no name",
            layer_kind(layer));
    return name;
}

const Owner *owner_within(Scope *scope, const Owner *outer, const char *name, bool identifies)
{
    return scope_copy(scope, &(Owner){outer, name, identifies}, sizeof(Owner));
}

const char **mask_place(LayerReader *r, const char *mask)
{
    const char **place = NEW(r->scope, const char *, 1);
    *place = mask;
    return place;
}

Flow flow_create(LayerReader *r, const char *node, int output, const char *mask)
{
    return (Flow){output ? scope_printf(r->scope, "%s:%d", node, output) : node,
                  mask_place(r, mask)};
}

const char *flow_onward_mask(Flow flow)
{
    return *(flow.onward ? flow.onward : flow.mask);
}

Flows flows_of(LayerReader *r, Flow flow)
{
    Flows flows = {0};
    PUSH(r->scope, flows, flow);
    return flows;
}

Layer layer_of_class(const LayerReader *r, const char *kind, const cJSON *config)
{
    const LayerClass *row = layer_class_named(kind);
    require(r, row, ERR_UNSUPPORTED_MODEL, "the layer class \"%.60s\" is not supported", kind);
    return (Layer){row, row->function, config, r->writer, DT_FLOAT32};
}

const char *reader_add_node(LayerReader *r, const char *name, const char *kind, Layer layer,
                            Flows in, Names weights, bool masked)
{
    Names inputs = {0};
    reader_spend(r, in.count + weights.count);
    for (int i = 0; i < in.count; i++)
        PUSH(r->scope, inputs, in.at[i].name);
    for (int i = 0; i < weights.count; i++)
        PUSH(r->scope, inputs, weights.at[i]);
    for (int i = 0; i < in.count; i++)
        PUSH(r->scope, inputs, masked ? *in.at[i].mask : NULL);
    layer.data_inputs = in.count;
    layer.weights = weights.count;
    reader_define(r, name);
    model_add_node(r->model, (ForeignNode){name, kind, inputs.at, inputs.count, layer_lower,
                                           scope_copy(r->scope, &layer, sizeof layer)});
    return name;
}
