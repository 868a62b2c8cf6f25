/* Keras layers, as rows over the op table. A row's function sees float32 or float64 inputs with one
 * batch axis and their channels last. layer_lower() arranges that, and rounds what goes in and out
 * if the layer's dtype has 16 bits. */
#pragma once

#include "engine/formats/json/values.h"
#include "engine/formats/keras/writer.h"
#include "engine/model/lowering.h"
#include "engine/ops/recurrent.h"

typedef struct LayerCall LayerCall;
/* Returns the output, or NULL after adding several with lowering_output(). */
typedef Node *LayerFunction(Graph *g, LayerCall *c);

enum {
    ACTIVATED = 1 << 0,       /* the option "activation" follows the function */
    ACTIVATION = 1 << 1,      /* the function is itself an activation */
    SPATIAL = 1 << 2,         /* it has the option "data_format" */
    ANY_DTYPE = 1 << 3,       /* inputs that are not floats keep their dtypes */
    MERGES = 1 << 4,          /* it takes a list of inputs */
    KEEPS_MASK = 1 << 5,      /* its output has the mask of its first input */
    KEEPS_MASK_3 = 1 << 6,    /* the same, but not in Keras 2 */
    RETURNS_INPUT = 1 << 7,   /* the very tensor, so that the two share whatever befalls its mask */
    COPIES_IN_2 = 1 << 8,     /* in Keras 2, it returns a copy of its input instead */
    READS_MASK = 1 << 9,      /* its value depends on its inputs' masks */
    RECURRENT = 1 << 10,      /* it has cells */
    ATTENDS = 1 << 11,        /* it takes a query, a value and a key, each as an argument */
    TRAINS = 1 << 12,         /* it computes something else while training */
    ALWAYS_IN_TFJS = 1 << 13, /* and in TensorFlow.js, it always does */
    UNROUNDED = 1 << 14,      /* a policy of 16 bits rounds only its output */
    TRAINS_BY_DEFAULT = 1 << 15, /* its "training" is true if no call gives a value */
};

typedef enum {
    NEEDED,
    SPARE,  /* inference does without it */
    FOLDED, /* needed, but a .keras archive has it folded into another */
} WeightUse;

/* A list of these is in Keras's order, and ends with one that has no names. */
typedef struct {
    const char *names;                   /* "a|b" goes by either; "a*" may end in anything */
    bool (*exists)(const cJSON *config); /* NULL if it always does */
    WeightUse use;
    const char *sublayer, *attribute; /* that holds it: its name, and that in an archive */
} WeightSpec;

/* Lists of words have spaces between them. Of "a|b", either may be written, and "a" is read. */
typedef struct {
    const char *name;
    LayerFunction *function;
    const char *options; /* the fields of its config that it reads */
    const WeightSpec *weights;
    int flags;
    int rank;               /* of its spatial axes */
    int variant;            /* for a function that several rows share */
    const char *refused;    /* options that must be absent, false or zero */
    const char *parameters; /* of a call, if they are not just the inputs and their mask */
    LayerFunction *mask;    /* makes the mask of its output */
} LayerClass;

enum { POOL_MAX, POOL_AVERAGE };
enum { MERGE_ADD, MERGE_SUBTRACT, MERGE_MULTIPLY, MERGE_AVERAGE, MERGE_MAXIMUM, MERGE_MINIMUM };
enum { WEIGHTS_PER_CELL = 3 };
/* The inputs of a layer that ATTENDS. The last has only a mask. */
enum { QUERY, VALUE, KEY, ALLOWED, ATTENTION_INPUTS };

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
    bool zeroes_masked; /* its output at a masked step is zero, and not the one before */
    int states;
} Pass;

/* ForeignNode.data. The node's inputs are its data, then its weights, then its masks. */
typedef struct {
    const LayerClass *row;
    LayerFunction *function;
    const cJSON *config;
    Writer writer;
    DType dtype; /* of its policy; of an operation, that of its result, or DT_BOOL if the file does
                    not say */
    bool keeps_dtypes; /* of its inputs, as an operation does */
    const cJSON
        *arguments; /* of the call, by the names of the row's parameters; see operations.h */
    const struct Operation *operation;
    int data_inputs, weights;
    int time_axes; /* one for each TimeDistributed around it */
    LIST(Pass) passes;
    int state; /* the output whose shape layer_zero_state() takes */
} Layer;

