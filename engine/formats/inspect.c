/* model_inspect(). Problems are found in three ways: reading notes those of the files; each node is
 * lowered by itself on made-up inputs, which shows what is unsupported even behind another such
 * node; and what can be reached is lowered as a load would, which also gives its shapes. */
#include "engine/formats/json/values.h"
#include "engine/formats/load.h"
#include "engine/formats/tfjs.h"
#include "engine/model/lowering.h"
#include "engine/model/problems.h"

#include <string.h>

typedef struct {
    Model *model;
    const char *path;
    int max_nodes;
} Reading;

static void free_model(void *model)
{
    scope_free(((Model *)model)->scope);
}

static Model *empty_model(Scope *owner)
{
    Model *model = NEW(owner, Model, 1);
    model->scope = model->names.scope = model->real_names.scope = model->weight_table.scope =
        &model->memory;
    scope_defer(owner, free_model, model);
    return model;
}

static void read_files(void *argument)
{
    const Reading *r = argument;
    model_read_path(r->model, r->path);
}

static void infer(void *argument)
{
    const Reading *r = argument;
    model_infer(r->model, r->max_nodes, NULL);
}

static void load(void *argument)
{
    read_files(argument);
    model_index(((Reading *)argument)->model);
    infer(argument);
}

/* For a model whose shards cannot be read. Its weights get shapes, and no data. */
static void read_without_shards(void *argument)
{
    Model *model = argument;
    const cJSON *group, *entry;
    cJSON_ArrayForEach (group, json_get(model->source, "weightsManifest")) {
        cJSON_ArrayForEach (entry, json_get(group, "weights")) {
            bool whole = !strcmp(json_text(entry, "dtype", ""), "int32");
            model_add_weight(
                model, json_text(entry, "name", ""),
                (Tensor){whole ? DT_INT32 : DT_FLOAT32,
                         shape_from_json(model->scope, json_get(entry, "shape"), false)});
        }
    }
    tfjs_model_read(model);
}

typedef struct {
    Scope scope;
    const Reading *reading;
    const ForeignNode *node;
    int rank;
    int channels_from; /* counts back along the axes of the node's first weight */
} Probe;

static Shape made_up_shape(const Probe *p)
{
    enum { SIDE = 8 };
    Shape shape = {.rank = p->rank};
    for (int axis = 0; axis < p->rank; axis++)
        shape.dim[axis] = axis ? SIDE : 1;
    for (int i = p->node->input_count - 1; i >= 0; i--) {
        const char *name = p->node->inputs[i];
        const Weight *stored = name ? model_weight(p->reading->model, name) : NULL;
        if (stored && stored->tensor.shape.rank >= p->channels_from)
            shape.dim[p->rank - 1] =
                stored->tensor.shape.dim[stored->tensor.shape.rank - p->channels_from];
    }
    return shape;
}

static void lower_alone(void *argument)
{
    Probe *p = argument;
    Graph *g = graph_create(&p->scope, p->reading->max_nodes);
    Host *host = NEW(&p->scope, Host, 1);
    host->entropy = host->step = input(g, -1, DT_INT32, SCALAR);
    Value *in = NEW(&p->scope, Value, p->node->input_count);
    for (int i = 0; i < p->node->input_count; i++) {
        const char *name = p->node->inputs[i];
        const Weight *stored = name ? model_weight(p->reading->model, name) : NULL;
        if (stored && stored->tensor.data && stored->tensor.dtype != DT_COMPLEX64)
            in[i].real = weight(g, &stored->tensor, i + 1);
        else if (name)
            in[i].real = input(g, i, DT_FLOAT32, stored ? stored->tensor.shape : made_up_shape(p));
    }
    p->node->lower(g, &(Lowering){&p->scope, g, host, p->node, in});
}

/* Returns a complaint that does not depend on the made-up shapes, or NULL. */
static const char *probe(const Reading *r, const ForeignNode *node)
{
    for (int attempt = 0; attempt < 8; attempt++) {
        Probe p = {.reading = r, .node = node, 2 + attempt / 2, 2 - attempt % 2};
        bool lowered = scope_try(&p.scope, lower_alone, &p);
        scope_free(&p.scope);
        const Error *error = &p.scope.error;
        if (lowered)
            break;
        if (error->code == ERR_UNKNOWN_FIELD || error->code == ERR_UNSUPPORTED_MODEL)
            return scope_printf(r->model->scope, "%s", error->message);
    }
    return NULL;
}

static bool defines(const Model *model, const char *name)
{
    return table_named(&model->names, name) || table_get(&model->names, name, strcspn(name, ":"));
}

