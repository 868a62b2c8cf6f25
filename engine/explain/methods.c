/* Every method takes the gradient of the targets' scores at some points:
 *
 *     saliency               |gradient at x|
 *     input x gradient       x * gradient at x
 *     SmoothGrad             the mean of |gradient at x + noise|
 *     integrated gradients   (x - b) * the integral of the gradient on the line from b to x
 *
 * The last two are written for one point, as a function of its number. vmap makes that a slice of
 * several points, and a loop adds up the slices. So a model needs no free batch axis, and neither
 * the plan nor its memory grows with the steps. */
#include "engine/explain/methods.h"

#include "engine/explain/affine.h"
#include "engine/explain/quadrature.h"
#include "engine/graph/gradient.h"
#include "engine/graph/vmap.h"
#include "engine/ops/call.h"

#include <math.h>

/* Sums and differences are not taken in 16 bits. */
static Node *widened(Graph *g, Node *x)
{
    return cast(g, x, DTYPES[x->dtype].held_as);
}

static NodeList list_of(Graph *g, int count)
{
    return (NodeList){NEW(g->scope, Node *, count), count, count};
}

Node *attribution_target_scores(const Attribution *a, Node *scores)
{
    Graph *g = a->g;
    return squeeze(g, sum(g, only_if(g, a->chosen, widened(g, scores)), AXIS(1)), AXIS(1));
}

static NodeList substituted(Graph *g, NodeList nodes, NodeList xs, Node *const *values)
{
    NodeList copies = {scope_copy(g->scope, nodes.at, (size_t)nodes.count * sizeof(Node *)),
                       nodes.count};
    substitute(g, copies, xs, values);
    return copies;
}

/* Copies of the nodes, computed from the features' baselines in place of their values. */
static NodeList at_baselines(const Attribution *a, NodeList nodes)
{
    NodeList baselines = list_of(a->g, a->features.count);
    for (int i = 0; i < baselines.count; i++)
        baselines.at[i] = a->features.at[i].baseline;
    return substituted(a->g, nodes, feature_values(a->g, a->features), baselines.at);
}

Node *attribution_baseline_scores(const Attribution *a)
{
    return attribution_target_scores(a, at_baselines(a, (NodeList){(Node **)&a->scores, 1}).at[0]);
}

static NodeList marked(Graph *g, NodeList xs, Node *const *values)
{
    NodeList marks = list_of(g, xs.count);
    for (int i = 0; i < xs.count; i++)
        marks.at[i] = mark(g, cast(g, values[i], xs.at[i]->dtype));
    return marks;
}

static NodeList gradients_of(Graph *g, Node *of, NodeList marks)
{
    NodeList gradients = list_of(g, marks.count);
    vjp(g, of, like(g, of, 1), marks.at, marks.count, gradients.at);
    for (int i = 0; i < marks.count; i++)
        gradients.at[i] = widened(g, gradients.at[i]);
    return gradients;
}

/* The gradient by each of xs, when they have these values. */
static NodeList gradients_at(const Attribution *a, NodeList xs, Node *const *values)
{
    Graph *g = a->g;
    NodeList marks = marked(g, xs, values);
    Node *scores = a->scores;
    substitute(g, (NodeList){&scores, 1}, xs, marks.at);
    return gradients_of(g, attribution_target_scores(a, scores), marks);
}

/* The points in a slice. A power of two where it can be, so that twice the steps need no other
 * kernels. */
static int slice_size(const Attribution *a, NodeList terms, Node *number)
{
    NodeList order = graph_reachable_since(a->g, terms.at, terms.count, (NodeList){&number, 1});
    Table varying = dependents_of(a->g, order, (NodeList){&number, 1}, false);
    double elements = 1;
    for (int i = 0; i < terms.count; i++)
        elements += terms.at[i]->size;
    for (int n = 0; n < order.count; n++)
        if (node_get(&varying, order.at[n]) &&
            (order.at[n]->kind == NODE_CONTRACT || order.at[n]->kind == NODE_TRACE))
            elements += order.at[n]->size;
    int steps = a->explanation->steps, most = 1;
    while (most < steps && 2 * most * elements <= a->slice_elements)
        most *= 2;
    int slices = CEIL_DIV(steps, most), size = CEIL_DIV(steps, slices);
    /* A smaller slice is better than many points that are computed only to be dropped. */
    while (size > 1 && ROUND_UP(steps, size) - steps > steps / 16)
        size--;
    return size;
}

