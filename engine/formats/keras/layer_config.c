/* Makes sure that nothing in a config goes unread. A field is one that the layer's row lists, or
 * one of the harmless ones here, or it fails the load. */
#include "engine/formats/keras/layer_reader.h"

#include <string.h>

// clang-format off
static const struct {
    const char *classes; /* NULL for all. A name may end in "*", to stand for any that it starts. */
    const char *fields;
} HARMLESS[] = {
    /* The reader itself takes these. */
    {NULL, "name dtype batch_input_shape batch_shape input_dtype"},
    /* Only training reads these. */
    {NULL, "trainable"},
    {"BatchNormalization", "momentum renorm_clipping renorm_momentum synchronized"},
    {"ActivityRegularization", "l1 l2"},
    {"LayerScale", "init_values"},
    {"StochasticDepth", "drop_path_rate"},
    {"Dropout SpatialDropout* AlphaDropout Gaussian*", "rate stddev noise_shape seed data_format"},
    {"SimpleRNN GRU LSTM ConvLSTM* RNN", "dropout recurrent_dropout seed unit_forget_bias"},
    {"MultiHeadAttention GroupedQueryAttention Attention AdditiveAttention", "dropout seed"},
    {"Random*", "seed factor mode value_range height_factor width_factor x_factor y_factor fill_mode "
                "fill_value interpolation data_format bounding_box_format scale kernel_size sigma "
                "brightness_factor contrast_factor saturation_factor hue_factor"},
    /* The shapes of the weights or of the input say the same. */
    {"Dense SimpleRNN GRU LSTM", "units input_dim input_length"},
    {"Conv* Depthwise* Separable*", "filters kernel_size depth_multiplier rank"},
    {"Embedding", "input_dim output_dim input_length"},
    {"EinsumDense", "output_shape"},
    {"PReLU", "shared_axes"},
    {"LayerScale", "projection_dim"},
    {"MultiHeadAttention", "num_heads key_dim value_dim output_shape query_shape key_shape value_shape"},
    {"GroupedQueryAttention", "head_dim num_query_heads num_key_value_heads"},
    /* These choose among ways to compute or hold the same values. */
    {"SimpleRNN GRU LSTM ConvLSTM* RNN", "implementation use_cudnn"},
    {NULL, "dynamic"},
    {"BatchNormalization", "fused"},
    {"InputLayer CategoryEncoding Embedding", "sparse"},
    {"MultiHeadAttention GroupedQueryAttention", "flash_attention"},
    /* A request must give it all the same. */
    {"InputLayer", "optional"},
    /* Only for pad_to_aspect_ratio, which is refused. */
    {"Resizing", "fill_mode fill_value"},
    /* TensorFlow.js repeats the fields of the cell, which has them too. */
    {"RNN", "units activation recurrent_activation use_bias reset_after cells"},
};
// clang-format on

/* How weights start, and what training does to them. */
static const char *const TRAINING_SUFFIXES[] = {"initializer", "regularizer", "constraint"};

/* Besides the class and its config: the connections, and notes on who wrote it and how it was built
 * and trained. */
static const char ENTRY_FIELDS[] = "class_name config name inbound_nodes module registered_name "
                                   "shared_object_id build_config compile_config keras_version "
                                   "backend training_config";

static bool is_among(const char *classes, const char *kind)
{
    for (const char *word = classes; *word; word += strspn(word, "* ")) {
        size_t length = strcspn(word, "* ");
        if (!strncmp(word, kind, length) && (word[length] == '*' || !kind[length]))
            return true;
        word += length;
    }
    return false;
}

static bool is_harmless(const char *kind, const char *field)
{
    size_t length = strlen(field);
    for (int i = 0; i < COUNT_OF(TRAINING_SUFFIXES); i++) {
        size_t own = strlen(TRAINING_SUFFIXES[i]);
        if (length > own && same_word(field + length - own, TRAINING_SUFFIXES[i]))
            return true;
    }
    for (int i = 0; i < COUNT_OF(HARMLESS); i++)
        if ((!HARMLESS[i].classes || is_among(HARMLESS[i].classes, kind)) &&
            word_place(HARMLESS[i].fields, field) >= 0)
            return true;
    return false;
}

static const cJSON *first_field(const LayerReader *r, const cJSON *object)
{
    return cJSON_IsObject(object) && !r->lenient ? object->child : NULL;
}

