#include "engine/formats/tensorflow/ops_fused.h"

#include "engine/formats/tensorflow/ops_math.h"
#include "engine/ops/activation.h"

#include <math.h>
#include <string.h>

enum { PRODUCT_INPUTS = 2, MOST_STEP_INPUTS = 4 };

Node *per_channel(Graph *g, Lowering *l, Node *values, const Node *x)
{
    Shape shape = values->shape;
    while (node_channels_first(l) && values->shape.rank == 1 && shape.rank < x->shape.rank - 1)
        shape_push(g, &shape, 1);
    return reshape(g, values, shape);
}

Node *normalised(Graph *g, Lowering *l, Node *x, Node *const lists[4])
{
    Node *in[5] = {x};
    for (int i = 0; i < 4; i++)
        in[1 + i] = per_channel(g, l, lists[i], x);
    AttrValue epsilon = a_number(node_number(l, "epsilon", 0.0001));
    return cast(g, OP(l, "FusedBatchNorm", in, COUNT_OF(in), WITH({"varianceEpsilon", epsilon})),
                x->dtype);
}

/* x is a float. */
typedef Node *Step(Graph *g, Lowering *l, Node *x, Node *const *in);

static Node *bias_add(Graph *g, Lowering *l, Node *x, Node *const *in)
{
    return OP(l, "Add", IN(x, per_channel(g, l, in[0], x)), NO_ATTRS);
}

static Node *leaky_relu(Graph *g, Lowering *l, Node *x, Node *const *in)
{
    (void)g, (void)in;
    return OP(l, "LeakyRelu", IN(x),
              WITH({"alpha", a_number(node_number(l, "leakyrelu_alpha", 0.2))}));
}

static Node *prelu_step(Graph *g, Lowering *l, Node *x, Node *const *in)
{
    DType dtype = dtype_promote(l->scope, x->dtype, in[0]->dtype);
    return two_sided_relu(g, cast(g, x, dtype), cast(g, in[0], dtype));
}

static Node *exact_gelu(Graph *g, Lowering *l, Node *x, Node *const *in)
{
    (void)l, (void)in;
    return gelu(g, x, false);
}

static Node *approximate_gelu(Graph *g, Lowering *l, Node *x, Node *const *in)
{
    (void)l, (void)in;
    return gelu(g, x, true);
}

static Node *swish(Graph *g, Lowering *l, Node *x, Node *const *in)
{
    (void)l, (void)in;
    return mul(g, x, apply(g, FN_sigmoid, x));
}

static Node *hard_swish(Graph *g, Lowering *l, Node *x, Node *const *in)
{
    (void)l, (void)in;
    return mul(g, x, scale(g, apply(g, FN_relu6, offset(g, x, 3)), 1.0 / 6));
}

static Node *mish(Graph *g, Lowering *l, Node *x, Node *const *in)
{
    (void)l, (void)in;
    return mul(g, x, apply(g, FN_tanh, apply(g, FN_softplus, x)));
}

typedef struct {
    const char *name;
    int inputs; /* besides the result so far */
    const char *op;
    Step *lower; /* in place of an op */
} FusedStep;

// clang-format off
static const FusedStep STEPS[] = {
    {"BiasAdd", 1, .lower = bias_add},
    {"FusedBatchNorm", 4, .lower = normalised},
    {"Add", 1, "Add"}, {"AddV2", 1, "Add"}, {"Mul", 1, "Mul"},
    {"NoOp", 0, "Identity"}, {"", 0, "Identity"},
    {"Relu", 0, "Relu"}, {"Relu6", 0, "Relu6"}, {"Elu", 0, "Elu"}, {"Sigmoid", 0, "Sigmoid"}, {"Tanh", 0, "Tanh"},
    {"LeakyRelu", 0, .lower = leaky_relu},
    {"Prelu", 1, .lower = prelu_step},
    {"GeluExact", 0, .lower = exact_gelu},
    {"GeluApproximate", 0, .lower = approximate_gelu},
    {"_MklSwish", 0, .lower = swish},
    {"_FusedHardSwish", 0, .lower = hard_swish},
    {"_MklFusedMish", 0, .lower = mish},
};
// clang-format on

static const FusedStep *step_named(const char *name)
{
    for (int i = 0; i < COUNT_OF(STEPS); i++)
        if (!strcasecmp(STEPS[i].name, name))
            return &STEPS[i];
    return NULL;
}

/* Adds up the inputs that the steps take. */
static const char *check_steps(Scope *scope, AttrValue steps, int *inputs)
{
    enum { MOST_STEPS = 16 };
    if (steps.kind != VALUE_NONE && steps.kind != VALUE_STRINGS &&
        (steps.kind != VALUE_NUMBERS || steps.count))
        return "fused_ops must be a list of names";
    if (steps.count > MOST_STEPS)
        return scope_printf(scope, "fused_ops may have at most %d steps", MOST_STEPS);
    for (int i = 0; i < steps.count; i++) {
        const FusedStep *step = step_named(steps.strings[i]);
        if (!step)
            return scope_printf(scope, "the step \"%.60s\" of fused_ops is not supported",
                                steps.strings[i]);
        *inputs += step->inputs;
    }
    return NULL;
}

const char *fused_refusal(Scope *scope, const GraphNode *node)
{
    int inputs = PRODUCT_INPUTS;
    const char *refusal = check_steps(scope, graph_attr(scope, node->attrs, "fused_ops"), &inputs);
    if (refusal || inputs == node->data_inputs)
        return refusal;
    return scope_printf(scope, "with these fused_ops it takes %d inputs, not %d", inputs,
                        node->data_inputs);
}

Node *fused(Graph *g, Lowering *l)
{
    AttrValue steps = node_attr(l, "fused_ops");
    const char *refusal = check_steps(l->scope, steps, &(int){0});
    require(l, !refusal, ERR_UNSUPPORTED_MODEL, "%s", refusal);
    Value operands[PRODUCT_INPUTS] = {{lowering_input(l, 0)}, {lowering_input(l, 1)}};
    Node *x = first_of(row_apply(l, (ValueList){operands, PRODUCT_INPUTS}, NO_ATTRS));
    if (x && !dtype_is_float(x->dtype))
        x = cast(g, x, DT_FLOAT32);
    for (int i = 0, next = PRODUCT_INPUTS; x && i < steps.count; i++) {
        const FusedStep *step = step_named(steps.strings[i]);
        Node *in[1 + MOST_STEP_INPUTS] = {x};
        for (int k = 0; k < step->inputs; k++)
            in[1 + k] = lowering_input(l, next++);
        x = step->op ? OP(l, step->op, in, 1 + step->inputs, NO_ATTRS)
                     : step->lower(g, l, x, in + 1);
    }
    return x;
}