/* Replaces each term, which is a function of the point's number, by its sum over all points. */
static void sum_over_points(const Attribution *a, NodeList terms, Node *number)
{
    Graph *g = a->g;
    int steps = a->explanation->steps, size = slice_size(a, terms, number);
    for (int i = 0; i < terms.count && steps % size; i++)
        terms.at[i] = only_if(g, less(g, number, like(g, number, steps)), terms.at[i]);
    Loop loop = loop_begin(g, CEIL_DIV(steps, size));
    Node *numbers = add(g, positions(g, SHAPE(size)), scale(g, loop_step(&loop), size));
    vmap(g, size, terms, (NodeList){&number, 1}, &numbers);
    for (int i = 0; i < terms.count; i++)
        terms.at[i] = loop_fold(&loop, FN_add, squeeze(g, sum(g, terms.at[i], AXIS(0)), AXIS(0)));
    loop_end(&loop, terms, (NodeList){0});
}

static Node *point_number(Graph *g)
{
    return mark(g, fill(g, DT_INT32, SCALAR, 0));
}

static Node *entry_at(Graph *g, const double *entries, int count, DType dtype, Node *number)
{
    Tensor table = tensor_convert(g->scope, &(Tensor){DT_FLOAT64, SHAPE(count), (Word *)entries},
                                  DTYPES[dtype].held_as);
    return row_at(g, constant(g, &table), number);
}

/* The integral of the gradient by each of ys, which move on lines as the features do. It drops
 * those of ys that reach the scores only through the others. */
static NodeList integrals_along(const Attribution *a, NodeList *ys)
{
    Graph *g = a->g;
    int steps = a->explanation->steps;
    double *shares = NEW(g->scope, double, steps), *weights = NEW(g->scope, double, steps);
    gauss_legendre(steps, shares, weights);
    NodeList points = at_baselines(a, *ys), terms = {0};
    Node *number = point_number(g);
    for (int i = 0; i < ys->count; i++) {
        Node *start = widened(g, points.at[i]), *change = sub(g, widened(g, ys->at[i]), start);
        points.at[i] =
            add(g, start, mul(g, change, entry_at(g, shares, steps, start->dtype, number)));
    }
    NodeList gradients = gradients_at(a, *ys, points.at);
    for (int i = 0; i < gradients.count; i++) {
        Node *gradient = gradients.at[i];
        if (gradient->kind == NODE_SPLAT && !gradient->value.bits)
            continue;
        ys->at[terms.count] = ys->at[i];
        PUSH(g->scope, terms,
             mul(g, gradient, entry_at(g, weights, steps, gradient->dtype, number)));
    }
    ys->count = terms.count;
    sum_over_points(a, terms, number);
    return terms;
}

static void integrate_gradients(const Attribution *a)
{
    Graph *g = a->g;
    NodeList xs = feature_values(g, a->features), ys = affine_products(g, a->scores, xs);
    for (int i = 0; i < xs.count; i++)
        PUSH(g->scope, ys, xs.at[i]);
    NodeList integrals = integrals_along(a, &ys), marks = marked(g, xs, xs.at);

    /* The gradient of this sum takes the integrals back from ys to the features. */
    ys = substituted(g, ys, xs, marks.at);
    Node *total = fill(g, DTYPES[a->scores->dtype].held_as, SCALAR, 0);
    for (int i = 0; i < ys.count; i++) {
        Node *terms =
            reshape(g, mul(g, widened(g, ys.at[i]), integrals.at[i]), SHAPE(ys.at[i]->size));
        total = add(g, total, cast(g, sum(g, terms, AXIS(0)), total->dtype));
    }
    NodeList gradients = gradients_of(g, total, marks);
    for (int i = 0; i < xs.count; i++) {
        Feature *feature = &a->features.at[i];
        feature->attribution =
            mul(g, sub(g, widened(g, feature->x), widened(g, feature->baseline)), gradients.at[i]);
    }
}

