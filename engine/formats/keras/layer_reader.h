/* What the parts of the layers loader share while they flatten a model into nodes. */
#pragma once

#include "engine/formats/keras/operations.h"

/* A tensor between layers. In Keras its mask is an attribute, which a later layer may set or take
 * away, so flows that are one tensor there share one place for it. */
typedef struct {
    const char *name;
    const char **mask;   /* the name of the steps that count, or NULL */
    const char **onward; /* if set, the mask to pass on in place of that */
    bool unknown;        /* it stands for every output of a layer that an inspection passed over */
    bool open_ended;     /* it is the first of any number of outputs */
} Flow;
typedef LIST(Flow) Flows;

/* What a call passes, in the form that operations.h describes. */
typedef struct {
    const cJSON *positional, *keywords; /* an array and an object */
    Flows tensors;
    const char *result; /* the dtype of the call's first output, if a later call notes it */
} Arguments;

/* The argument "training", as it reaches a layer. */
typedef struct {
    enum { TRAINING_FALSE, TRAINING_TRUE, TRAINING_DEFAULT } value;
    const char *left_by; /* the layer that was given it, if it merely ran before this one */
} Training;

typedef struct {
    Scope *scope;
    Model *model;
    Writer writer;
    /* The source is that of a stored model, which an earlier release may have accepted with more in
     * it than it read, and whose weights are not all the source's. So nothing counts as left over.
     */
    bool lenient;
    Table defined; /* the names of inputs and nodes */
    LIST(Alias) aliases, bare_names;
    Table weights_by_part;   /* Names, under each part of them between slashes */
    Table taken;             /* the weights that some layer has */
    struct Archive *archive; /* if the weights come from a .keras archive */
    Training training; /* what the calls so far leave to the next; see SINCE_TRAINING_IS_KEPT */
    int64_t steps;
} LayerReader;

/* The chain of layers and models that a weight's name may mention, innermost first. */
typedef struct Owner {
    const struct Owner *outer;
    const char *name;
    bool identifies; /* a name must mention at least one such owner */
    bool required;   /* a name must mention this one */
} Owner;

/* Where to look for a layer's weights. */
typedef struct {
    const Owner *owner;
    const char *direction; /* "forward" or "backward" within a Bidirectional, or NULL */
    const char *path;      /* of its group in an archive, or NULL */
} Home;

/* One call of a layer. */
typedef struct {
    const char *prefix; /* "outer/" inside a nested model */
    const char *name;   /* without the prefix; "NAME@1" for the second call */
    const Owner *owner;
    int depth, time_axes;
    Training training;
    bool repeated; /* it, or a model around it, has been called before */
} Site;

/* layer_reader.c */
const char *layer_name(LayerReader *r, const cJSON *layer);
const char *layer_kind(const cJSON *layer);
bool layer_is_a(const cJSON *layer, const char *kind);
bool layer_is_model(const cJSON *layer);
/* The array of a model's layers, or NULL. */
const cJSON *model_layers(const cJSON *model);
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
/* A new one, for Flow.mask. */
const char **mask_place(LayerReader *r, const char *mask);
/* A tensor of its own. `output` picks one of a node's. */
Flow flow_create(LayerReader *r, const char *node, int output, const char *mask);
const char *flow_onward_mask(Flow flow);
Flows flows_of(LayerReader *r, Flow flow);
Layer layer_of_class(const LayerReader *r, const char *kind, const cJSON *config);
/* Returns the name. The node reads its inputs' masks only if it is `masked`. */
const char *reader_add_node(LayerReader *r, const char *name, const char *kind, Layer layer,
                            Flows in, Names weights, bool masked);

/* layer_config.c. Each check fails on what is left over, by its name. */
/* The fields around a layer's config. */
void reader_check_entry(LayerReader *r, const cJSON *layer);
/* `options` are the words for the fields that are read. */
void reader_check_fields(LayerReader *r, const char *kind, const cJSON *config,
                         const char *options);
