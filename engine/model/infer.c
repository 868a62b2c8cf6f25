/* Shapes are static, so a model with free sizes has no shapes of its own. It is lowered with
 * made-up sizes until two sets have worked, and whatever differs between the two is free. */
#include "engine/model/model.h"

#include <string.h>

typedef struct {
    int batch, side; /* for a free first axis, and for any other */
    int channels;    /* if set, for those of a picture */
} MadeUp;

typedef struct {
    Model *model;
    Scope scope;
    int max_nodes;
    const NodeSpecs *added;
    bool has_free_side; /* beside the batch */
    MadeUp sizes;
    Network *network;
    Value *outputs;
    bool worked;
} Trial;

/* Exporters often leave a picture's channels free, though its first filter fixes them. Returns
 * their axis in that case, and otherwise 0. */
static int free_channel_axis(const Model *model, const Shape *shape)
{
    int axis = model->onnx_source.length ? 1 : 3;
    return shape->rank == 4 && shape->dim[axis] < 0 ? axis : 0;
}

static Value made_up_input(Trial *trial, Graph *g, const TensorSpec *spec, int input_index)
{
    MadeUp sizes = trial->sizes;
    Shape shape = spec->shape.rank < 0 ? SHAPE(-1) : spec->shape;
    int channel_axis = sizes.channels ? free_channel_axis(trial->model, &shape) : 0;
    for (int axis = 0; axis < shape.rank; axis++) {
        shape.dim[axis] = shape.dim[axis] >= 0   ? shape.dim[axis]
                          : axis == 0            ? sizes.batch
                          : axis == channel_axis ? sizes.channels
                                                 : sizes.side;
    }
    Node *x = input(g, input_index, dtype_part(spec->dtype), shape);
    return (Value){x, spec->dtype == DT_COMPLEX64 ? x : NULL};
}

static void lower_model(void *argument)
{
    Trial *trial = argument;
    const ModelInfo *info = &trial->model->info;
    Scope *scope = &trial->scope;
    Graph *g = graph_create(scope, trial->max_nodes);
    Host *host = NEW(scope, Host, 1);
    host->entropy = host->step = input(g, -1, DT_INT32, SCALAR);
    trial->outputs = NEW(scope, Value, info->outputs.count);
    trial->network = network_create(g, host);
    for (int i = 0; i < info->inputs.count; i++) {
        const TensorSpec *spec = &info->inputs.at[i];
        network_add_input(trial->network, spec->name,
                          (Argument){.value = made_up_input(trial, g, spec, i)});
    }
    model_define(trial->model, g, trial->network, trial->added);
    network_resolve(trial->network);

    const Path *path = path_key(scope, NULL, "outputs");
    for (int i = 0; i < info->outputs.count; i++)
        trial->outputs[i] =
            network_value(trial->network, info->outputs.at[i].name, path_index(scope, path, i));
    if (!host->pending)
        network_check_rest(trial->network);
}

static void merge(TensorSpec *spec, Value first, Value second)
{
    if (!first.real) {
        first = second;
        second = (Value){0};
    }
    if (!first.real)
        return;
    spec->dtype = value_dtype(first);
    spec->shape = first.real->shape;
    if (second.real && second.real->shape.rank != spec->shape.rank)
        spec->shape = (Shape){.rank = -1};
    for (int axis = 0; second.real && axis < spec->shape.rank; axis++)
        if (second.real->shape.dim[axis] != spec->shape.dim[axis])
            spec->shape.dim[axis] = -1;
}

/* A size that the file declares as free stays so, unless two trials agree on it. */
static void merge_output(TensorSpec *spec, Value first, Value second)
{
    Shape declared = spec->shape;
    merge(spec, first, second);
    for (int axis = 0;
         !(first.real && second.real) && declared.rank == spec->shape.rank && axis < declared.rank;
         axis++)
        spec->shape.dim[axis] = declared.dim[axis] < 0 ? -1 : spec->shape.dim[axis];
}

static Value peek(const Trial *trial, const char *name)
{
    ValueList outputs = trial->network ? network_peek(trial->network, name) : (ValueList){0};
    return outputs.count && !outputs.at[0].items ? outputs.at[0] : (Value){0};
}

static bool has_free_side(const Model *model)
{
    for (int i = 0; i < model->info.inputs.count; i++)
        for (int axis = 1; axis < MAX_RANK; axis++)
            if (model->info.inputs.at[i].shape.dim[axis] < 0)
                return true;
    return false;
}

/* Opens a node's description, up to its inputs. */
static void describe_node(Text *json, const Trial trials[2], const char *name, const char *op)
{
    TensorSpec spec = {.shape.rank = -1};
    Value first = peek(&trials[0], name), second = peek(&trials[1], name);
    merge(&spec, first, second);
    /* One trial alone cannot tell the model's sizes from those that follow the made-up ones. */
    for (int axis = 0; !(first.real && second.real) && axis < spec.shape.rank; axis++)
        spec.shape.dim[axis] = trials[0].has_free_side ? -1 : spec.shape.dim[axis];
    text_add(json, json->length ? ",{\"name\":" : "{\"name\":");
    text_quote(json, name);
    text_add(json, ",\"op\":");
    text_quote(json, op);
    if (spec.shape.rank >= 0) {
        text_add(json, ",");
        spec_write(json, &spec);
    }
    text_add(json, ",\"inputs\":");
}

