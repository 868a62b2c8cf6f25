/* Reads a TensorFlow.js graph model: a GraphDef as JSON.
 *
 * Whatever the outputs need must be understood in full, or the model is refused. A stored model is
 * read leniently: it may have been stored by a release that passed over attrs and inputs, and it
 * must go on opening. */
#include "engine/formats/tensorflow/graph_model.h"

#include "engine/formats/tensorflow/graph_ops.h"
#include "engine/formats/tensorflow/graph_reader.h"
#include "engine/model/problems.h"

#include <string.h>

/* TensorFlow passes on each side of a condition through a node, for the branch to wait for. */
static bool is_pivot(const GraphReader *r, const ForeignNode *node)
{
    const char *input = !strcmp(node->kind, "Identity") && node->input_count ? node->inputs[0] : "";
    const ForeignNode *source = table_get(&r->by_name, input, strcspn(input, ":"));
    return source && is_one_of(source->kind, "Switch _SwitchN");
}

/* A key of the signature is an alias unless it is the tensor's own name. */
static const char *read_alias(GraphReader *r, const cJSON *entry, const char **name)
{
    const char *key = entry->string ? entry->string : "";
    *name = graph_tensor_name(r, json_text(entry, "name", key));
    if (!strcmp(key, *name) || !strcmp(key, scope_printf(r->scope, "%s:0", *name)))
        return NULL;
    model_add_alias(r->model, key, *name);
    return key;
}

static void read_signature(GraphReader *r)
{
    ModelInfo *info = &r->model->info;
    const cJSON *signature = json_get(r->model->source, "signature"), *entry;
    signature = signature
                    ? signature
                    : json_get(json_get(r->model->source, "userDefinedMetadata"), "signature");
    const char *name;
    Table outputs = {.scope = r->scope};
    cJSON_ArrayForEach (entry, json_get(signature, "outputs")) {
        const char *alias = read_alias(r, entry, &name);
        if (!table_named(&outputs, name))
            model_add_output(r->model, name, alias);
        table_put(&outputs, name, name);
    }
    cJSON_ArrayForEach (entry, json_get(signature, "inputs")) {
        const char *alias = read_alias(r, entry, &name);
        if (model_input(r->model, name))
            model_input(r->model, name)->alias = alias;
    }
    for (int i = 0, listed = info->outputs.count; !listed && i < r->model->nodes.count; i++) {
        name = r->model->nodes.at[i]->name;
        if (!table_named(&r->consumed, name) && !is_pivot(r, r->model->nodes.at[i]))
            model_add_output(r->model, name, NULL);
    }
}

/* Names the first node that the outputs need and that cannot be computed. Lowering would miss those
 * that lie behind a branch or a size that depends on the request. */
static void check_support(GraphReader *r)
{
    Names waiting = {0};
    Table seen = {.scope = r->scope};
    for (int i = 0; i < r->model->info.outputs.count; i++)
        PUSH(r->scope, waiting, r->model->info.outputs.at[i].name);
    while (waiting.count) {
        const char *name = waiting.at[--waiting.count];
        const ForeignNode *node = table_get(&r->by_name, name, strcspn(name, ":"));
        if (!node || table_named(&seen, node->name))
            continue;
        table_put(&seen, node->name, node);
        const char *problem = graph_node_problem(r->scope, node);
        require(r, !problem, ERR_UNSUPPORTED_MODEL, "%s", problem);
        for (int i = 0; i < node->input_count; i++)
            PUSH(r->scope, waiting, node->inputs[i]);
    }
}

static void note_constants(Table *constants, const cJSON *nodes)
{
    const cJSON *node;
    cJSON_ArrayForEach (node, nodes)
        if (!strcmp(json_text(node, "op", ""), "Const"))
            table_put(constants, json_text(node, "name", ""), node);
}

/* Each weight must be the value of a constant. One named after another node would replace it. */
static void check_weights(GraphReader *r, const cJSON *topology)
{
    Model *model = r->model;
    Table constants = {.scope = r->scope};
    const cJSON *function;
    note_constants(&constants, json_get(topology, "node"));
    note_constants(&constants, json_get(json_get(model->source, "modelInitializer"), "node"));
    cJSON_ArrayForEach (function, json_get(json_get(topology, "library"), "function"))
        note_constants(&constants, json_get(function, "nodeDef"));
    for (int i = 0; i < model->weights.count; i++) {
        const char *name = model->weights.at[i]->spec.name;
        if (!table_named(&constants, name) &&
            (!table_named(&r->consumed, name) || table_named(&r->by_name, name)))
            model_refuse(model,
                         scope_printf(r->scope,
                                      "the weight \"%.120s\" belongs to no constant of the graph",
                                      name));
    }
}

void graph_model_read(Model *model)
{
    GraphContext *context = NEW(model->scope, GraphContext, 1);
    *context = (GraphContext){{.scope = model->scope}, .lenient = model->stored};
    const cJSON *topology = json_get(model->source, "modelTopology");
    GraphReader reader = graph_read_nodes(model, topology, context);
    read_signature(&reader);
    require(model, model->info.outputs.count, ERR_INVALID_MODEL, "the graph has no outputs");
    if (!model->inspection) /* which tries every node */
        check_support(&reader);
    if (!model->stored) /* whose weights are also those of each PUT */
        check_weights(&reader, topology);
}
