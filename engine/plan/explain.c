/* Turns the names in an Explanation into nodes, and finds those that it leaves out. The methods
 * themselves are in engine/explain/. */
#include "engine/plan/explain.h"

#include "engine/explain/landmarks.h"
#include "engine/explain/methods.h"
#include "engine/graph/picks.h"

#include <float.h>
#include <math.h>

/* A named tensor that gets an attribution. */
typedef struct {
    TensorName name;
    NodeList forms; /* its value, in each dtype in which the graph reads it */
    int first_feature, feature_count;
} Subject;

typedef LIST(Subject) Subjects;

typedef struct {
    Scope *scope;
    Planner *p;
    Explained *explained; /* in the plan's scope */
    Attribution attribution;
    NodeList order; /* the nodes under the scores, which are the last */
    Subjects subjects;
} Explainer;

static const Path *field(Scope *scope, const char *name)
{
    return path_key(scope, NULL, name);
}

static const char *kept(const Explainer *x, const char *name)
{
    return scope_printf(&x->p->plan->scope, "%s", name);
}

static TensorName layer_of(const Planner *p)
{
    return p->found_layer ? (TensorName){p->found_layer} : p->request->explanation->layer;
}

/* A tensor gets its MARK by being the wrt of a derivative. This one is never lowered. */
void explain_begin(Planner *p)
{
    NodeSpec *marker = NEW(p->scope, NodeSpec, 1);
    marker->op = op_named(p->scope, "Grad");
    TensorName layer = layer_of(p);
    TensorNames names = layer.name ? (TensorNames){&layer, 1} : p->request->explanation->wrt;
    for (int i = 0; i < names.count; i++)
        PUSH(p->scope, marker->inputs,
             (NodeInput){DERIVATIVE_WRT, names.at[i].name, .path = names.at[i].path});
    network_add_node(p->network, marker, true);
}

/* NULL if a stage is pending. */
static Node *real_value(Explainer *x, TensorName name)
{
    Value value = planner_value(x->p, name);
    require(x, !value.imag, ERR_DTYPE_MISMATCH, "\"%.80s\" is complex64, which is not explained",
            name.name);
    return value.real;
}

static Node *find_scores(Explainer *x)
{
    Planner *p = x->p;
    TensorName of = p->request->explanation->of;
    bool is_given = of.name;
    if (!is_given)
        of = (TensorName){p->request->model->info.outputs.at[0].name, field(x->scope, "of")};
    Node *scores = real_value(x, of);
    if (!scores)
        return NULL;
    int long_axes = 0;
    for (int axis = 1; axis < scores->shape.rank; axis++)
        long_axes += scores->shape.dim[axis] > 1;
    require(x, dtype_is_float(scores->dtype) && long_axes <= 1 && scores->size,
            dtype_is_float(scores->dtype) ? ERR_SHAPE_MISMATCH : ERR_DTYPE_MISMATCH,
            "\"%.80s\" is %s %s, and scores are floats [examples, classes]; set \"of\" to those, "
            "which \"nodes\" may compute",
            of.name, dtype_name(scores->dtype), shape_text(x->scope, &scores->shape));
    if (!is_given)
        scores = landmark_logits(p->g, scores, &x->explained->before);
    const char *own_name = x->explained->before ? landmark_name(p->network, scores) : NULL;
    x->explained->of = kept(x, own_name ? own_name : of.name);
    x->explained->before = own_name ? NULL : x->explained->before;
    return scores;
}

/* A loop would keep the compiler from narrowing a pick, so that is done first. */
static Node *narrowed(Planner *p, Node *scores)
{
    PUSH(p->scope, p->nodes, scores);
    picks_narrow(p->g, p->nodes, graph_reachable(p->g, p->nodes.at, p->nodes.count));
    return p->nodes.at[--p->nodes.count];
}

