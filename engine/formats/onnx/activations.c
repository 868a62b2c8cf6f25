#include "engine/formats/onnx/activations.h"

#include "engine/ops/activation.h"

#include <math.h>
#include <strings.h>

typedef enum {
    RELU,
    TANH,
    SIGMOID,
    SOFTSIGN,
    SOFTPLUS,
    LEAKY_RELU,
    THRESHOLDED_RELU,
    ELU,
    AFFINE,
    SCALED_TANH,
    HARD_SIGMOID
} Kind;

static const struct {
    const char *name;
    int parameters;     /* alpha, then beta */
    double fallback[2]; /* NaN if it must be given */
} KINDS[] = {
    [RELU] = {"Relu"},
    [TANH] = {"Tanh"},
    [SIGMOID] = {"Sigmoid"},
    [SOFTSIGN] = {"Softsign"},
    [SOFTPLUS] = {"Softplus"},
    [LEAKY_RELU] = {"LeakyRelu", 1, {0.01}},
    [THRESHOLDED_RELU] = {"ThresholdedRelu", 1, {1}},
    [ELU] = {"Elu", 1, {1}},
    [AFFINE] = {"Affine", 2, {1, 0}},
    [SCALED_TANH] = {"ScaledTanh", 2, {NAN, NAN}},
    [HARD_SIGMOID] = {"HardSigmoid", 2, {0.2, 0.5}},
};

static Kind kind_at(OnnxCall *c, int entry)
{
    const Wire__Attribute *named = onnx_attribute(c->node, "activations");
    require(c, (size_t)entry < named->n_strings, ERR_INVALID_MODEL,
            "activations has too few entries");
    for (int kind = 0; kind < COUNT_OF(KINDS); kind++)
        if (!strcasecmp(named->strings[entry], KINDS[kind].name))
            return kind;
    fail(c, ERR_UNSUPPORTED_MODEL, "the activation %.40s is not supported", named->strings[entry]);
}

/* The lists have numbers only for the activations that take them. */
static double parameter(OnnxCall *c, int entry, int which)
{
    const char *name = which ? "activation_beta" : "activation_alpha";
    Numbers given = onnx_list(c, NO_INPUT, name);
    int place = 0;
    for (int i = 0; i < entry; i++)
        place += which < KINDS[kind_at(c, i)].parameters;
    double value =
        place < given.count ? (double)given.at[place] : KINDS[kind_at(c, entry)].fallback[which];
    require(c, !isnan(value), ERR_INVALID_MODEL, "%s has too few entries", name);
    return value;
}

Node *onnx_named_activation(Graph *g, OnnxCall *c, Node *x, int entry)
{
    double alpha = parameter(c, entry, 0), beta = parameter(c, entry, 1);
    switch (kind_at(c, entry)) {
    case RELU:
        return relu(g, x);
    case TANH:
        return apply(g, FN_tanh, x);
    case SIGMOID:
        return apply(g, FN_sigmoid, x);
    case SOFTSIGN:
        return divide(g, x, offset(g, apply(g, FN_abs, x), 1));
    case SOFTPLUS:
        return apply(g, FN_softplus, x);
    case LEAKY_RELU:
        return prelu(g, x, like(g, x, alpha));
    case THRESHOLDED_RELU:
        return only_if(g, less(g, like(g, x, alpha), x), x);
    case ELU:
        return where(g, is_positive(g, x), x, scale(g, apply(g, FN_expm1, x), alpha));
    case AFFINE:
        return offset(g, scale(g, x, alpha), beta);
    case SCALED_TANH:
        return scale(g, apply(g, FN_tanh, scale(g, x, beta)), alpha);
    default:
        return clip(g, offset(g, scale(g, x, alpha), beta), 0, 1);
    }
}
