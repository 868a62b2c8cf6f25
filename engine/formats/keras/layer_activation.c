/* The activations that an option can name, and the layers that are activations. */
#include "engine/formats/keras/layers.h"
#include "engine/ops/activation.h"

#include <math.h>

typedef Node *Formula(Graph *g, LayerCall *c, Node *x);

static Node *hard_sigmoid(Graph *g, LayerCall *c, Node *x)
{
    double slope = c->layer->writer >= BY_KERAS_3 ? 1.0 / 6 : 0.2;
    return clip(g, offset(g, scale(g, x, slope), 0.5), 0, 1);
}

static Node *hard_swish(Graph *g, LayerCall *c, Node *x)
{
    (void)c;
    return mul(g, x, scale(g, relu6(g, offset(g, x, 3)), 1.0 / 6));
}

static Node *softsign(Graph *g, LayerCall *c, Node *x)
{
    (void)c;
    return divide(g, x, offset(g, apply(g, FN_abs, x), 1));
}

static Node *swish(Graph *g, LayerCall *c, Node *x)
{
    double beta = option_number(c, "beta", 1);
    return mul(g, x, apply(g, FN_sigmoid, beta == 1 ? x : scale(g, x, beta)));
}

static Node *mish(Graph *g, LayerCall *c, Node *x)
{
    (void)c;
    return mul(g, x, apply(g, FN_tanh, apply(g, FN_softplus, x)));
}

static Node *gelu_by_tanh(Graph *g, LayerCall *c, Node *x)
{
    (void)c;
    return gelu(g, x, true);
}

static Node *gelu_by_option(Graph *g, LayerCall *c, Node *x)
{
    return gelu(g, x, option_flag(c->config, "approximate", false));
}

static Node *leaky(Graph *g, LayerCall *c, Node *x)
{
    return prelu(g, x, like(g, x, option_number(c, "negative_slope", 0.2)));
}

static Node *scaled_elu(Graph *g, LayerCall *c, Node *x)
{
    double alpha = option_number(c, "alpha", 1);
    return alpha == 1 ? elu(g, x) : where(g, is_positive(g, x), x, scale(g, elu(g, x), alpha));
}

static Node *celu(Graph *g, LayerCall *c, Node *x)
{
    double alpha = option_number(c, "alpha", 1);
    Node *zero = like(g, x, 0), *below = scale(g, minimum(g, x, zero), 1 / alpha);
    return add(g, maximum(g, x, zero), scale(g, apply(g, FN_expm1, below), alpha));
}

static Node *glu(Graph *g, LayerCall *c, Node *x)
{
    int axis = axis_from(c, option(c->config, "axis"), x), half = x->shape.dim[axis] / 2;
    require(c, x->shape.dim[axis] == 2 * half, ERR_SHAPE_MISMATCH,
            "glu cannot halve an axis of size %d", x->shape.dim[axis]);
    return mul(g, slice_axis(g, x, axis, 0, half),
               apply(g, FN_sigmoid, slice_axis(g, x, axis, half, half)));
}

static Node *log_sigmoid(Graph *g, LayerCall *c, Node *x)
{
    (void)c;
    return neg(g, apply(g, FN_softplus, neg(g, x)));
}

static Node *hard_tanh(Graph *g, LayerCall *c, Node *x)
{
    (void)c;
    return clip(g, x, -1, 1);
}

static Node *tanh_shrink(Graph *g, LayerCall *c, Node *x)
{
    (void)c;
    return sub(g, x, apply(g, FN_tanh, x));
}

static Node *beyond(Graph *g, Node *x, double size)
{
    return less(g, like(g, x, size), apply(g, FN_abs, x));
}

static Node *hard_shrink(Graph *g, LayerCall *c, Node *x)
{
    return only_if(g, beyond(g, x, option_number(c, "threshold", 0.5)), x);
}

static Node *soft_shrink(Graph *g, LayerCall *c, Node *x)
{
    double threshold = option_number(c, "threshold", 0.5);
    return only_if(g, beyond(g, x, threshold), sub(g, x, clip(g, x, -threshold, threshold)));
}

static Node *squareplus(Graph *g, LayerCall *c, Node *x)
{
    Node *root = apply(g, FN_sqrt, offset(g, mul(g, x, x), option_number(c, "b", 4)));
    return scale(g, add(g, x, root), 0.5);
}

static Node *sparse_sigmoid(Graph *g, LayerCall *c, Node *x)
{
    (void)c;
    Node *inside = less(g, apply(g, FN_abs, x), like(g, x, 1));
    return scale(g, offset(g, where(g, inside, x, apply(g, FN_sign, x)), 1), 0.5);
}

