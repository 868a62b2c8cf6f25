/* Turns one call of a layer into nodes: its value, its value before the activation, and its mask.
 */
#include "engine/formats/keras/layer_reader.h"
#include "engine/model/problems.h"

#include <string.h>

/* Each input has a place for its mask, which stays empty unless the node is `masked`. */
static const char *add_node(LayerReader *r, const char *name, const char *kind, Layer layer,
                            Flows in, Names weights, bool masked)
{
    Names inputs = {0};
    for (int i = 0; i < in.count; i++)
        PUSH(r->scope, inputs, in.at[i].name);
    for (int i = 0; i < weights.count; i++)
        PUSH(r->scope, inputs, weights.at[i]);
    for (int i = 0; i < in.count; i++)
        PUSH(r->scope, inputs, masked ? in.at[i].mask : NULL);
    layer.data_inputs = in.count;
    layer.weights = weights.count;
    reader_define(r, name);
    model_add_node(r->model, (ForeignNode){name, kind, inputs.at, inputs.count, layer_lower,
                                           scope_copy(r->scope, &layer, sizeof layer)});
    return name;
}

static Layer plain_layer(const LayerReader *r, const char *kind, const cJSON *config)
{
    const LayerClass *row = layer_class_named(kind);
    require(r, row, ERR_UNSUPPORTED_MODEL, "the layer class \"%.60s\" is not supported", kind);
    return (Layer){row, row->function, config, r->author};
}

static Flow output_flow(LayerReader *r, const char *name, int output, const char *mask)
{
    return (Flow){output ? scope_printf(r->scope, "%s:%d", name, output) : name, mask};
}

Flows reader_add_results(LayerReader *r, const Site *site, const char *kind, Flows in)
{
    const char *name = add_node(r, site_name(r, site, ""), kind, plain_layer(r, "Identity", NULL),
                                in, (Names){0}, false);
    /* A model's activation is that of the layer that it ends with. */
    const char *last = scope_printf(r->scope, "%s/preactivation", in.at[0].name), *before = name;
    for (int i = r->aliases.count - 1; i >= 0 && before == name; i--)
        before = strcmp(r->aliases.at[i].alias, last) ? name : r->aliases.at[i].name;
    reader_name_site(r, site, name, before);
    Flows out = {0};
    for (int i = 0; i < in.count; i++)
        PUSH(r->scope, out, output_flow(r, name, i, in.at[i].mask));
    return out;
}

static void check_options(LayerReader *r, const char *refused, const cJSON *config)
{
    for (char *rest = refused ? scope_printf(r->scope, "%s", refused) : NULL, *key;
         (key = strsep(&rest, " "));)
        require(r, !option_flag(config, key, false), ERR_UNSUPPORTED_MODEL,
                "the option %s is not supported", key);
    const char *policy = layer_kind(option(config, "dtype"));
    require(r, !strstr(policy, "Quantized"), ERR_UNSUPPORTED_MODEL, "%.60s is not supported",
            policy);
}

static void add_cell(LayerReader *r, Pass *pass, Cell cell, const Owner *owner,
                     const char *direction, Names *weights)
{
    PUSH(r->scope, pass->cells, cell);
    pass->states += cell.row->variant == CELL_LSTM ? 2 : 1;
    reader_find_weights(r, owner, direction, cell.row->weights, cell.config, weights);
}

static void read_cell(LayerReader *r, Pass *pass, const cJSON *json, const Owner *owner,
                      const char *direction, Names *weights)
{
    const char *kind = layer_kind(json), *suffix = strstr(kind, "Cell");
    const LayerClass *row =
        suffix && !suffix[4]
            ? layer_class_named(scope_printf(r->scope, "%.*s", (int)(suffix - kind), kind))
            : NULL;
    require(r, row && (row->flags & RECURRENT) && row->weights, ERR_UNSUPPORTED_MODEL,
            "the cell class \"%.60s\" is not supported", kind);
    const cJSON *config = option(json, "config");
    add_cell(r, pass, (Cell){row, config},
             owner_within(r->scope, owner, json_text(config, "name", "cell"), false), direction,
             weights);
}

static Pass read_pass(LayerReader *r, const char *kind, const cJSON *config, const Owner *owner,
                      const char *direction, Names *weights)
{
    const LayerClass *row = plain_layer(r, kind, config).row;
    require(r, row->function == layer_recurrent, ERR_INVALID_MODEL, "%s is not recurrent", kind);
    check_options(r, row->refused, config);
    Pass pass = {config, .backwards = option_flag(config, "go_backwards", false)};
    const cJSON *cell = option(config, "cell"), *stacked;
    if (row->weights) {
        add_cell(r, &pass, (Cell){row, config}, owner, direction, weights);
    } else if (strcmp(layer_kind(cell), "StackedRNNCells") != 0) {
        read_cell(r, &pass, cell, owner, direction, weights);
    } else {
        check_options(r, row->refused, option(cell, "config"));
        cJSON_ArrayForEach (stacked, option(option(cell, "config"), "cells")) {
            const char *place = scope_printf(r->scope, "RNNCell_%d", pass.cells.count);
            read_cell(r, &pass, stacked, owner_within(r->scope, owner, place, false), direction,
                      weights);
        }
    }
    require(r, pass.cells.count > 0, ERR_INVALID_MODEL, "it has no cells");
    return pass;
}

