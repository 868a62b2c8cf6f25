/* Turns one call of a recurrent layer into nodes. It finds the layer's cells and their weights, and
 * gives a stateful layer the states to start from. */
#include "engine/formats/keras/layer_reader.h"

#include <string.h>

typedef struct {
    Scope *scope;
    LayerReader *r;
    Training training;
    Names weights;
} Gathering;

/* The home of a sublayer, which an archive keeps under `attribute`. */
static Home home_within(Scope *scope, Home home, const char *name, bool identifies,
                        const char *attribute)
{
    home.owner = name ? owner_within(scope, home.owner, name, identifies) : home.owner;
    home.path =
        home.path && attribute ? scope_printf(scope, "%s/%s", home.path, attribute) : home.path;
    return home;
}

static void add_cell(Gathering *g, Pass *pass, Cell cell, Home home)
{
    PUSH(g->scope, pass->cells, cell);
    pass->states += cell.row->variant == CELL_LSTM ? 2 : 1;
    reader_find_weights(g->r, home, cell.row->weights, cell.config, &g->weights);
}

static void read_cell(Gathering *g, Pass *pass, const cJSON *json, Home home)
{
    const char *kind = layer_kind(json), *suffix = strstr(kind, "Cell");
    const LayerClass *row =
        suffix && !suffix[4]
            ? layer_class_named(scope_printf(g->scope, "%.*s", (int)(suffix - kind), kind))
            : NULL;
    require(g, row && (row->flags & RECURRENT) && row->weights, ERR_UNSUPPORTED_MODEL,
            "the cell class \"%.60s\" is not supported", kind);
    const cJSON *config = option(json, "config");
    reader_check_entry(g->r, json);
    reader_check_config(g->r, row, config, g->training);
    add_cell(g, pass, (Cell){row, config},
             home_within(g->scope, home, json_text(config, "name", "cell"), false, NULL));
}

static void read_stack(Gathering *g, Pass *pass, const cJSON *stack, Home home)
{
    const cJSON *config = option(stack, "config"), *cell;
    reader_check_entry(g->r, stack);
    reader_refuse_options(g->r, "reverse_state_order", config);
    reader_check_fields(g->r, layer_kind(stack), config, "cells reverse_state_order");
    const char *list = home_within(g->scope, home, NULL, false, "cells").path;
    Table counts = {0};
    cJSON_ArrayForEach (cell, option(config, "cells")) {
        /* TensorFlow.js names the cells by their places. */
        Home own = home_within(
            g->scope, home, scope_printf(g->scope, "RNNCell_%d", pass->cells.count), false, NULL);
        own.path = list ? archive_member(g->r, list, layer_kind(cell), &counts) : NULL;
        read_cell(g, pass, cell, own);
    }
}

static Pass read_pass(Gathering *g, const LayerClass *row, const cJSON *config, Home home)
{
    require(g, row->function == layer_recurrent, ERR_INVALID_MODEL, "%s is not recurrent",
            row->name);
    Pass pass = {config, .backwards = option_flag(config, "go_backwards", false),
                 .zeroes_masked = option_flag(config, "zero_output_for_mask", false)};
    const cJSON *cell = option(config, "cell");
    home = home_within(g->scope, home, NULL, false, "cell");
    /* Other layers may share the cell, unless it is a copy that a Bidirectional has made. */
    if (!row->weights && !home.direction)
        home.path = archive_path(g->r, cell);
    if (row->weights)
        add_cell(g, &pass, (Cell){row, config}, home);
    else if (layer_is_a(cell, "StackedRNNCells"))
        read_stack(g, &pass, cell, home);
    else
        read_cell(g, &pass, cell, home);
    require(g, pass.cells.count > 0, ERR_INVALID_MODEL, "it has no cells");
    return pass;
}

