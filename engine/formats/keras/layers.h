/* Keras layers, as rows over the op table. A row's function sees float32 inputs with one batch axis
 * and their channels last; layer_lower() arranges that. */
#pragma once

#include "engine/formats/json/values.h"
#include "engine/model/lowering.h"

typedef struct LayerCall LayerCall;
/* Returns the output, or NULL after adding several with lowering_output(). */
typedef Node *LayerFunction(Graph *g, LayerCall *c);

enum {
    ACTIVATED = 1 << 0,  /* the option "activation" follows the function */
    ACTIVATION = 1 << 1, /* the function is itself an activation */
    SPATIAL = 1 << 2,    /* it has the option "data_format" */
    ANY_DTYPE = 1 << 3,  /* its inputs keep their dtypes */
    MERGES = 1 << 4,     /* it takes several inputs */
    KEEPS_MASK = 1 << 5, /* its output has the mask of its inputs */
    READS_MASK = 1 << 6,
    RECURRENT = 1 << 7,
    TRAINS = 1 << 8, /* it computes something else while training */
};

typedef struct {
    const char *name;
    LayerFunction *function;
    /* Words: "kernel" is required, "bias?use_bias" is unless that option is false, "mean?" is
     * optional, and "a|b" goes by either name. */
    const char *weights;
    int flags;
    int rank;            /* of its spatial axes */
    int variant;         /* for a function that several rows share */
    const char *refused; /* options that must be absent, false or zero */
    LayerFunction *mask; /* makes the mask of its output */
} LayerClass;

enum { POOL_MAX, POOL_AVERAGE };
enum { MERGE_ADD, MERGE_SUBTRACT, MERGE_MULTIPLY, MERGE_AVERAGE, MERGE_MAXIMUM, MERGE_MINIMUM };
/* A kind of cell is also its number of gates. */
enum { CELL_SIMPLE = 1, CELL_GRU = 3, CELL_LSTM = 4, WEIGHTS_PER_CELL = 3 };

/* Ends with NULL, and each family with a row that has no name. */
extern const LayerClass *const LAYER_FAMILIES[];
/* NULL if it is not supported. */
const LayerClass *layer_class_named(const char *name);

typedef struct {
    const LayerClass *row;
    const cJSON *config;
} Cell;

/* One pass over a sequence, through a stack of cells. */
typedef struct {
    const cJSON *config;
    LIST(Cell) cells;
    bool backwards;
    int states;
} Pass;

/* The program that saved a model. A few names and orders depend on it. */
typedef enum { BY_KERAS_2, BY_KERAS_3, BY_TFJS } Author;

/* ForeignNode.data. The node's inputs are its data, then its weights, then its masks. */
typedef struct {
    const LayerClass *row;
    LayerFunction *function;
    const cJSON *config;
    Author author;
    int data_inputs, weights;
    int time_axes; /* one for each TimeDistributed around it */
    LIST(Pass) passes;
} Layer;

struct LayerCall {
    Scope *scope;
    Lowering *l;
    const Layer *layer;
    const cJSON *config;
    int rank, count; /* of the spatial axes, and of x */
    Node **x, **weights, **masks;
};

/* layer_call.c */
Node *layer_lower(Graph *g, Lowering *l);
const LayerClass *layer_class_in(const LayerClass *family, const char *name);
/* Equal but for case and underscores, so that snake case matches camel case. */
bool same_word(const char *a, const char *b);
/* NULL if it is absent or null. */
const cJSON *option(const cJSON *config, const char *key);
bool option_flag(const cJSON *config, const char *key, bool fallback);
double option_number(LayerCall *c, const char *key, double fallback);
/* Its place in `choices`, which end with NULL. An absent option is the first. */
int option_choice(LayerCall *c, const char *key, const char *const *choices);
int whole_number(LayerCall *c, const cJSON *value, const char *key, int least);
/* `count` numbers of at least `least`, from a list or from one for all. A negative `fallback` makes
 * the option required. */
Shape option_sizes(LayerCall *c, const char *key, int count, int least, int fallback);
int axis_from(LayerCall *c, const cJSON *value, const Node *x);
/* The option "axis", by default the last. */
Axes option_axes(LayerCall *c);
Node *input_with_rank(LayerCall *c, int least, int most);
Node *weight_with_rank(LayerCall *c, int i, int rank);
/* Adds weight i, if the layer has it, along the last axis. */
Node *add_bias(Graph *g, LayerCall *c, Node *x, int i);

/* layer_activation.c. `key` is the option that names the activation. */
Node *activate(Graph *g, LayerCall *c, Node *x, const char *key, const char *fallback);
extern const LayerClass ACTIVATION_LAYERS[];

/* layer_core.c */
Node *times_kernel(Graph *g, LayerCall *c, Node *x, Node *kernel);
LayerFunction layer_identity, layer_dense, layer_embedding, layer_embedding_mask, layer_masking,
    layer_masking_mask, layer_flatten, layer_reshape, layer_permute, layer_repeat, layer_batch_norm,
    layer_layer_norm, layer_unit_norm, layer_normalization, layer_rescaling, layer_categories,
    layer_merge, layer_merge_mask, layer_concatenate, layer_concatenate_mask, layer_dot;

/* layer_spatial.c */
Node *convolve_as_configured(Graph *g, LayerCall *c, const char *op, Node *x, Node *kernel);
LayerFunction layer_conv, layer_depthwise, layer_separable, layer_conv_transpose, layer_pool,
    layer_global_pool, layer_zero_padding, layer_cropping, layer_upsampling, layer_resizing,
    layer_center_crop;

/* layer_recurrent.c */
bool directions_stay_apart(const cJSON *config);
LayerFunction layer_recurrent, layer_bidirectional;