static Node *sparse_plus(Graph *g, LayerCall *c, Node *x)
{
    Node *slope = sparse_sigmoid(g, c, x);
    return where(g, less(g, x, like(g, x, 1)), mul(g, slope, slope), x);
}

/* Several axes share one sum, so they are gathered at the end as one. */
static Node *over_axes(Graph *g, LayerCall *c, const char *op, Node *x, Axes axes)
{
    int order[MAX_AXES] = {0}, back[MAX_AXES] = {0}, count = 0;
    for (unsigned summed = 0; summed < 2; summed++) {
        for (int axis = 0; axis < x->shape.rank; axis++) {
            if ((axes >> axis & 1) == summed) {
                back[axis] = count;
                order[count++] = axis;
            }
        }
    }
    x = transpose(g, x, order);
    Node *rows = squeeze(g, around(g, x, shape_without(x->shape, axes).rank, count), AXIS(2));
    return transpose(g, reshape(g, OP(c->l, op, IN(rows), NO_ATTRS), x->shape), back);
}

/* In Keras, an axis of None means all of them. In TensorFlow's functions, it is the last. */
static Axes softmax_axes(LayerCall *c)
{
    bool all = c->layer->writer >= (c->layer->operation ? BY_KERAS_3 : BY_KERAS) &&
               cJSON_IsNull(cJSON_GetObjectItemCaseSensitive(c->config, "axis"));
    return all ? AXIS(c->x[0]->shape.rank) - 1 : option_axes(c);
}

static Node *softmax(Graph *g, LayerCall *c, Node *x)
{
    return over_axes(g, c, "Softmax", x, softmax_axes(c));
}

static Node *log_softmax(Graph *g, LayerCall *c, Node *x)
{
    return over_axes(g, c, "LogSoftmax", x, softmax_axes(c));
}

Node *masked_softmax(Graph *g, LayerCall *c, Node *x, Axes axes, Node *mask, Masking masking)
{
    const double far_below = -1e9;
    if (!mask)
        return over_axes(g, c, "Softmax", x, axes);
    mask = broadcast(g, mask, x->shape);
    Node *share = cast(g, mask, x->dtype);
    Node *counts = mask->dtype == DT_BOOL ? mask : less(g, like(g, x, 0.5), share);
    x = masking == LOWER_MASKED ? add(g, x, scale(g, sub(g, like(g, x, 1), share), far_below))
                                : where(g, counts, x, like(g, x, far_below));
    Node *y = over_axes(g, c, "Softmax", x, axes);
    return masking == ZERO_MASKED ? only_if(g, counts, y) : y;
}

// clang-format off
static const struct {
    const char *names, *op;
    Formula *formula;
} ACTIVATIONS[] = {
    {"linear", "Identity"}, {"relu", "Relu"}, {"relu6", "Relu6"}, {"selu", "Selu"},
    {"sigmoid", "Sigmoid"}, {"tanh", "Tanh"}, {"softplus", "Softplus"}, {"exponential", "Exp"},
    {"leaky_relu", NULL, leaky}, {"elu", NULL, scaled_elu}, {"celu", NULL, celu},
    {"softmax softmax_v2", NULL, softmax}, {"log_softmax log_softmax_v2", NULL, log_softmax},
    {"glu", NULL, glu},
    {"hard_sigmoid", NULL, hard_sigmoid}, {"log_sigmoid", NULL, log_sigmoid},
    {"sparse_sigmoid", NULL, sparse_sigmoid}, {"softsign", NULL, softsign}, {"mish", NULL, mish},
    {"swish silu", NULL, swish}, {"hard_swish hard_silu", NULL, hard_swish},
    {"gelu", NULL, gelu_by_option}, {"gelu_new", NULL, gelu_by_tanh}, {"hard_tanh", NULL, hard_tanh},
    {"tanh_shrink", NULL, tanh_shrink}, {"hard_shrink", NULL, hard_shrink},
    {"soft_shrink", NULL, soft_shrink}, {"squareplus", NULL, squareplus},
    {"sparse_plus", NULL, sparse_plus},
};
// clang-format on

Node *activation_named(Graph *g, LayerCall *c, Node *x, const char *name)
{
    LayerCall on_x = *c;
    on_x.x = &x;
    for (int i = 0; i < COUNT_OF(ACTIVATIONS); i++)
        if (word_place(ACTIVATIONS[i].names, name) >= 0)
            return ACTIVATIONS[i].op ? OP(c->l, ACTIVATIONS[i].op, IN(x), NO_ATTRS)
                                     : ACTIVATIONS[i].formula(g, &on_x, x);
    return NULL;
}

