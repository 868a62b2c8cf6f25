/* The activations that an option can name, and the layers that are activations. */
#include "engine/formats/keras/layers.h"
#include "engine/ops/activation.h"

#include <math.h>

typedef Node *Formula(Graph *g, LayerCall *c, Node *x);

static Node *hard_sigmoid(Graph *g, LayerCall *c, Node *x)
{
    double slope = c->layer->author == BY_KERAS_3 ? 1.0 / 6 : 0.2;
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
    (void)c;
    return mul(g, x, apply(g, FN_sigmoid, x));
}

static Node *mish(Graph *g, LayerCall *c, Node *x)
{
    (void)c;
    return mul(g, x, apply(g, FN_tanh, apply(g, FN_softplus, x)));
}

static Node *gelu(Graph *g, LayerCall *c, Node *x)
{
    (void)c;
    return mul(g, scale(g, x, 0.5), offset(g, apply(g, FN_erf, scale(g, x, M_SQRT1_2)), 1));
}

static Node *gelu_by_tanh(Graph *g, LayerCall *c, Node *x)
{
    (void)c;
    Node *cubic = mul(g, x, offset(g, scale(g, mul(g, x, x), 0.044715), 1));
    return mul(g, scale(g, x, 0.5), offset(g, apply(g, FN_tanh, scale(g, cubic, sqrt(M_2_PI))), 1));
}

// clang-format off
static const struct {
    const char *name, *op;
    Formula *formula;
} ACTIVATIONS[] = {
    {"linear", "Identity"}, {"relu", "Relu"}, {"relu6", "Relu6"}, {"leaky_relu", "LeakyRelu"},
    {"elu", "Elu"}, {"selu", "Selu"}, {"sigmoid", "Sigmoid"}, {"tanh", "Tanh"},
    {"softplus", "Softplus"}, {"exponential", "Exp"}, {"softmax", "Softmax"},
    {"log_softmax", "LogSoftmax"},
    {"hard_sigmoid", NULL, hard_sigmoid}, {"softsign", NULL, softsign}, {"mish", NULL, mish},
    {"swish", NULL, swish}, {"silu", NULL, swish},
    {"hard_swish", NULL, hard_swish}, {"hard_silu", NULL, hard_swish},
    {"gelu", NULL, gelu}, {"gelu_new", NULL, gelu_by_tanh},
};
// clang-format on

Node *activate(Graph *g, LayerCall *c, Node *x, const char *key, const char *fallback)
{
    const cJSON *value = option(c->config, key);
    const char *name = !value                  ? fallback
                       : cJSON_IsString(value) ? value->valuestring
                                               : json_text(value, "class_name", json_kind(value));
    /* An object is a whole layer with options of its own, or a function of the author's. */
    for (int i = 0; i < COUNT_OF(ACTIVATIONS) && !cJSON_IsObject(value); i++)
        if (same_word(name, ACTIVATIONS[i].name))
            return ACTIVATIONS[i].op ? OP(c->l, ACTIVATIONS[i].op, IN(x), NO_ATTRS)
                                     : ACTIVATIONS[i].formula(g, c, x);
    const LayerClass *row = cJSON_IsObject(value) ? layer_class_in(ACTIVATION_LAYERS, name) : NULL;
    require(c, row && !row->weights, ERR_UNSUPPORTED_MODEL, "the %s \"%.60s\" is not supported",
            key, json_text(value, "config", name));
    LayerCall inner = *c;
    inner.config = option(value, "config");
    inner.x = &x;
    inner.masks = (Node *[]){NULL};
    return row->function(g, &inner);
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
    Node *x = c->x[0];
    return where(g, is_positive(g, x), x, scale(g, elu(g, x), option_number(c, "alpha", 1)));
}

static Node *layer_thresholded_relu(Graph *g, LayerCall *c)
{
    Node *x = c->x[0];
    return only_if(g, less(g, like(g, x, option_number(c, "theta", 1)), x), x);
}

/* Several axes share one sum, so they are gathered at the end as one. */
static Node *layer_softmax(Graph *g, LayerCall *c)
{
    Node *x = c->x[0];
    Axes axes = option_axes(c);
    if (c->masks[0])
        x = add(g, x,
                broadcast(g, unless(g, c->masks[0], fill(g, DT_FLOAT32, SCALAR, -1e9)), x->shape));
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
    return transpose(g, reshape(g, OP(c->l, "Softmax", IN(rows), NO_ATTRS), x->shape), back);
}

enum { ELEMENTWISE = ACTIVATION | KEEPS_MASK };

const LayerClass ACTIVATION_LAYERS[] = {
    {"Activation", layer_activation, NULL, ELEMENTWISE},
    {"ReLU", layer_relu, NULL, ELEMENTWISE},
    {"LeakyReLU", layer_leaky_relu, NULL, ELEMENTWISE},
    {"PReLU", layer_prelu, "alpha", ELEMENTWISE},
    {"ELU", layer_elu, NULL, ELEMENTWISE},
    {"ThresholdedReLU", layer_thresholded_relu, NULL, ELEMENTWISE},
    {"Softmax", layer_softmax, NULL, ELEMENTWISE | READS_MASK},
    {0},
};