static void read_directions(LayerReader *r, Layer *layer, const Owner *owner, Names *weights)
{
    const cJSON *own_backward = option(layer->config, "backward_layer");
    for (int back = 0; back < 2; back++) {
        const cJSON *inner = back && own_backward ? own_backward : option(layer->config, "layer"),
                    *config = option(inner, "config");
        const char *direction = back ? "backward" : "forward",
                   *name = json_text(config, "name", "");
        if (strncmp(name, direction, strlen(direction)) != 0)
            name = scope_printf(r->scope, "%s_%s", direction, name);
        Pass pass = read_pass(r, layer_kind(inner), config,
                              owner_within(r->scope, owner, name, true), direction, weights);
        pass.backwards ^= back && !own_backward;
        PUSH(r->scope, layer->passes, pass);
    }
}

static Flows add_recurrent(LayerReader *r, const Site *site, Layer layer, Flows in)
{
    Names weights = {0};
    bool both = layer.function == layer_bidirectional;
    if (both)
        read_directions(r, &layer, site->owner, &weights);
    else
        PUSH(r->scope, layer.passes,
             read_pass(r, layer.row->name, layer.config, site->owner, NULL, &weights));
    const Pass *pass = layer.passes.at;
    int states = pass->states + (both ? pass[1].states : 0),
        values = 1 + (both && directions_stay_apart(layer.config));
    require(r, in.count == 1 || in.count == 1 + states, ERR_INVALID_MODEL,
            "it has %d states, but is given %d", states, in.count - 1);
    const char *name =
        add_node(r, site_name(r, site, ""), layer.row->name, layer, in, weights, true);
    reader_name_site(r, site, name, name);
    const char *mask = option_flag(pass->config, "return_sequences", false) ? in.at[0].mask : NULL;
    Flows out = {0};
    for (int i = 0; i < values + states * option_flag(pass->config, "return_state", false); i++)
        PUSH(r->scope, out, output_flow(r, name, i, i < values ? mask : NULL));
    return out;
}

static const char *add_mask(LayerReader *r, const Site *site, Layer layer, Flows in)
{
    if (!layer.row->mask)
        return layer.row->flags & KEEPS_MASK ? in.at[0].mask : NULL;
    bool wanted =
        layer.row->mask == layer_masking_mask || option_flag(layer.config, "mask_zero", false);
    for (int i = 0; i < in.count && (layer.row->flags & MERGES); i++)
        wanted |= in.at[i].mask != NULL;
    layer.function = layer.row->mask;
    return wanted ? add_node(r, site_name(r, site, "/mask"), "Mask", layer, in, (Names){0}, true)
                  : NULL;
}

static Flows add_call(LayerReader *r, const Site *site, const char *kind, const cJSON *config,
                      Flows in)
{
    Layer layer = plain_layer(r, kind, config);
    int flags = layer.row->flags;
    layer.time_axes = site->time_axes;
    check_options(r, layer.row->refused, config);
    require(r, !(site->training && (flags & TRAINS)), ERR_UNSUPPORTED_MODEL,
            "a call with training=True is not supported");
    if (flags & RECURRENT)
        return add_recurrent(r, site, layer, in);
    require(r, in.count == 1 || (flags & MERGES), ERR_INVALID_MODEL, "it takes 1 input, not %d",
            in.count);
    Names weights = {0};
    reader_find_weights(r, site->owner, NULL, layer.row->weights, config, &weights);

    const char *name = site_name(r, site, ""), *mask = add_mask(r, site, layer, in);
    bool activated = (flags & ACTIVATED) && option(config, "activation") &&
                     strcmp(json_text(config, "activation", ""), "linear") != 0;
    Flow before = {activated || (flags & ACTIVATION) ? site_name(r, site, "/preactivation") : name,
                   mask};
    if (flags & ACTIVATION) {
        add_node(r, before.name, "Identity", plain_layer(r, "Identity", NULL), in, (Names){0},
                 false);
        in = (Flows){&before, 1};
    }
    add_node(r, activated ? before.name : name, kind, layer, in, weights, flags & READS_MASK);
    if (activated)
        add_node(r, name, "Activation", plain_layer(r, "Activation", config), (Flows){&before, 1},
                 (Names){0}, false);
    reader_name_site(r, site, name, before.name);
    Flows out = {0};
    PUSH(r->scope, out, (Flow){name, mask});
    return out;
}

typedef struct {
    LayerReader *r;
    const Site *site;
    const char *kind;
    const cJSON *config;
    Flows in, out;
} Attempt;

static void add_layer(void *argument)
{
    Attempt *a = argument;
    a->out = add_call(a->r, a->site, a->kind, a->config, a->in);
}

/* Its inputs, and the weights that are named after it. */
static Names likely_inputs(LayerReader *r, const Site *site, Flows in)
{
    Names inputs = {0};
    for (int i = 0; i < in.count; i++)
        PUSH(r->scope, inputs, in.at[i].name);
    const char *part = scope_printf(r->scope, "/%s/", site->name);
    for (int i = 0; i < r->model->weights.count; i++) {
        const char *name = r->model->weights.at[i]->spec.name;
        if (strstr(name, part + 1) == name || strstr(name, part))
            PUSH(r->scope, inputs, name);
    }
    return inputs;
}

Flows reader_add_layer(LayerReader *r, const Site *site, const char *kind, const cJSON *config,
                       Flows in)
{
    Attempt attempt = {r, site, kind, config, in};
    int nodes_before = r->model->nodes.count;
    if (model_attempt(r->model, add_layer, &attempt))
        return attempt.out;
    r->model->nodes.count = nodes_before;
    const char *name = site_name(r, site, "");
    Names inputs = likely_inputs(r, site, in);
    model_add_node(r->model, inspection_stand_in(
                                 r->model, (ForeignNode){name, kind, inputs.at, inputs.count}));
    Flows out = {0};
    PUSH(r->scope, out, (Flow){name, .unknown = true});
    return out;
}