/* The stand-in drops the inputs that would stop the lowering: strings, and a loop's way back. */
static void pass_over(Model *model, int index)
{
    ForeignNode node = inspection_stand_in(model, *model->nodes.at[index]);
    const char **inputs = NEW(model->scope, const char *, node.input_count);
    for (int i = 0; i < node.input_count && strcmp(node.kind, "NextIteration") != 0; i++)
        inputs[i] = node.inputs[i] && defines(model, node.inputs[i]) ? node.inputs[i] : NULL;
    node.inputs = inputs;
    model->nodes.at[index] = scope_copy(model->scope, &node, sizeof node);
}

static void probe_nodes(const Reading *r)
{
    Model *model = r->model;
    for (int i = 0; i < model->nodes.count; i++) {
        const ForeignNode *node = model->nodes.at[i];
        const char *cause = probe(r, node);
        if (cause) {
            PUSH(model->scope, model->inspection->problems, (Problem){node->name, cause});
            pass_over(model, i);
        }
    }
}

static Node *nothing(Graph *g, Lowering *l)
{
    (void)l;
    return fill(g, DT_FLOAT32, SCALAR, 0);
}

/* Returns whether the last problem lay in a node, which is then passed over. */
static bool pass_over_last(Model *model)
{
    const char *place = model->inspection->problems.at[model->inspection->problems.count - 1].place;
    for (int i = 0; place && i < model->nodes.count; i++) {
        if (!strcmp(model->nodes.at[i]->name, place) &&
            !table_named(&model->inspection->passed_over, place)) {
            pass_over(model, i);
            return true;
        }
    }
    return false;
}

/* Lowers what can be reached. An output behind a stand-in has no value and would fail, so the goal
 * is one added node that joins all outputs. If even that fails, the nodes are listed without
 * shapes. */
static void infer_reachable(Reading *r, bool has_weights)
{
    enum { MOST_ROUNDS = 100 };
    static const char JOINED[] = "(all outputs)";
    Model *model = r->model;
    const ModelInfo info = model->info;
    Names outputs = {0};
    for (int i = 0; i < info.outputs.count; i++)
        PUSH(model->scope, outputs, info.outputs.at[i].name);
    model_add_node(model,
                   (ForeignNode){JOINED, "", outputs.at, outputs.count, nothing, .joins = true});
    model->info.outputs.at = &(TensorSpec){JOINED};
    model->info.outputs.count = 1;
    for (int round = 0; has_weights && round < MOST_ROUNDS; round++)
        if (model_attempt(model, infer, r) || !pass_over_last(model))
            break;
    model->info = info; /* before anything can fail, as its outputs lie on this stack */
    if (!model->node_descriptions) {
        Model bare = *model;
        bare.weights.count = bare.info.outputs.count = bare.own_nodes.count = 0;
        model_infer(&bare, r->max_nodes, NULL);
        model->node_descriptions = bare.node_descriptions;
    }
}

static void begin_inspection(Model *model)
{
    model->inspection = NEW(model->scope, Inspection, 1);
    model->inspection->passed_over.scope = model->scope;
}

static void inspect_loaded(void *argument)
{
    begin_inspection(((Reading *)argument)->model);
    probe_nodes(argument);
}

static void inspect_broken(void *argument)
{
    Reading *r = argument;
    Model *model = r->model;
    begin_inspection(model);
    bool whole = model_attempt(model, read_files, r);
    if (!whole && model->source && !model->info.format)
        model_attempt(model, read_without_shards, model);
    model_index(model);
    probe_nodes(r);
    infer_reachable(r, whole);
}

static void write_text(Text *json, const char *key, const char *value)
{
    if (value) {
        text_printf(json, "\"%s\":", key);
        text_quote(json, value);
        text_add(json, ",");
    }
}

void model_inspect(const char *path, int max_nodes, Text *json)
{
    Reading r = {empty_model(json->scope), path, max_nodes};
    bool loads = scope_try(r.model->scope, load, &r);
    text_add(json, "{");
    write_text(json, "reason", loads ? NULL : r.model->scope->error.message);
    if (!loads) {
        scope_free(r.model->scope);
        r.model = empty_model(json->scope);
    }
    Model *model = r.model;
    bool inspected = scope_try(model->scope, loads ? inspect_loaded : inspect_broken, &r);
    if (loads && !inspected)
        scope_fail_with(json->scope, &model->scope->error);
    write_text(json, "format", model->info.format);
    text_add(json, "\"problems\":[");
    for (int i = 0; model->inspection && i < model->inspection->problems.count; i++) {
        text_add(json, i ? ",{" : "{");
        write_text(json, "place", model->inspection->problems.at[i].place);
        text_add(json, "\"cause\":");
        text_quote(json, model->inspection->problems.at[i].cause);
        text_add(json, "}");
    }
    text_add(json, "],");
    model_describe(model, json, inspected);
    text_add(json, "}");
}