static NodeList forms_of(Explainer *x, TensorName name)
{
    const Source *source =
        table_named(&x->p->sources, model_real_name(x->p->request->model, name.name));
    Node *value = real_value(x, name);
    NodeList forms = {0};
    for (DType dtype = 0; source && dtype < DTYPE_COUNT; dtype++)
        if (source->as[dtype])
            PUSH(x->scope, forms, source->as[dtype]);
    if (!source && value)
        PUSH(x->scope, forms, value);
    return forms;
}

/* Returns false if it has no features. */
static bool add_subject(Explainer *x, Subjects *subjects, Features *all, TensorName name,
                        bool converted)
{
    Subject subject = {name, forms_of(x, name), all->count};
    Features features = features_find(x->p->g, x->order, subject.forms, converted);
    for (; subject.feature_count < features.count; subject.feature_count++)
        PUSH(x->scope, *all, features.at[subject.feature_count]);
    if (features.count)
        PUSH(x->scope, *subjects, subject);
    return features.count;
}

/* Floats and tokens. Only if there are none, other integers too, such as pixels in bytes. */
static Subjects default_subjects(Explainer *x, Features *features)
{
    const ModelInfo *info = &x->p->request->model->info;
    Subjects subjects = {0};
    for (int converted = 0; converted <= 1 && !subjects.count; converted++)
        for (int i = 0; i < info->inputs.count; i++)
            if (table_named(&x->p->sources, info->inputs.at[i].name))
                add_subject(x, &subjects, features,
                            (TensorName){info->inputs.at[i].name, field(x->scope, "wrt")},
                            converted);
    return subjects;
}

static void find_subjects(Explainer *x)
{
    TensorNames wrt = x->p->request->explanation->wrt;
    Features *features = &x->attribution.features;
    for (int i = 0; i < wrt.count && !x->p->host.pending; i++)
        require(x, add_subject(x, &x->subjects, features, wrt.at[i], true) || x->p->host.pending,
                ERR_DTYPE_MISMATCH,
                "\"%.80s\" has no gradient: it is no float, picks no vectors and is never "
                "converted to floats",
                wrt.at[i].name);
    if (wrt.count > 0)
        return;
    x->subjects = default_subjects(x, features);
    x->scope->at = field(x->scope, "wrt");
    require(x, x->subjects.count, ERR_INVALID_REQUEST,
            "the scores have no gradient by any input; set \"wrt\" to a tensor of floats");
}

/* A vector of scores has one for each example, if `batch` looks like a batch of that length. */
static Shape examples_by_classes(const Explainer *x, const Node *scores, const Subject *batch)
{
    const Shape *shape = &batch->forms.at[0]->shape;
    const TensorSpec *spec = model_expects(x->p->request->model, batch->name.name);
    bool is_batch =
        scores->shape.rank > 1 || (scores->shape.rank && shape->dim[0] == scores->size &&
                                   (shape->rank > 1 || (spec && spec->shape.dim[0] < 0)));
    int examples = is_batch ? scores->shape.dim[0] : 1;
    return SHAPE(examples, scores->size / examples);
}

static Node *feed_of(Planner *p, int index, DType dtype)
{
    const Input *input = &p->request->inputs[index];
    p->scope->at = input_path(p->scope, input);
    return planner_feed(p, (Feed){index, dtype}, input->tensor.shape);
}

/* [examples, 1] */
static Node *find_targets(Explainer *x, Node *scores)
{
    Planner *p = x->p;
    Graph *g = p->g;
    int index = 0, examples = scores->shape.dim[0], classes = scores->shape.dim[1],
        labels = p->request->model->info.labels.count;
    while (index < p->request->input_count && p->request->inputs[index].use != INPUT_TARGET)
        index++;
    if (index == p->request->input_count)
        return arg_extreme(g, FN_maximum, scores, 1);
    Node *targets = feed_of(p, index, DT_INT32);
    require(x, targets->shape.rank == 0 || targets->size == examples, ERR_SHAPE_MISMATCH,
            "there are %d targets for %d examples", targets->size, examples);
    require(x, !p->request->explanation->targets_labels || labels == classes, ERR_SHAPE_MISMATCH,
            "the model has %d labels, but \"%.80s\" has %d scores, so give the target's index",
            labels, x->explained->of, classes);
    targets = checked_that_not(
        g, &p->host, targets, less_equal(g, like(g, targets, classes), targets),
        scope_printf(x->scope, "a target must be below %d, the number of scores", classes));
    return broadcast(g, reshape(g, targets, SHAPE(targets->size, 1)), SHAPE(examples, 1));
}

