#include "engine/model/model.h"

#include <math.h>
#include <string.h>

const TensorSpec NO_SPEC;

TensorSpec *model_input(const Model *model, const char *name)
{
    const int *place = table_named(&model->input_places, name);
    return place ? &model->info.inputs.at[*place] : NULL;
}

void model_add_input(Model *model, TensorSpec spec)
{
    TensorSpec *old = model_input(model, spec.name);
    if (old) {
        spec.alias = old->alias;
        *old = spec;
        return;
    }
    model->input_places.scope = model->scope;
    table_put(&model->input_places, spec.name,
              scope_copy(model->scope, &model->info.inputs.count, sizeof(int)));
    PUSH(model->scope, model->info.inputs, spec);
}

void model_add_weight(Model *model, const char *name, Tensor tensor)
{
    Weight *stored = table_named(&model->weight_table, name);
    if (!stored) {
        stored = NEW(model->scope, Weight, 1);
        table_put(&model->weight_table, name, stored);
        PUSH(model->scope, model->weights, stored);
    }
    *stored = (Weight){{name, NULL, tensor.dtype, tensor.shape}, tensor};
}

const Weight *model_weight(const Model *model, const char *name)
{
    return table_named(&model->weight_table, name);
}

void model_add_node(Model *model, ForeignNode node)
{
    node.inputs =
        scope_copy(model->scope, node.inputs, (size_t)node.input_count * sizeof *node.inputs);
    PUSH(model->scope, model->nodes, scope_copy(model->scope, &node, sizeof node));
}

void model_add_output(Model *model, const char *name, const char *alias)
{
    PUSH(model->scope, model->info.outputs, (TensorSpec){name, alias, DT_FLOAT32, {.rank = -1}});
}

void model_add_alias(Model *model, const char *alias, const char *name)
{
    PUSH(model->scope, model->aliases, (Alias){alias, name});
    table_put(&model->real_names, alias, name);
}

void model_index(Model *model)
{
    weight_memory_finish(&model->weight_memory);
    for (int i = 0; i < model->nodes.count; i++)
        table_put(&model->names, model->nodes.at[i]->name, &NO_SPEC);
    for (int i = 0; i < model->own_nodes.count; i++)
        table_put(&model->names, model->own_nodes.at[i].spec.name, &NO_SPEC);
    for (int i = 0; i < model->weights.count; i++) {
        table_put(&model->names, model->weights.at[i]->spec.name, &model->weights.at[i]->spec);
        model->info.weight_bytes += tensor_words(&model->weights.at[i]->tensor) * sizeof(Word);
    }
    for (int i = 0; i < model->info.inputs.count; i++)
        table_put(&model->names, model->info.inputs.at[i].name, &model->info.inputs.at[i]);
}

const char *model_real_name(const Model *model, const char *name)
{
    const char *real =
        model && !table_named(&model->names, name) ? table_named(&model->real_names, name) : NULL;
    return real ? real : name;
}

const TensorSpec *model_expects(const Model *model, const char *name)
{
    const TensorSpec *spec = table_named(&model->names, model_real_name(model, name));
    return spec == &NO_SPEC ? NULL : spec;
}

bool model_declares(const Model *model, const char *name, bool output)
{
    const ModelInfo *info = &model->info;
    const TensorSpec *specs = output ? info->outputs.at : info->inputs.at;
    const char *real = model_real_name(model, name);
    for (int i = 0; i < (output ? info->outputs.count : info->inputs.count); i++)
        if (!strcmp(specs[i].name, real))
            return true;
    return false;
}

const ModelInfo *model_info(const Model *model)
{
    return &model->info;
}

static Value weight_value(Graph *g, Tensor tensor, int weight_number)
{
    if (tensor.dtype != DT_COMPLEX64)
        return (Value){weight(g, &tensor, weight_number), NULL};
    tensor.dtype = DT_FLOAT32;
    shape_push(g, &tensor.shape, 2);
    return value_of_pairs(g, weight(g, &tensor, weight_number));
}

typedef struct {
    Graph *g;
    const Weight *weight;
} BareWeight;

static Node *reread_weight(void *source, DType dtype)
{
    const BareWeight *bare = source;
    const Tensor *numbers = &bare->weight->tensor;
    Tensor tensor = tensor_reserve(bare->g->scope, dtype, numbers->shape);
    /* From there on, a whole number may have been rounded. */
    Number exact_below = dtype_is_float(dtype)          ? INFINITY
                         : numbers->dtype == DT_FLOAT64 ? 0x1p53
                                                        : 0x1p24;
    for (size_t i = 0; i < (size_t)shape_size(&numbers->shape); i++) {
        Number number = element_number(numbers->dtype, numbers->data, i);
        require(bare->g, dtype_holds(dtype, number) && !(fabsl(number) >= exact_below),
                ERR_DTYPE_MISMATCH, "the weight \"%.80s\" is %s, and its %.9Lg cannot serve as %s",
                bare->weight->spec.name, dtype_name(numbers->dtype), number, dtype_name(dtype));
        element_set(dtype, tensor.data, i, scalar_of(dtype, number));
    }
    return constant(bare->g, &tensor);
}

static void define_weight(Graph *g, Network *network, const Weight *stored, int weight_number)
{
    Argument argument = {.value = weight_value(g, stored->tensor, weight_number)};
    if (stored->bare) {
        argument.reread = reread_weight;
        argument.source = scope_copy(g->scope, &(BareWeight){g, stored}, sizeof(BareWeight));
    }
    network_add_input(network, stored->spec.name, argument);
}

static Node *fail_as_read(Graph *g, Lowering *l)
{
    scope_fail_with(g->scope, l->node->data);
}

static void define_own_nodes(const Model *model, Graph *g, Network *network, const NodeSpecs *added)
{
    /* A name that was there before the first of these replaces a node. Later ones collide. */
    LIST(const OwnNode *) kept = {0};
    for (int i = 0; i < model->own_nodes.count - (added ? added->count : 0); i++)
        if (!network_defines(network, model->own_nodes.at[i].spec.name))
            PUSH(g->scope, kept, &model->own_nodes.at[i]);
    for (int i = 0; i < kept.count; i++) {
        const OwnNode *node = kept.at[i];
        ForeignNode broken = {node->spec.name, "node", .lower = fail_as_read, .data = node->fault};
        if (node->fault)
            network_add_foreign(network, scope_copy(g->scope, &broken, sizeof broken));
        else
            network_add_node(network, &node->spec, true);
    }
    for (int i = 0; added && i < added->count; i++)
        network_add_node(network, &added->at[i], false);
}

void model_define(const Model *model, Graph *g, Network *network, const NodeSpecs *added)
{
    for (int i = 0; i < model->info.inputs.count; i++)
        if (!network_defines(network, model->info.inputs.at[i].name))
            network_add_input(network, model->info.inputs.at[i].name, (Argument){0});
    for (int i = 0; i < model->weights.count; i++) {
        const Weight *stored = model->weights.at[i];
        if (!network_defines(network, stored->spec.name))
            define_weight(g, network, stored, i + 1);
    }
    for (int i = 0; i < model->nodes.count; i++)
        if (!network_defines(network, model->nodes.at[i]->name))
            network_add_foreign(network, model->nodes.at[i]);
    define_own_nodes(model, g, network, added);
    for (int i = 0; i < model->aliases.count; i++)
        network_add_alias(network, model->aliases.at[i].alias, model->aliases.at[i].name);
}