/* Also the options that the row refuses, and what would be random in a call that is `training`. */
void reader_check_config(LayerReader *r, const LayerClass *row, const cJSON *config,
                         Training training);
/* `refused` are words. */
void reader_refuse_options(LayerReader *r, const char *refused, const cJSON *config);
/* Its dtype policy, and what that computes in. */
const char *policy_name(const cJSON *config);
DType reader_dtype(LayerReader *r, const cJSON *config);

/* layer_arguments.c */
/* A tensor, as a file names it. */
typedef struct {
    const char *layer;
    int call, output;
    const char *dtype; /* only Keras 3 has it */
} Link;
typedef LIST(Link) Links;
/* Reads an entry of "inbound_nodes". Its tensors are to be those of the links. */
Arguments arguments_read(LayerReader *r, const cJSON *call, Links *links);
/* The links within lists and dictionaries, in the order in which Keras flattens those. */
Links links_read(LayerReader *r, const cJSON *json);
/* The tensor, or the list of them, as the only argument. */
Arguments arguments_of(LayerReader *r, Flows in);
/* An object with the arguments, and the members of `config` if that is set, under the first names
 * of `parameters`. "training" is always allowed. */
const cJSON *arguments_bind(LayerReader *r, const Arguments *arguments, const cJSON *config,
                            const char *parameters, const char *refused);
/* Adds the tensors of an argument to `flows`, with a nameless one for each None within a list.
 * Constants become nodes. */
void arguments_flatten(LayerReader *r, const Site *site, const Arguments *arguments,
                       const cJSON *value, Flows *flows);
/* The first parameter's tensors, each with the mask that the argument "mask" has for it, if any. A
 * model `attaches` that to the tensor, where later layers find it too. */
Flows arguments_inputs(LayerReader *r, const Site *site, const Arguments *arguments,
                       const cJSON *bound, bool attaches);
/* The site, given the call's "training". Calls must come in the order in which Keras runs them. */
Site arguments_site(LayerReader *r, Site site, const cJSON *bound);

/* layer_archive.c */
/* Sets r->archive if the manifest's names are those of one. */
void archive_open(LayerReader *r, const cJSON *root);
/* Of a layer of the model; NULL without an archive. */
const char *archive_path(LayerReader *r, const cJSON *layer);
/* The path of the next member of a list, such as a stack's cells. `counts` starts empty. */
const char *archive_member(LayerReader *r, const char *list, const char *kind, Table *counts);
/* The weight at this place in a group, or NULL. */
const char *archive_weight(LayerReader *r, const char *path, int place);

/* layer_weights.c */
void reader_index_weights(LayerReader *r);
/* Adds a name or NULL for each of the specs, which may be NULL. */
void reader_find_weights(LayerReader *r, Home home, const WeightSpec *specs, const cJSON *config,
                         Names *found);
/* Call it last. It fails on a weight that no layer has. */
void reader_check_weights(LayerReader *r);

/* layer_cells.c */
Flows reader_add_recurrent(LayerReader *r, const Site *site, Home home, Layer layer,
                           const Arguments *arguments);

/* layer_nodes.c */
/* In an inspection, a layer that cannot be read gets a stand-in. */
Flows reader_add_layer(LayerReader *r, const Site *site, const cJSON *layer,
                       const Arguments *arguments);
/* A node under the site's name that passes these tensors on. */
Flows reader_add_results(LayerReader *r, const Site *site, const char *kind, Flows in);

/* layer_wiring.c */
typedef Flows Applier(LayerReader *r, Site site, const cJSON *layer, const Arguments *arguments);
/* Applies every call of a functional model's layers, and returns the model's outputs. `inputs` has
 * a tensor for each of wiring_inputs(). */
Flows wiring_follow(LayerReader *r, const Site *inside, const cJSON *config, Flows inputs,
                    Applier *apply_layer);
/* The entries of "layers" that input_layers names. */
typedef LIST(const cJSON *) LayerList;
LayerList wiring_inputs(LayerReader *r, const cJSON *config);
