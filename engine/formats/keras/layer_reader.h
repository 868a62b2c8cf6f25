/* What the parts of the layers loader share while they flatten a model into nodes. */
#pragma once

#include "engine/formats/keras/layers.h"

/* A tensor between layers. `mask` names the steps of it that count, or is NULL. */
typedef struct {
    const char *name, *mask;
    bool unknown; /* it stands for every output of a layer that an inspection passed over */
} Flow;
typedef LIST(Flow) Flows;

typedef struct {
    Scope *scope;
    Model *model;
    Author author;
    Table defined; /* the names of inputs and nodes */
    LIST(Alias) aliases, bare_names;
    Table weights_by_part; /* Names, under each part of them between slashes */
    int64_t steps;
} LayerReader;

/* The chain of layers and models that a weight's name may mention, innermost first. */
typedef struct Owner {
    const struct Owner *outer;
    const char *name;
    bool identifies; /* a name must mention at least one such owner */
} Owner;

/* One call of a layer. */
typedef struct {
    const char *prefix; /* "outer/" inside a nested model */
    const char *name;   /* without the prefix; "NAME@1" for the second call */
    const Owner *owner;
    int depth, time_axes;
    bool training;
} Site;

/* layer_reader.c */
const char *layer_name(LayerReader *r, const cJSON *layer);
const char *layer_kind(const cJSON *layer);
bool layer_is_model(const cJSON *layer);
const Owner *owner_within(Scope *scope, const Owner *outer, const char *name, bool identifies);
/* The full name of the site, with a suffix. */
const char *site_name(LayerReader *r, const Site *site, const char *suffix);
/* Counts work that adds no node, of which a small file could otherwise ask for any amount. */
void reader_spend(LayerReader *r, int64_t steps);
void reader_define(LayerReader *r, const char *name);
/* Makes "NAME" and "NAME/preactivation" mean these tensors, for a site that has them as nodes or
 * not. */
void reader_name_site(LayerReader *r, const Site *site, const char *value,
                      const char *preactivation);

/* layer_nodes.c */
/* In an inspection, a layer that cannot be read gets a stand-in. */
Flows reader_add_layer(LayerReader *r, const Site *site, const char *kind, const cJSON *config,
                       Flows in);
/* A node under the site's name that passes these tensors on. */
Flows reader_add_results(LayerReader *r, const Site *site, const char *kind, Flows in);

/* layer_weights.c */
/* Adds a name or NULL for each word of LayerClass.weights. `direction` is "forward", "backward" or
 * NULL. */
void reader_find_weights(LayerReader *r, const Owner *owner, const char *direction,
                         const char *words, const cJSON *config, Names *found);
void reader_index_weights(LayerReader *r);
void reader_check_manifest(LayerReader *r);

/* layer_wiring.c */
typedef Flows Applier(LayerReader *r, Site site, const cJSON *layer, Flows in);
/* Applies every call of a functional model's layers, and returns the model's outputs. `inputs` has
 * a tensor for each of input_layers. */
Flows wiring_follow(LayerReader *r, const Site *inside, const cJSON *config, Flows inputs,
                    Applier *apply_layer);
/* The entries of "layers" that input_layers names. */
typedef LIST(const cJSON *) LayerList;
LayerList wiring_inputs(LayerReader *r, const cJSON *config);