/* Returns the targets, as a vector. */
static Node *choose_targets(Explainer *x, Node *scores)
{
    Graph *g = x->p->g;
    Attribution *a = &x->attribution;
    a->scores = reshape(g, scores, examples_by_classes(x, scores, &x->subjects.at[0]));
    int examples = a->scores->shape.dim[0];
    for (int i = 0; i < x->subjects.count; i++) {
        const Subject *subject = &x->subjects.at[i];
        const Shape *shape = &subject->forms.at[0]->shape;
        x->scope->at = subject->name.path;
        require(x, examples == 1 || shape->dim[0] == examples, ERR_SHAPE_MISMATCH,
                "there are scores for %d examples, but \"%.80s\" has shape %s; explain one example "
                "at a time, or set \"%s\"",
                examples, subject->name.name, shape_text(x->scope, shape),
                a->explanation->method == METHOD_GRAD_CAM ? "layer" : "wrt");
    }
    Node *targets = find_targets(x, a->scores);
    a->chosen = equal(g, iota(g, a->scores->shape, 1), targets);
    x->explained->classes = a->scores->shape.dim[1];
    return reshape(g, targets, SHAPE(examples));
}

/* What each form is at the baseline. Of two entries for one form the later counts. */
typedef struct {
    NodeList forms, values;
} Baselines;

static void add_zeros(Explainer *x, Baselines *baselines, NodeList forms)
{
    for (int i = 0; i < forms.count; i++) {
        PUSH(x->scope, baselines->forms, forms.at[i]);
        PUSH(x->scope, baselines->values, like(x->p->g, forms.at[i], 0));
    }
}

static void add_given_baseline(Explainer *x, Baselines *baselines, int index, NodeList features)
{
    Graph *g = x->p->g;
    const Input *input = &x->p->request->inputs[index];
    NodeList forms = forms_of(x, (TensorName){input->name, input_path(x->scope, input)});
    Table moved = dependents_of(g, graph_reachable(g, features.at, features.count), forms, false);
    bool matters = false;
    for (int i = 0; i < features.count; i++)
        matters |= node_get(&moved, features.at[i]) != NULL;
    require(x, matters && (forms.at[0]->kind == NODE_INPUT || forms.at[0]->kind == NODE_MARK),
            ERR_INVALID_REQUEST, "\"%.80s\" is not explained, so it takes no baseline",
            input->name);
    require(x, input->tensor.dtype != DT_COMPLEX64, ERR_DTYPE_MISMATCH,
            "a baseline cannot be complex64");
    for (int i = 0; i < forms.count; i++) {
        Node *value = feed_of(x->p, index, forms.at[i]->dtype);
        Shape both = broadcast_shapes(g, value->shape, forms.at[i]->shape);
        require(x, shape_equal(&both, &forms.at[i]->shape), ERR_SHAPE_MISMATCH,
                "the baseline has shape %s, but \"%.80s\" has %s",
                shape_text(x->scope, &value->shape), input->name,
                shape_text(x->scope, &forms.at[i]->shape));
        PUSH(x->scope, baselines->forms, forms.at[i]);
        PUSH(x->scope, baselines->values, broadcast(g, value, both));
    }
}

/* The model's own check is on the request's tokens, and a GATHER gives zeros for a wrong one. */
static Node *checked_tokens(Explainer *x, Node *vectors)
{
    Graph *g = x->p->g;
    Node *tokens = vectors->in[1];
    int count = vectors->in[0]->shape.dim[1];
    x->scope->at = field(x->scope, "baseline");
    return checked_that_not(
        g, &x->p->host, vectors, logical_not(g, equal(g, tokens, clip(g, tokens, 0, count - 1))),
        scope_printf(x->scope, "a baseline's tokens must be from 0 to %d", count - 1));
}