/* The activation that an object such as that for tf.nn.relu stands for, or NULL. Only its module
 * tells it from a function of the model's author, and the converter drops that from an archive. */
static const char *library_function(const cJSON *value)
{
    const char *module = json_text(value, "module", ""), *name = json_text(value, "config", NULL);
    if (!name || strcmp(json_text(value, "class_name", ""), "function") != 0)
        return NULL;
    if (!strcmp(module, "keras.ops"))
        return strcmp(name, "gelu") ? name : "gelu_new";
    return strstr(module, "tensorflow.python.ops.") == module ? name : NULL;
}

/* Any other object is a whole layer, with options of its own. */
Node *activate(Graph *g, LayerCall *c, Node *x, const char *key, const char *fallback)
{
    const cJSON *value = option(c->config, key);
    const char *function = !value                  ? fallback
                           : cJSON_IsString(value) ? value->valuestring
                                                   : library_function(value);
    const char *name = function ? function : json_text(value, "class_name", json_kind(value));
    LayerCall inner = *c;
    inner.config = option(value, "config");
    inner.x = &x;
    inner.masks = (Node *[]){NULL};
    const LayerClass *row = layer_class_in(ACTIVATION_LAYERS, name);
    Node *y = function               ? activation_named(g, &inner, x, name)
              : row && !row->weights ? row->function(g, &inner)
                                     : NULL;
    require(c, y, ERR_UNSUPPORTED_MODEL, "the %s \"%.60s\" is not supported", key,
            json_text(value, "config", name));
    return y;
}

static Node *layer_activation(Graph *g, LayerCall *c)
{
    return activate(g, c, c->x[0], "activation", "linear");
}

static Node *layer_relu(Graph *g, LayerCall *c)
{
    Node *x = c->x[0];
    double slope = option_number(c, "negative_slope", 0), knee = option_number(c, "threshold", 0),
           most = option_number(c, "max_value", INFINITY);
    if (slope == 0 && knee == 0 && most == 6)
        return relu6(g, x);
    Node *below = slope != 0 ? scale(g, offset(g, x, -knee), slope) : like(g, x, 0);
    Node *y =
        slope != 0 || knee != 0 ? where(g, less(g, like(g, x, knee), x), x, below) : relu(g, x);
    return most < INFINITY ? minimum(g, like(g, y, most), y) : y;
}

static Node *layer_leaky_relu(Graph *g, LayerCall *c)
{
    double slope = option_number(c, "negative_slope", option_number(c, "alpha", 0.3));
    return prelu(g, c->x[0], like(g, c->x[0], slope));
}

static Node *layer_prelu(Graph *g, LayerCall *c)
{
    return prelu(g, c->x[0], broadcast(g, c->weights[0], c->x[0]->shape));
}

static Node *layer_elu(Graph *g, LayerCall *c)
{
    return scaled_elu(g, c, c->x[0]);
}

static Node *layer_thresholded_relu(Graph *g, LayerCall *c)
{
    Node *x = c->x[0];
    return only_if(g, less(g, like(g, x, option_number(c, "theta", 1)), x), x);
}

static Node *layer_softmax(Graph *g, LayerCall *c)
{
    return masked_softmax(g, c, c->x[0], softmax_axes(c), c->masks[0],
                          c->layer->writer >= SINCE_SOFTMAX_ZEROES_MASKED ? ZERO_MASKED
                                                                          : LOWER_MASKED);
}

enum { ELEMENTWISE = ACTIVATION | KEEPS_MASK };
static const WeightSpec SLOPES[] = {{"alpha"}, {0}};

const LayerClass ACTIVATION_LAYERS[] = {
    {"Activation", layer_activation, "activation", NULL, ELEMENTWISE},
    {"ReLU", layer_relu, "max_value negative_slope threshold", NULL, ELEMENTWISE},
    {"LeakyReLU", layer_leaky_relu, "negative_slope alpha", NULL, ELEMENTWISE},
    {"PReLU", layer_prelu, NULL, SLOPES, ELEMENTWISE},
    {"ELU", layer_elu, "alpha", NULL, ELEMENTWISE},
    {"ThresholdedReLU", layer_thresholded_relu, "theta", NULL, ELEMENTWISE},
    {"Softmax", layer_softmax, "axis", NULL, ELEMENTWISE | READS_MASK},
    {0},
};