static Pass read_direction(Gathering *g, const cJSON *wrapper, Home home, bool back)
{
    const cJSON *own = back ? option(wrapper, "backward_layer") : NULL,
                *inner = own ? own : option(wrapper, "layer"), *config = option(inner, "config");
    const LayerClass *row = layer_of_class(g->r, layer_kind(inner), config).row;
    reader_check_entry(g->r, inner);
    reader_check_config(g->r, row, config, g->training);
    home.direction = back ? "backward" : "forward";
    const char *name = json_text(config, "name", "");
    if (g->r->writer < BY_KERAS_3 && strncmp(name, home.direction, strlen(home.direction)) != 0)
        name = scope_printf(g->scope, "%s_%s", home.direction, name);
    Pass pass = read_pass(
        g, row, config,
        home_within(g->scope, home, name, true, back ? "backward_layer" : "forward_layer"));
    pass.backwards ^= back && !own;
    /* The wrapper overrides what the config says. */
    if (g->r->writer >= BY_TF_KERAS)
        pass.zeroes_masked = option_flag(config, "return_sequences", false);
    return pass;
}

/* "LAYER/state_0" and so on are zeros, which a request may replace. "LAYER/next_state_0" is what to
 * replace it with in the next one. The node's outputs have the states from `first` on. */
static void add_zero_states(LayerReader *r, const Site *site, Layer layer, Names weights, int first,
                            int states, Flows *in)
{
    require(r, !site->repeated && !site->time_axes, ERR_UNSUPPORTED_MODEL,
            "a stateful layer that is called more than once is not supported");
    /* Each state's node goes through all the cells. */
    enum { MOST_STATES = 64 };
    require(r, states <= MOST_STATES, ERR_UNSUPPORTED_MODEL,
            "a stateful layer with more than %d states is not supported", MOST_STATES);
    layer.function = layer_zero_state;
    for (int i = 0; i < states; i++) {
        layer.state = first + i;
        const char *name = site_name(r, site, scope_printf(r->scope, "/state_%d", i));
        reader_add_node(r, name, "State", layer, flows_of(r, in->at[0]), weights, false);
        PUSH(r->scope, *in, flow_create(r, name, 0, NULL));
        PUSH(r->scope, r->aliases,
             (Alias){site_name(r, site, scope_printf(r->scope, "/next_state_%d", i)),
                     flow_create(r, site_name(r, site, ""), layer.state, NULL).name});
    }
}

Flows reader_add_recurrent(LayerReader *r, const Site *site, Home home, Layer layer,
                           const Arguments *arguments)
{
    Gathering g = {r->scope, r, site->training};
    bool both = layer.function == layer_bidirectional;
    for (int back = 0; back <= both; back++) {
        Pass pass = both ? read_direction(&g, layer.config, home, back)
                         : read_pass(&g, layer.row, layer.config, home);
        PUSH(r->scope, layer.passes, pass);
    }
    const Pass *pass = layer.passes.at;
    int states = pass->states + (both ? pass[1].states : 0),
        values = 1 + (both && directions_stay_apart(layer.config));
    bool sequences = option_flag(pass->config, "return_sequences", false);
    const char *mask_out = NULL;

    Flows in = arguments_inputs(r, site, arguments, layer.arguments, false), given = {0};
    if (sequences && r->writer < SINCE_SEQUENCES_DROP_MASKS)
        mask_out = flow_onward_mask(in.at[0]);
    /* Some versions list the initial states both as inputs and as a keyword. */
    if (in.count == 1)
        arguments_flatten(r, site, arguments, option(layer.arguments, "initial_state"), &given);
    for (int i = 0; i < given.count; i++)
        if (given.at[i].name)
            PUSH(r->scope, in, given.at[i]);
    require(r, in.count == 1 || in.count == 1 + states, ERR_INVALID_MODEL,
            "it has %d states, but is given %d", states, in.count - 1);
    /* Keras 3 hands a tensor's mask only to a call that has no other tensor. */
    if (r->writer >= BY_KERAS_3 && in.count > 1 && !option(layer.arguments, "mask"))
        in.at[0] = flow_create(r, in.at[0].name, 0, NULL);
    if (in.count == 1 && option_flag(pass->config, "stateful", false))
        add_zero_states(r, site, layer, g.weights, values, states, &in);

    const char *name =
        reader_add_node(r, site_name(r, site, ""), layer.row->name, layer, in, g.weights, true);
    reader_name_site(r, site, name, name);
    Flows out = {0};
    for (int i = 0; i < values + states * option_flag(pass->config, "return_state", false); i++)
        PUSH(r->scope, out, flow_create(r, name, i, i < values ? mask_out : NULL));
    return out;
}
