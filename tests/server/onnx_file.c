#include "tests/server/onnx_file.h"

#include "schema.pb-c.h"
#include "tests/support/test.h"

#include <stdlib.h>

enum { FLOAT32 = 1, INT64 = 7, INT4 = 22, MOST_ITEMS = 64 };

#define MAKE(Type, INIT) scope_copy(test_scope, (__typeof__(Type)[]){INIT}, sizeof(Type))
#define APPEND(message, field, item)                                                               \
    ((message)->field = (message)->field ? (message)->field                                        \
                                         : scope_alloc(test_scope, MOST_ITEMS * sizeof(int64_t)),  \
     (message)->field[(message)->n_##field++] = (item))

static char *next_word(char **rest)
{
    return strtok_r(NULL, " ", rest);
}

static Wire__ValueInfo *read_value(char **rest, bool typed)
{
    Wire__ValueInfo *value = MAKE(Wire__ValueInfo, WIRE__VALUE_INFO__INIT);
    value->name = next_word(rest);
    if (!typed)
        return value;
    value->type = MAKE(Wire__Type, WIRE__TYPE__INIT);
    Wire__TensorType *type = value->type->tensor_type =
        MAKE(Wire__TensorType, WIRE__TENSOR_TYPE__INIT);
    type->has_elem_type = true;
    type->elem_type = FLOAT32;
    type->shape = MAKE(Wire__Shape, WIRE__SHAPE__INIT);
    for (const char *word; (word = next_word(rest));) {
        Wire__Size *size = MAKE(Wire__Size, WIRE__SIZE__INIT);
        size->dim_value = strtol(word, NULL, 10);
        size->has_dim_value = size->dim_value >= 0;
        APPEND(type->shape, dim, size);
    }
    return value;
}

static Wire__Tensor *read_weight(char **rest)
{
    Wire__Tensor *tensor = MAKE(Wire__Tensor, WIRE__TENSOR__INIT);
    tensor->name = next_word(rest);
    tensor->has_data_type = true;
    tensor->data_type = FLOAT32;
    const char *word;
    while (!strchr("=@#", *(word = next_word(rest))))
        APPEND(tensor, dims, strtol(word, NULL, 10));
    if (*word == '@') {
        Wire__Entry *entry = MAKE(Wire__Entry, WIRE__ENTRY__INIT);
        entry->key = "location";
        entry->value = next_word(rest);
        APPEND(tensor, external_data, entry);
    }
    if (*word == '#') {
        tensor->data_type = INT4;
        APPEND(tensor, int32_data, (int)strtol(next_word(rest), NULL, 16));
    }
    while ((word = next_word(rest)))
        APPEND(tensor, float_data, strtof(word, NULL));
    return tensor;
}

static Wire__Attribute *add_attribute(Wire__Node *node, char *name)
{
    Wire__Attribute *attribute = MAKE(Wire__Attribute, WIRE__ATTRIBUTE__INIT);
    attribute->name = name;
    APPEND(node, attribute, attribute);
    return attribute;
}

static Wire__Node *read_node(char *op, char **rest)
{
    Wire__Node *node = MAKE(Wire__Node, WIRE__NODE__INIT);
    node->op_type = op;
    for (char *outputs = next_word(rest); outputs;)
        APPEND(node, output, strsep(&outputs, ","));
    for (char *word; (word = next_word(rest));) {
        if (!strchr(word, '=')) {
            APPEND(node, input, strcmp(word, "-") ? word : "");
            continue;
        }
        Wire__Attribute *attribute = add_attribute(node, strsep(&word, "="));
        attribute->has_i = true;
        attribute->i = strtol(word, NULL, 10);
    }
    return node;
}

static Wire__Tensor *read_integer(char **rest)
{
    Wire__Tensor *tensor = MAKE(Wire__Tensor, WIRE__TENSOR__INIT);
    tensor->name = next_word(rest);
    tensor->has_data_type = true;
    tensor->data_type = INT64;
    APPEND(tensor, int64_data, strtoll(next_word(rest), NULL, 10));
    return tensor;
}

/* Gives the graph's last node a body, whose statements are parted by bars. */
static void read_body(Wire__Graph *outer, char *statements)
{
    Wire__Graph *body = MAKE(Wire__Graph, WIRE__GRAPH__INIT);
    for (char *statement; (statement = strsep(&statements, "|"));) {
        char *rest, *word = strtok_r(statement, " ", &rest);
        if (!strcmp(word, "from"))
            while (rest[strspn(rest, " ")])
                APPEND(body, input, read_value(&rest, false));
        else if (!strcmp(word, "to"))
            while (rest[strspn(rest, " ")])
                APPEND(body, output, read_value(&rest, false));
        else
            APPEND(body, node, read_node(word, &rest));
    }
    Wire__Attribute *attribute = add_attribute(outer->node[outer->n_node - 1], "body");
    attribute->has_g = true;
    attribute->g.data = scope_alloc(test_scope, wire__graph__get_packed_size(body));
    attribute->g.len = wire__graph__pack(body, attribute->g.data);
}

static Wire__Function *read_function(char **rest)
{
    Wire__Function *function = MAKE(Wire__Function, WIRE__FUNCTION__INIT);
    function->name = next_word(rest);
    APPEND(function, input, "x");
    APPEND(function, output, "y");
    return function;
}

static void read_statement(Wire__Model *model, char *statement)
{
    char *rest, *word = strtok_r(statement, " ", &rest);
    if (!strcmp(word, "opset"))
        model->opset_import[0]->version = strtol(next_word(&rest), NULL, 10);
    else if (!strcmp(word, "input"))
        APPEND(model->graph, input, read_value(&rest, true));
    else if (!strcmp(word, "output"))
        APPEND(model->graph, output, read_value(&rest, false));
    else if (!strcmp(word, "weight"))
        APPEND(model->graph, initializer, read_weight(&rest));
    else if (!strcmp(word, "integer"))
        APPEND(model->graph, initializer, read_integer(&rest));
    else if (!strcmp(word, "body"))
        read_body(model->graph, rest);
    else if (!strcmp(word, "function"))
        APPEND(model, functions, read_function(&rest));
    else if (model->n_functions)
        APPEND(model->functions[model->n_functions - 1], node, read_node(word, &rest));
    else
        APPEND(model->graph, node, read_node(word, &rest));
}

Text onnx_file(const char *statements)
{
    Wire__Model *model = MAKE(Wire__Model, WIRE__MODEL__INIT);
    Wire__OperatorSet *opset = MAKE(Wire__OperatorSet, WIRE__OPERATOR_SET__INIT);
    opset->has_version = true;
    opset->version = 18;
    APPEND(model, opset_import, opset);
    model->graph = MAKE(Wire__Graph, WIRE__GRAPH__INIT);
    char *rest;
    for (char *next = strtok_r(FORMAT("%s", statements), ";", &rest); next;
         next = strtok_r(NULL, ";", &rest))
        read_statement(model, next);
    Text file = {test_scope};
    file.length =
        wire__model__pack(model, (uint8_t *)text_room(&file, wire__model__get_packed_size(model)));
    return file;
}

void onnx_write(const char *relative, const char *statements)
{
    Text file = onnx_file(statements);
    shelf_write(relative, file.bytes, file.length);
}

Response onnx_put(const char *name, Text file)
{
    Response reply =
        http_bytes(FORMAT("PUT /v1/models/%s/net.onnx", name), "", file.bytes, file.length);
    reply.json = json_parse(test_scope, FORMAT("%.*s", (int)reply.length, reply.body));
    return reply;
}