struct LayerCall {
    Scope *scope;
    Lowering *l;
    const Layer *layer;
    const cJSON *config;
    int rank, count; /* of the spatial axes, and of x */
    Node **x, **weights, **masks;
    DType dtype; /* that its floats are rounded to */
};

/* layer_options.c */
/* Equal but for case and underscores, so that snake case matches camel case. */
bool same_word(const char *a, const char *b);
/* The place among `words` of the one that is the same word, or -1. `words` may be NULL. */
int word_place(const char *words, const char *word);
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
bool channels_come_first(LayerCall *c);
/* The dtype of this name, or the one that a policy of this name computes in. For any other name the
 * first gives DTYPE_COUNT, and the second fails. */
DType keras_dtype_named(const char *name);
DType dtype_of_keras(Scope *scope, const char *name);

/* layer_call.c */
Node *layer_lower(Graph *g, Lowering *l);
const LayerClass *layer_class_in(const LayerClass *family, const char *name);
Node *input_with_rank(LayerCall *c, int least, int most);
Node *weight_with_rank(LayerCall *c, int i, int rank);
/* To the call's dtype, in the one that holds that. */
Node *rounded(Graph *g, const LayerCall *c, Node *x);
/* Adds weight i, if the layer has it, along the last axis. */
Node *add_bias(Graph *g, LayerCall *c, Node *x, int i);
/* Weight 0, plus the product of the LoRA factors from weight `factors` on, if the layer has them.
 */
Node *adapted_kernel(Graph *g, LayerCall *c, int rank, int factors);
/* The product of x's last axis with the kernel's first. */
Node *times_kernel(Graph *g, LayerCall *c, Node *x, Node *kernel);
/* A mask as booleans in the shape of x, whose leading axes it has. */
Node *mask_over(Graph *g, Node *mask, const Node *x);
/* In a dtype that devices compute in. A float is truncated. */
Node *as_indices(Graph *g, Node *x);
/* Keras 3 counts a negative index back from the length. */
Node *from_the_end(Graph *g, Node *indices, int length);

/* layer_activation.c */
/* `key` is the option that names the activation. */
Node *activate(Graph *g, LayerCall *c, Node *x, const char *key, const char *fallback);
/* The activation of this name, with any parameters that it has from the options. NULL if there is
 * no such activation. */
Node *activation_named(Graph *g, LayerCall *c, Node *x, const char *name);
/* How a softmax keeps masked scores out. They differ where all of a row are masked. */
typedef enum { LOWER_MASKED, REPLACE_MASKED, ZERO_MASKED } Masking;
/* `mask` may be NULL. */
Node *masked_softmax(Graph *g, LayerCall *c, Node *x, Axes axes, Node *mask, Masking masking);
extern const LayerClass ACTIVATION_LAYERS[];

/* layer_core.c */
LayerFunction layer_identity, layer_conform, layer_dense, layer_einsum_dense, layer_scale,
    layer_embedding, layer_embedding_mask, layer_masking, layer_masking_mask, layer_steps_mask,
    layer_flatten, layer_reshape, layer_permute, layer_repeat, layer_categories;

/* layer_normalize.c */
Node *unit_length(Graph *g, Node *x, Axes axes, double least_square);
LayerFunction layer_batch_norm, layer_layer_norm, layer_group_norm, layer_rms_norm, layer_unit_norm,
    layer_normalization, layer_rescaling;

/* layer_merge.c */
LayerFunction layer_merge, layer_merge_mask, layer_concatenate, layer_concatenate_mask, layer_dot;

/* layer_attention.c */
enum { SCORE_BY_MODE, SCORE_ADDITIVE };
LayerFunction layer_multi_head_attention, layer_attention;

/* layer_spatial.c */
Node *convolve_as_configured(Graph *g, LayerCall *c, Node *x, Node *kernel);
/* With no stride or dilation, and padded to keep the size. */
Node *convolve_in_place(Graph *g, LayerCall *c, Node *x, Node *kernel);
LayerFunction layer_conv, layer_depthwise, layer_separable, layer_conv_transpose, layer_pool,
    layer_global_pool, layer_zero_padding, layer_cropping, layer_upsampling, layer_resizing,
    layer_center_crop;

/* layer_recurrent.c. A recurrent layer's outputs always end with its last states. */
bool directions_stay_apart(const cJSON *config);
LayerFunction layer_recurrent, layer_bidirectional, layer_zero_state;