/* Its inputs are the names that it reads, each once. Of several names that it gives, only the first
 * has those and the text, so that the listing grows no faster than the formula. */
static void describe_formula(Text *json, const Trial trials[2], const Model *model, int index)
{
    const OwnNode *node = &model->own_nodes.at[index];
    const NodeSpec *spec = node->spec.formula ? &node->spec : node->spec.inputs.at[0].shared;
    describe_node(json, trials, node->spec.name, spec->op->name);
    text_add(json, "[");
    if (index && node[-1].json == node->json) {
        text_add(json, "]}");
        return;
    }
    Table listed = {json->scope};
    for (int i = 0; i < spec->inputs.count; i++) {
        const NodeInput *input = &spec->inputs.at[i];
        if (table_named(&listed, input->name) ||
            (input->literal && !table_named(&model->names, input->name)))
            continue;
        text_add(json, listed.count ? "," : "");
        text_quote(json, input->name);
        table_put(&listed, input->name, input);
    }
    text_add(json, "],\"formula\":");
    text_quote(json, node->json->valuestring);
    text_add(json, "}");
}

static const char *describe_nodes(Model *model, const Trial trials[2])
{
    Text json = {.scope = model->scope};
    for (int i = 0; i < model->nodes.count; i++) {
        const ForeignNode *node = model->nodes.at[i];
        describe_node(&json, trials, node->name, node->kind);
        text_add(&json, "[");
        for (int k = 0, shown = 0; k < node->input_count; k++) {
            if (node->inputs[k]) {
                text_add(&json, shown++ ? "," : "");
                text_quote(&json, node->inputs[k]);
            }
        }
        text_add(&json, "]}");
    }
    for (int i = 0; i < model->own_nodes.count; i++) {
        const cJSON *node = model->own_nodes.at[i].json;
        if (cJSON_IsString(node)) {
            describe_formula(&json, trials, model, i);
            continue;
        }
        describe_node(&json, trials, json_text(node, "name", ""), json_text(node, "op", ""));
        json_print(&json, json_get(node, "inputs"));
        text_add(&json, ",\"attrs\":");
        json_print(&json, json_get(node, "attrs"));
        text_add(&json, "}");
    }
    return text_string(&json);
}

enum { KEPT_TRIALS = 2, MOST_SIZES = 17 };

typedef struct {
    MadeUp at[MOST_SIZES];
    int count;
    bool any_free;
    bool doubtful; /* the model may not be made for any of these sizes */
} Sizes;

static void offer_sizes(Sizes *sizes, const Shape *shape)
{
    for (int axis = 0; axis < shape->rank && sizes->count < MOST_SIZES; axis++) {
        bool skip = shape->dim[axis] < 1;
        for (int i = 0; i < sizes->count; i++)
            skip |= sizes->at[i].batch == shape->dim[axis] && sizes->at[i].side == shape->dim[axis];
        if (!skip)
            sizes->at[sizes->count++] = (MadeUp){shape->dim[axis], shape->dim[axis]};
    }
}

/* Small ones, then some with many divisors, then the usual pictures, then the model's own, which a
 * free size may have to match. */
static Sizes sizes_to_try(const Model *model)
{
    Sizes sizes = {{{1, 128}, {2, 160}, {840, 12}, {1680, 24}, {1, 840}}, 5};
    static const MadeUp pictures[] = {
        {1, 224, 3}, {2, 160, 3}, {2, 224, 3}, {1, 224, 1}, {2, 160, 1}};
    bool free_channels = false;
    for (int i = 0; i < model->info.inputs.count; i++)
        free_channels |= free_channel_axis(model, &model->info.inputs.at[i].shape) > 0;
    for (int i = 0; free_channels && i < COUNT_OF(pictures); i++)
        sizes.at[sizes.count++] = pictures[i];
    for (int i = 0; i < model->info.inputs.count; i++) {
        const Shape *shape = &model->info.inputs.at[i].shape;
        sizes.doubtful |= shape->rank < 0;
        sizes.any_free |= shape->rank < 0;
        for (int axis = 0; axis < shape->rank; axis++) {
            sizes.any_free |= shape->dim[axis] < 0;
            sizes.doubtful |=
                shape->dim[axis] < 0 && axis > 0 && (model->source || model->onnx_source.length);
        }
        offer_sizes(&sizes, shape);
    }
    for (int i = 0; i < model->weights.count; i++)
        offer_sizes(&sizes, &model->weights.at[i]->spec.shape);
    sizes.count = sizes.any_free ? sizes.count : 1;
    return sizes;
}

static void free_trials(void *trials)
{
    for (int i = 0; i < MOST_SIZES; i++)
        scope_free(&((Trial *)trials)[i].scope);
}