/* An inner tensor starts from what it is when the inputs are at their baselines. */
static void find_baselines(Explainer *x)
{
    Planner *p = x->p;
    Features features = x->attribution.features;
    NodeList starts = feature_values(p->g, features);
    Baselines baselines = {0};
    Subjects inputs = default_subjects(x, &(Features){0});
    for (int i = 0; i < inputs.count; i++)
        add_zeros(x, &baselines, inputs.at[i].forms);
    for (int i = 0; i < x->subjects.count; i++)
        if (table_named(&p->sources, x->subjects.at[i].name.name) ||
            model_expects(p->request->model, x->subjects.at[i].name.name))
            add_zeros(x, &baselines, x->subjects.at[i].forms);
    Table given = {x->scope};
    for (int i = 0; i < p->request->input_count; i++) {
        const Input *input = &p->request->inputs[i];
        if (input->use != INPUT_BASELINE)
            continue;
        const char *name = model_real_name(p->request->model, input->name);
        x->scope->at = input_path(x->scope, input);
        require(x, !table_named(&given, name), ERR_DUPLICATE, "\"%.80s\" has a baseline twice",
                name);
        table_put(&given, name, input);
        add_given_baseline(x, &baselines, i, starts);
    }
    substitute(p->g, starts, baselines.forms, baselines.values.at);
    for (int i = 0; i < features.count; i++)
        features.at[i].baseline =
            starts.at[i]->kind == NODE_GATHER ? checked_tokens(x, starts.at[i]) : starts.at[i];
}

/* Stages ran on the request's own values, so what they decided holds at no other point. */
static void require_fixed_sizes(Explainer *x)
{
    Graph *g = x->p->g;
    NodeList decisive = x->p->host.decisive, moving = feature_values(g, x->attribution.features);
    Table moved = dependents_of(g, graph_reachable(g, decisive.at, decisive.count), moving, false);
    x->scope->at = field(x->scope, "method");
    for (int i = 0; i < decisive.count; i++)
        require(x, !node_get(&moved, decisive.at[i]), ERR_INVALID_REQUEST,
                "the model's sizes or branches depend on the values that this method varies; set "
                "\"method\" to saliency, input_x_gradient or grad_cam");
}

/* Returns each example's sum of attributions, in the dtype of its score. */
static Node *report_attributions(Explainer *x, const Node *score)
{
    Graph *g = x->p->g;
    Node *total = like(g, score, 0);
    for (int i = 0; i < x->subjects.count; i++) {
        const Subject *subject = &x->subjects.at[i];
        const Feature *first = &x->attribution.features.at[subject->first_feature];
        Node *credit = feature_credit(g, first);
        for (int k = 1; k < subject->feature_count; k++)
            credit = add(g, credit, cast(g, feature_credit(g, first + k), credit->dtype));
        if (first->x->kind == NODE_GATHER && first->x->origin)
            PUSH(&x->p->plan->scope, x->explained->embeddings,
                 (Embedding){kept(x, subject->name.name), kept(x, first->x->origin)});
        planner_report(x->p, SECTION_ATTRIBUTIONS, (TensorNames){(TensorName *)&subject->name, 1},
                       &(Value){credit});
        Node *rows = reshape(g, credit, SHAPE(score->size, credit->size / score->size));
        total = add(g, total, cast(g, squeeze(g, sum(g, rows, AXIS(1)), AXIS(1)), score->dtype));
    }
    return total;
}

/* A change that is lost in the scores' rounding counts as a little more than that. */
static Node *gap_of(Explainer *x, Node *score, Node *total)
{
    const double rounding = 1e-4;
    Graph *g = x->p->g;
    Node *start = attribution_baseline_scores(&x->attribution), *change = sub(g, score, start);
    Node *least = scale(g, add(g, apply(g, FN_abs, score), apply(g, FN_abs, start)), rounding);
    return divide(g, apply(g, FN_abs, sub(g, total, change)),
                  maximum(g, apply(g, FN_abs, change), offset(g, least, sqrtf(FLT_MIN))));
}

