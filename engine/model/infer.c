/* Shapes are static, so a model with free sizes has no shapes of its own. It is lowered twice, with
 * different sizes, and whatever differs between the two is free. */
#include "engine/model/model.h"

typedef struct {
    Model *model;
    Scope scope;
    int max_nodes;
    bool checking;
    int batch, side; /* for a free first axis, and for any other */
    Network *network;
    Value *outputs;
    bool free_sizes, worked;
} Trial;

static Value made_up_input(Trial *trial, Graph *g, const TensorSpec *spec, int serial)
{
    Shape shape = spec->shape.rank < 0 ? SHAPE(-1) : spec->shape;
    for (int axis = 0; axis < shape.rank; axis++) {
        trial->free_sizes |= shape.dim[axis] < 0;
        shape.dim[axis] = shape.dim[axis] >= 0 ? shape.dim[axis]
                          : axis               ? trial->side
                                               : trial->batch;
    }
    Node *x = input(g, serial, MIN(spec->dtype, DT_FLOAT32), shape);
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
    model_define(trial->model, g, trial->network, trial->checking);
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
    for (int axis = 0; second.real && axis < spec->shape.rank; axis++)
        if (second.real->shape.dim[axis] != spec->shape.dim[axis])
            spec->shape.dim[axis] = -1;
}

static Value peek(const Trial *trial, const char *name)
{
    ValueList outputs = trial->network ? network_peek(trial->network, name) : (ValueList){0};
    return outputs.count ? outputs.at[0] : (Value){0};
}

/* Opens a node's description, up to its inputs. */
static void describe_node(Text *json, const Trial trials[2], const char *name, const char *op)
{
    TensorSpec spec = {.shape.rank = -1};
    merge(&spec, peek(&trials[0], name), peek(&trials[1], name));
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
    for (int i = 0; i < model->node_lists.count; i++) {
        const cJSON *node;
        cJSON_ArrayForEach (node, model->node_lists.at[i]) {
            describe_node(&json, trials, json_text(node, "name", ""), json_text(node, "op", ""));
            json_print(&json, json_get(node, "inputs"));
            text_add(&json, ",\"attrs\":");
            json_print(&json, json_get(node, "attrs"));
            text_add(&json, "}");
        }
    }
    return text_string(&json);
}

static void free_trials(void *trials)
{
    for (int i = 0; i < 2; i++)
        scope_free(&((Trial *)trials)[i].scope);
}

void model_infer(Model *model, int max_nodes, bool checking)
{
    Trial *trials = NEW(model->scope, Trial, 2);
    scope_defer(model->scope, free_trials, trials);
    for (int i = 0; i < (trials[0].free_sizes ? 2 : 1); i++) {
        trials[i] = (Trial){model, .max_nodes = max_nodes, .checking = checking, .batch = 1 + i,
                            .side = 128 + 32 * i};
        trials[i].worked = scope_try(&trials[i].scope, lower_model, &trials[i]);
    }
    /* With free sizes, a complaint about shapes may be about the made-up ones. */
    const Error *error = &trials[0].scope.error;
    bool excused = trials[0].free_sizes &&
                   (error->code == ERR_SHAPE_MISMATCH || error->code == ERR_LIMIT_EXCEEDED);
    if (error->code && !excused && !trials[1].worked)
        scope_fail_with(model->scope, error);

    for (int i = 0; i < model->info.outputs.count; i++)
        merge(&model->info.outputs.at[i], trials[0].outputs[i],
              trials[1].outputs ? trials[1].outputs[i] : (Value){0});
    model->node_descriptions = describe_nodes(model, trials);
    free_trials(trials);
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