/* Point n has the numbers that RandomStandardNormal gives in step n of a loop. */
static Node *normal_noise(const Attribution *a, const Node *x, double seed, Node *number)
{
    double size = x->size;
    Attr attrs[] = {{"shape", {VALUE_NUMBERS, 1, .numbers = &size}},
                    {"seed", {VALUE_NUMBER, .number = seed}}};
    NodeSpec spec = {.op = op_named(a->g->scope, "RandomStandardNormal"),
                     .attrs = {attrs, isnan(seed) ? 1 : 2}};
    Node *step = a->host->step;
    a->host->step = number;
    Node *noise = op_call(a->g, a->host, &spec, NULL, 0).at[0].real;
    a->host->step = step;
    return cast(a->g, reshape(a->g, noise, x->shape), x->dtype);
}

/* Captum's default of 1 would drown a token's vector, whose numbers are often about 0.05. */
static Node *noise_level(const Attribution *a, const Feature *feature, Node *x)
{
    const double share_of_vector = 0.25;
    Graph *g = a->g;
    double noise = a->explanation->noise;
    if (!isnan(noise) || feature->x->kind != NODE_GATHER)
        return like(g, x, isnan(noise) ? 1 : noise);
    return scale(g, apply(g, FN_sqrt, mean(g, mul(g, x, x), AXIS(2))), share_of_vector);
}

static void smooth_gradients(const Attribution *a)
{
    Graph *g = a->g;
    NodeList xs = feature_values(g, a->features), points = list_of(g, xs.count);
    Node *number = point_number(g);
    for (int i = 0; i < xs.count; i++) {
        Node *x = widened(g, xs.at[i]),
             *noise = normal_noise(a, x, a->explanation->seed + i, number);
        points.at[i] = add(g, x, mul(g, noise, noise_level(a, &a->features.at[i], x)));
    }
    NodeList terms = gradients_at(a, xs, points.at);
    for (int i = 0; i < xs.count; i++)
        terms.at[i] = apply(g, FN_abs, terms.at[i]);
    sum_over_points(a, terms, number);
    for (int i = 0; i < xs.count; i++)
        a->features.at[i].attribution = scale(g, terms.at[i], 1.0L / a->explanation->steps);
}

static void take_one_gradient(const Attribution *a)
{
    Graph *g = a->g;
    NodeList xs = feature_values(g, a->features), gradients = gradients_at(a, xs, xs.at);
    for (int i = 0; i < xs.count; i++)
        a->features.at[i].attribution = a->explanation->method == METHOD_SALIENCY
                                            ? apply(g, FN_abs, gradients.at[i])
                                            : mul(g, widened(g, xs.at[i]), gradients.at[i]);
}

void attribute_features(const Attribution *a)
{
    ExplainMethod method = a->explanation->method;
    (method == METHOD_INTEGRATED_GRADIENTS ? integrate_gradients
     : method == METHOD_SMOOTHGRAD         ? smooth_gradients
                                           : take_one_gradient)(a);
    for (int i = 0; i < a->features.count; i++)
        PUSH(a->g->scope, a->g->derivatives, a->features.at[i].attribution);
}

/* Each channel counts by the mean of its gradient. */
Node *attribute_layer(const Attribution *a, Node *layer, int channel_axis)
{
    Graph *g = a->g;
    Node *score = attribution_target_scores(a, a->scores),
         *gradient = gradients_of(g, score, (NodeList){&layer, 1}).at[0];
    Axes space = (AXIS(layer->shape.rank) - 1) & ~AXIS(0) & ~AXIS(channel_axis);
    Node *weighted = mul(g, widened(g, layer), mean(g, gradient, space));
    return apply(g, FN_relu, squeeze(g, sum(g, weighted, AXIS(channel_axis)), AXIS(channel_axis)));
}
