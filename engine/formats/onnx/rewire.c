/* Clients know a reshaped tensor by its name and outer sizes, so the model's own becomes
 * NAME/inner, with a Reshape between the two. */
#include "engine/formats/onnx/rewire.h"

#include <string.h>

#define COPY(scope, value) scope_copy(scope, &(value), sizeof(value))

static Wire__ValueInfo *find(Scope *scope, Wire__ValueInfo **values, size_t count, const char *name)
{
    for (size_t i = 0; i < count; i++)
        if (!strcmp(values[i]->name, name))
            return values[i];
    scope_fail(scope, ERR_INVALID_MODEL, "%s names \"%.120s\", which the model lacks", TRITON_FILE,
               name);
}

static void rename_among(char **names, size_t count, const char *from, char *to)
{
    for (size_t i = 0; i < count; i++)
        names[i] = strcmp(names[i], from) ? names[i] : to;
}

static Wire__Node *add_node(Scope *scope, Wire__Graph *graph, char *op, char *output)
{
    Wire__Node node = WIRE__NODE__INIT, **nodes = NEW(scope, Wire__Node *, graph->n_node + 1);
    node.op_type = op;
    node.n_output = 1;
    node.output = COPY(scope, output);
    for (size_t i = 0; i < graph->n_node; i++)
        nodes[i] = graph->node[i];
    graph->node = nodes;
    return nodes[graph->n_node++] = COPY(scope, node);
}

/* A size of 0 keeps the batch. */
static void add_reshape(Scope *scope, Wire__Graph *graph, char *from, char *to, bool batched,
                        const int64_t *sizes, int rank)
{
    Wire__Attribute list = WIRE__ATTRIBUTE__INIT;
    list.name = "value_ints";
    list.n_ints = (size_t)rank + batched;
    list.ints = NEW(scope, int64_t, list.n_ints);
    for (int axis = 0; axis < rank; axis++)
        list.ints[batched + axis] = sizes[axis];
    char *inputs[] = {from, scope_printf(scope, "%s/sizes", to)};
    Wire__Attribute *attributes[] = {COPY(scope, list)};
    Wire__Node *constant = add_node(scope, graph, "Constant", inputs[1]),
               *reshape = add_node(scope, graph, "Reshape", to);
    constant->n_attribute = 1;
    constant->attribute = COPY(scope, attributes);
    reshape->n_input = COUNT_OF(inputs);
    reshape->input = COPY(scope, inputs);
}

static void declare(Scope *scope, Wire__ValueInfo *value, const TritonTensor *tensor, bool batched)
{
    Wire__Shape shape = WIRE__SHAPE__INIT;
    shape.n_dim = (size_t)tensor->outer.count + batched;
    shape.dim = NEW(scope, Wire__Size *, shape.n_dim);
    for (size_t axis = 0; axis < shape.n_dim; axis++) {
        Wire__Size size = WIRE__SIZE__INIT;
        size.has_dim_value = true;
        size.dim_value = axis < batched ? -1 : tensor->outer.at[axis - batched];
        shape.dim[axis] = COPY(scope, size);
    }
    if (value->type && value->type->tensor_type)
        value->type->tensor_type->shape = COPY(scope, shape);
}

static void reshape(Scope *scope, Wire__Graph *graph, Wire__ValueInfo *value,
                    const TritonTensor *tensor, bool batched, bool is_input)
{
    char *inner = scope_printf(scope, "%s/inner", value->name);
    for (size_t i = 0; i < graph->n_node; i++) {
        Wire__Node *node = graph->node[i];
        require_in(scope, strcmp(node->op_type, "If") != 0, ERR_UNSUPPORTED_MODEL,
                   "the setting reshape in %s is not supported for a model with an If",
                   TRITON_FILE);
        rename_among(node->input, node->n_input, value->name, inner);
        rename_among(node->output, node->n_output, value->name, inner);
    }
    if (is_input)
        add_reshape(scope, graph, value->name, inner, batched, tensor->inner.at,
                    tensor->inner.count);
    else
        add_reshape(scope, graph, inner, value->name, batched, tensor->outer.at,
                    tensor->outer.count);
    declare(scope, value, tensor, batched);
}

void rewire_for_triton(Scope *scope, Wire__Graph *graph, const Triton *triton)
{
    Wire__ValueInfo **outputs = NEW(scope, Wire__ValueInfo *, triton->outputs.count);
    for (int i = 0; i < triton->inputs.count; i++) {
        const TritonTensor *tensor = &triton->inputs.at[i];
        if (tensor->reshaped)
            reshape(scope, graph, find(scope, graph->input, graph->n_input, tensor->name), tensor,
                    triton->batched, true);
    }
    for (int i = 0; i < triton->outputs.count; i++) {
        const TritonTensor *tensor = &triton->outputs.at[i];
        outputs[i] = find(scope, graph->output, graph->n_output, tensor->name);
        if (tensor->reshaped)
            reshape(scope, graph, outputs[i], tensor, triton->batched, false);
    }
    if (triton->outputs.count) {
        graph->output = outputs;
        graph->n_output = (size_t)triton->outputs.count;
    }
}
