/* The inside of a stored model: named inputs, weights and nodes, whatever format they came from.
 * A loader fills it in once, in the model's own scope. */
#pragma once

#include "engine/base/json.h"
#include "engine/base/weight_memory.h"
#include "engine/engine.h"
#include "engine/ops/network.h"

#include <stdatomic.h>

typedef struct {
    TensorSpec spec;
    Tensor tensor;
    bool bare; /* written as numbers without a dtype, so that whole ones can serve as int32 */
} Weight;

typedef struct {
    const char *alias, *name;
} Alias;

/* One of gradserve's own nodes, which PUT stored. */
typedef struct {
    NodeSpec spec;
    const cJSON *json;  /* as it was written, to show */
    const Error *fault; /* if set, it could not be read, and to use it is this error */
} OwnNode;

struct Model {
    Scope memory, *scope;
    atomic_int holders;
    uint64_t id;
    Engine *engine;
    ModelInfo info;
    WeightMemory weight_memory; /* a loader that uses it sets its scope */

    /* Where names collide, an input wins over a weight, and that over a node. */
    LIST(const Weight *) weights;
    LIST(OwnNode) own_nodes;
    LIST(const ForeignNode *) nodes;
    LIST(Alias) aliases;

    /* What a stored copy repeats: */
    const cJSON *source;       /* a TensorFlow.js model.json without its manifest, or NULL */
    Text onnx_source;          /* an ONNX file without its initialisers, or empty */
    const cJSON *preprocessor; /* a preprocessor_config.json, or NULL */
    const cJSON *node_lists;   /* the own nodes, as an array for each PUT, or NULL */
    const cJSON *doubles;      /* for each of those, whether its default float is float64 */
    const cJSON *replaced;     /* the names that own nodes have taken over, or NULL */
    bool stored;               /* it is such a copy, perhaps from an older release */

    Table names;      /* of all of the above, each with its TensorSpec or with NO_SPEC */
    Table real_names; /* by alias */
    Table weight_table;
    Table input_places;            /* in info.inputs, by name */
    const char *node_descriptions; /* JSON */
    struct Inspection *inspection; /* if set, problems are noted there and reading goes on */
};

extern const TensorSpec NO_SPEC;

/* For loaders. Adding an input or weight replaces any of that name. */
void model_add_input(Model *model, TensorSpec spec);
void model_add_weight(Model *model, const char *name, Tensor tensor);
/* Copies the node and its list of inputs. */
void model_add_node(Model *model, ForeignNode node);
void model_add_output(Model *model, const char *name, const char *alias);
void model_add_alias(Model *model, const char *alias, const char *name);
/* NULL if there is none. */
TensorSpec *model_input(const Model *model, const char *name);
const Weight *model_weight(const Model *model, const char *name);
/* Call it last. */
void model_index(Model *model);

/* The name behind an alias. `model` may be NULL. */
const char *model_real_name(const Model *model, const char *name);
/* Adds to the network whatever it does not define yet. `added`, if set, stands for the last of the
 * model's own nodes, which are then treated as a request's: all are lowered, and failures point at
 * them. */
void model_define(const Model *model, Graph *g, Network *network, const NodeSpecs *added);

/* Lowers the model on made-up inputs, to check it and to learn the dtypes and shapes. */
void model_infer(Model *model, int max_nodes, const NodeSpecs *added);
/* Writes "dtype" and "shape" as members of an object. */
void spec_write(Text *json, const TensorSpec *spec);