void reader_check_entry(LayerReader *r, const cJSON *layer)
{
    for (const cJSON *field = first_field(r, layer); field; field = field->next) {
        reader_spend(r, 1);
        require(r, word_place(ENTRY_FIELDS, field->string) >= 0, ERR_UNSUPPORTED_MODEL,
                "the field \"%.60s\" is not supported", field->string);
    }
    /* A class of the model's author may have the name of one of Keras's. */
    const char *module = json_text(layer, "module", "keras");
    require(r, r->lenient || is_among("keras* tf_keras* tensorflow*", module),
            ERR_UNSUPPORTED_MODEL, "the class \"%.60s\" of the module \"%.60s\" is not supported",
            layer_kind(layer), module);
}

void reader_check_fields(LayerReader *r, const char *kind, const cJSON *config, const char *options)
{
    for (const cJSON *field = first_field(r, config); field; field = field->next) {
        reader_spend(r, 1);
        require(r, word_place(options, field->string) >= 0 || is_harmless(kind, field->string),
                ERR_UNSUPPORTED_MODEL, "the option \"%.60s\" is not supported", field->string);
    }
}

void reader_refuse_options(LayerReader *r, const char *refused, const cJSON *config)
{
    for (char *rest = refused && !r->lenient ? scope_printf(r->scope, "%s", refused) : NULL, *key;
         (key = strsep(&rest, " "));)
        require(r, !option_flag(config, key, false), ERR_UNSUPPORTED_MODEL,
                "the option %s is not supported", key);
}

/* A frozen BatchNormalization, or a Dropout of nothing, does the same in training. */
static bool differs_in_training(const LayerClass *row, const cJSON *config)
{
    if (option_flag(config, "dropout", false) || option_flag(config, "recurrent_dropout", false))
        return true;
    return (row->flags & TRAINS) && option_flag(config, row->weights ? "trainable" : "rate", true);
}

static void check_training(LayerReader *r, const LayerClass *row, const cJSON *config,
                           Training training)
{
    bool trains = training.value == TRAINING_TRUE ||
                  (training.value == TRAINING_DEFAULT && (row->flags & TRAINS_BY_DEFAULT));
    bool differs = trains && differs_in_training(row, config);
    require(r, !differs || !training.left_by, ERR_UNSUPPORTED_MODEL,
            "Keras runs it as in training, since the earlier layer \"%.120s\" is called with "
            "training=%s; that is not supported",
            training.left_by, training.value == TRAINING_TRUE ? "True" : "None");
    require(r, !differs, ERR_UNSUPPORTED_MODEL, "a call with training=True is not supported");
}

void reader_check_config(LayerReader *r, const LayerClass *row, const cJSON *config,
                         Training training)
{
    reader_refuse_options(r, row->refused, config);
    reader_check_fields(r, row->name, config,
                        scope_printf(r->scope, "%s %s%s%s", row->options ? row->options : "",
                                     row->refused ? row->refused : "",
                                     row->flags & ACTIVATED ? " activation" : "",
                                     row->flags & SPATIAL ? " data_format" : ""));
    if (r->lenient)
        return;
    check_training(r, row, config, training);
    require(r, !(r->writer == BY_TFJS && (row->flags & ALWAYS_IN_TFJS)), ERR_UNSUPPORTED_MODEL,
            "the %s of TensorFlow.js, which is random in inference too, is not supported",
            row->name);
    static const char *const activations[] = {"activation", "recurrent_activation"};
    for (int i = 0; i < COUNT_OF(activations); i++) {
        const cJSON *layer = option(config, activations[i]);
        const LayerClass *own = layer_class_in(ACTIVATION_LAYERS, layer_kind(layer));
        if (own) {
            reader_check_entry(r, layer);
            reader_check_config(r, own, option(layer, "config"), (Training){TRAINING_FALSE});
        }
    }
}

const char *policy_name(const cJSON *config)
{
    const cJSON *policy = option(option(config, "dtype"), "config");
    return json_text(config, "dtype", json_text(policy, "name", "float32"));
}

DType reader_dtype(LayerReader *r, const cJSON *config)
{
    const char *kind = layer_kind(option(config, "dtype")), *name = policy_name(config);
    if (r->lenient && keras_dtype_named(name) == DTYPE_COUNT)
        return DT_FLOAT32;
    require(r,
            !*kind || r->lenient || is_among("Policy PolicyV1 DTypePolicy FloatDTypePolicy", kind),
            ERR_UNSUPPORTED_MODEL, "%.60s is not supported", kind);
    return dtype_of_keras(r->scope, name);
}