static int channel_axis_of(Explainer *x, TensorName name, const Node *layer)
{
    Planner *p = x->p;
    int axis = landmark_channel_axes(p->g)[layer->id];
    Table reached = dependents_of(p->g, x->order, (NodeList){(Node **)&layer, 1}, true);
    x->scope->at = name.path;
    require(x, dtype_is_float(layer->dtype) && (axis || layer->shape.rank == 4), ERR_SHAPE_MISMATCH,
            "\"%.80s\" is %s %s, and a layer is floats with channels, a height and a width",
            name.name, dtype_name(layer->dtype), shape_text(x->scope, &layer->shape));
    require(x, node_get(&reached, x->order.at[x->order.count - 1]), ERR_INVALID_REQUEST,
            "the scores \"%.80s\" have no gradient by \"%.80s\"", x->explained->of, name.name);
    return axis ? axis : p->request->model->onnx_source.length ? 1 : 3;
}

static void report_example(Planner *p, const char *name, Node *values)
{
    planner_add_result(p, SECTION_EXAMPLES, name, (Value){values});
}

static void explain_by_layer(Explainer *x, Node *scores)
{
    Planner *p = x->p;
    TensorName name = layer_of(p);
    if (!name.name) {
        p->found_layer = landmark_last_image(p->g, p->network, x->order);
        x->scope->at = field(x->scope, "layer");
        require(x, p->found_layer, ERR_INVALID_REQUEST,
                "no convolution or pool gives the model a layer with a height and a width; set "
                "\"layer\", or another \"method\"");
        return;
    }
    Node *layer = real_value(x, name);
    if (!layer)
        return;
    int axis = channel_axis_of(x, name, layer);
    PUSH(x->scope, x->subjects, (Subject){name, {&layer, 1}});
    Node *targets = choose_targets(x, scores);
    x->explained->layer = kept(x, name.name);
    planner_add_result(p, SECTION_ATTRIBUTIONS, name.name,
                       (Value){attribute_layer(&x->attribution, layer, axis)});
    report_example(p, "target", targets);
    report_example(p, "score", attribution_target_scores(&x->attribution, x->attribution.scores));
}

static void explain_by_features(Explainer *x, Node *scores)
{
    Attribution *a = &x->attribution;
    bool integrates = a->explanation->method == METHOD_INTEGRATED_GRADIENTS;
    find_subjects(x);
    if (x->p->host.pending)
        return;
    Node *targets = choose_targets(x, scores), *score = attribution_target_scores(a, a->scores);
    if (a->explanation->steps)
        require_fixed_sizes(x);
    if (integrates)
        find_baselines(x);
    x->scope->at = NULL;
    attribute_features(a);
    Node *total = report_attributions(x, score);
    report_example(x->p, "target", targets);
    report_example(x->p, "score", score);
    if (integrates)
        report_example(x->p, "gap", gap_of(x, score, total));
}

void explain_report(Planner *p)
{
    /* A processor gains from slices only while they stay near its caches. */
    const double host_slice = 1 << 24, discrete_slice = 1 << 26;
    const Explanation *explanation = p->request->explanation;
    Explainer x = {
        p->scope, p, NEW(&p->plan->scope, Explained, 1),
        .attribution = {p->g, &p->host, explanation,
                        .slice_elements = p->target->discrete ? discrete_slice : host_slice}};
    Node *scores = find_scores(&x);
    if (!scores)
        return;
    p->g->origin = NULL;
    x.explained->steps = explanation->steps;
    p->plan->reply.explained = x.explained;
    bool by_layer = explanation->method == METHOD_GRAD_CAM;
    scores = by_layer ? scores : narrowed(p, scores);
    x.order = graph_reachable(p->g, &scores, 1);
    (by_layer ? explain_by_layer : explain_by_features)(&x, scores);
}