/* Keeps two trials: those that worked, or else the first, for the nodes that they got through. */
static void run_trials(Trial *all, const Sizes *sizes, Trial kept[KEPT_TRIALS])
{
    int worked = 0;
    for (int i = 0; i < sizes->count && worked < KEPT_TRIALS; i++) {
        if (i == KEPT_TRIALS && all[0].worked && all[0].model->nodes.count)
            break; /* it was exported for a batch of one */
        all[i].sizes = sizes->at[i];
        all[i].worked = scope_try(&all[i].scope, lower_model, &all[i]);
        if (error_is_passing(all[i].scope.error.code)) /* which says nothing of these sizes */
            scope_fail_with(all[i].model->scope, &all[i].scope.error);
        worked += all[i].worked;
        if (i < KEPT_TRIALS || all[i].worked)
            kept[i < KEPT_TRIALS ? i : kept[0].worked] = all[i];
        else
            scope_free(&all[i].scope);
    }
}

/* Keras layers work for every size of batch, so a made-up batch cannot be why they fail. */
static bool takes_any_batch(const Model *model)
{
    return !has_free_side(model) && model->info.format &&
           !strcmp(model->info.format, "tfjs-layers");
}

static size_t described_bytes(const TensorSpec *specs, int count)
{
    enum { OTHER_BYTES = 64 };
    size_t bytes = 0;
    for (int i = 0; i < count; i++)
        bytes += strlen(specs[i].name) + OTHER_BYTES;
    return bytes;
}

static void measure_descriptions(Model *model)
{
    ModelInfo *info = &model->info;
    info->signature_bytes = described_bytes(info->inputs.at, info->inputs.count) +
                            described_bytes(info->outputs.at, info->outputs.count);
    info->graph_bytes = info->signature_bytes + strlen(model->node_descriptions);
    for (int i = 0; i < model->weights.count; i++)
        info->graph_bytes += described_bytes(&model->weights.at[i]->spec, 1);
    for (int i = 0; i < info->labels.count; i++)
        info->graph_bytes += strlen(info->labels.at[i]);
}

void model_infer(Model *model, int max_nodes, const NodeSpecs *added)
{
    Trial *all = NEW(model->scope, Trial, MOST_SIZES), trials[KEPT_TRIALS] = {0};
    bool free_side = has_free_side(model);
    for (int i = 0; i < MOST_SIZES; i++)
        all[i] = (Trial){model, .max_nodes = max_nodes, .added = added, .has_free_side = free_side};
    scope_defer(model->scope, free_trials, all);
    Sizes sizes = sizes_to_try(model);
    run_trials(all, &sizes, trials);

    /* A shape error may be due to the made-up sizes alone, and then the model still loads. That
     * does not go for a PUT, whose author can declare the real sizes. */
    const Error *error = &all[0].scope.error;
    bool excused = sizes.any_free && !takes_any_batch(model) && (!added || sizes.doubtful) &&
                   (error->code == ERR_SHAPE_MISMATCH || error->code == ERR_LIMIT_EXCEEDED);
    if (!trials[0].worked && !trials[1].worked && !excused)
        scope_fail_with(model->scope, error);

    for (int i = 0; i < model->info.outputs.count; i++)
        merge_output(&model->info.outputs.at[i],
                     trials[0].outputs ? trials[0].outputs[i] : (Value){0},
                     trials[1].outputs ? trials[1].outputs[i] : (Value){0});
    model->node_descriptions = describe_nodes(model, trials);
    measure_descriptions(model);
    free_trials(all);
}

void spec_write(Text *json, const TensorSpec *spec)
{
    text_printf(json, "\"dtype\":\"%s\",\"shape\":%s", dtype_name(spec->dtype),
                spec->shape.rank < 0 ? "null" : shape_text(json->scope, &spec->shape));
}

static void describe_spec(Text *json, const TensorSpec *spec, bool first)
{
    text_add(json, first ? "{\"name\":" : ",{\"name\":");
    text_quote(json, spec->name);
    if (spec->alias) {
        text_add(json, ",\"alias\":");
        text_quote(json, spec->alias);
    }
    text_add(json, ",");
    spec_write(json, spec);
    text_add(json, "}");
}

void model_describe(const Model *model, Text *json, bool graph)
{
    const ModelInfo *info = &model->info;
    text_add(json, "\"inputs\":[");
    for (int i = 0; i < info->inputs.count; i++)
        describe_spec(json, &info->inputs.at[i], i == 0);
    text_add(json, "],\"outputs\":[");
    for (int i = 0; i < info->outputs.count; i++)
        describe_spec(json, &info->outputs.at[i], i == 0);
    text_add(json, "]");
    if (!graph)
        return;
    text_add(json, ",\"weights\":[");
    for (int i = 0; i < model->weights.count; i++)
        describe_spec(json, &model->weights.at[i]->spec, i == 0);
    text_printf(json, "],\"nodes\":[%s]", model->node_descriptions);
    for (int i = 0; i < info->labels.count; i++) {
        text_add(json, i ? "," : ",\"labels\":[");
        text_quote(json, info->labels.at[i]);
    }
    text_add(json, info->labels.count ? "]" : "");
}
