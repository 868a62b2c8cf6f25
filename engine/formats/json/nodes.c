#include "engine/formats/json/nodes.h"

#include "engine/formats/json/values.h"
#include "engine/ops/op.h"

#include <string.h>

/* A string is a name. "NaN" and the infinities are numbers too, if nothing has that name. */
static void add_input(Scope *scope, NodeSpec *node, int input, const cJSON *json, const Path *path,
                      bool is_list)
{
    if (is_list) {
        const cJSON *entry;
        int i = 0;
        cJSON_ArrayForEach (entry, json)
            add_input(scope, node, input, entry, path_index(scope, path, i++), false);
        return;
    }
    NodeInput spec = {input, cJSON_GetStringValue(json), .path = path};
    if (node->op->inputs[input].flags & WRT)
        spec.name = json_string(scope, json, path, "a name in wrt");
    else if (!spec.name || json_number(json, &(Number){0}))
        spec.literal = literal_from_json(scope, json, path);
    PUSH(scope, node->inputs, spec);
}

/* Finds the JSON of each declared input, in an array or in an object. */
static void split_inputs(Scope *scope, const Op *op, const cJSON *inputs, const Path *path,
                         const cJSON **given)
{
    const char *names[MAX_INPUTS];
    int count = 0;
    for (; count < MAX_INPUTS && op->inputs[count].name; count++)
        names[count] = op->inputs[count].name;
    if (!cJSON_IsArray(inputs)) {
        require_in(scope, !inputs || cJSON_IsObject(inputs), ERR_INVALID_REQUEST,
                   "a node's inputs must be an array or an object, not %s", json_kind(inputs));
        json_members(scope, inputs, path, names, count, op->name, "input", given);
        return;
    }
    require_in(scope, cJSON_GetArraySize(inputs) <= count, ERR_INVALID_REQUEST,
               "%s takes %d input%s, not %d", op->name, count, count == 1 ? "" : "s",
               cJSON_GetArraySize(inputs));
    const cJSON *entry;
    cJSON_ArrayForEach (entry, inputs)
        *given++ = cJSON_IsNull(entry) ? NULL : entry;
}

static void read_inputs(Scope *scope, NodeSpec *node, const cJSON *inputs, const Path *path)
{
    const InputSpec *specs = node->op->inputs;
    scope->at = path;
    if (specs[0].flags & VARIADIC) {
        require_in(scope, cJSON_IsArray(inputs) && inputs->child, ERR_INVALID_REQUEST,
                   "%s takes its inputs as an array of one or more", node->op->name);
        add_input(scope, node, 0, inputs, path, true);
        return;
    }
    const cJSON *given[MAX_INPUTS] = {0};
    split_inputs(scope, node->op, inputs, path, given);
    bool is_list = false;
    for (int i = 0; i < MAX_INPUTS; i++) {
        is_list = cJSON_IsArray(given[i]) &&
                  ((specs[i].flags & MANY) || (is_list && (specs[i].flags & MATCHING)));
        if (given[i])
            add_input(scope, node, i, given[i],
                      cJSON_IsArray(inputs) ? path_index(scope, path, i)
                                            : path_key(scope, path, specs[i].name),
                      is_list);
    }
}

static bool takes_any_number(const Op *op, const char *attr)
{
    for (int i = 0; i < MAX_ATTRS && op->attrs[i].name; i++)
        if (!strcmp(op->attrs[i].name, attr))
            return op->attrs[i].type == ATTR_NUMBER || op->attrs[i].type == ATTR_NUMBERS;
    return false;
}

static void read_attrs(Scope *scope, NodeSpec *node, const cJSON *attrs, const Path *path)
{
    scope->at = path;
    require_in(scope, cJSON_IsObject(attrs), ERR_INVALID_REQUEST,
               "the attrs of %s must be in an object, not %s", node->op->name, json_kind(attrs));
    const cJSON *attr;
    cJSON_ArrayForEach (attr, attrs)
        PUSH(scope, node->attrs,
             (Attr){attr->string,
                    attr_value_from_json(scope, attr, takes_any_number(node->op, attr->string))});
}

NodeSpec node_from_json(Scope *scope, const cJSON *node, const Path *path)
{
    enum { NAME, OP, INPUTS, ATTRS };
    static const char *const names[] = {"name", "op", "inputs", "attrs"};
    const cJSON *fields[COUNT_OF(names)];
    json_members(scope, node, path, names, COUNT_OF(names), "a node", "field", fields);
    NodeSpec spec = {
        json_string(scope, fields[NAME], path_key(scope, path, "name"), "a node's name"),
        .path = path};
    spec.op =
        op_named(scope, json_string(scope, fields[OP], path_key(scope, path, "op"), "a node's op"));
    read_inputs(scope, &spec, fields[INPUTS], path_key(scope, path, "inputs"));
    if (fields[ATTRS])
        read_attrs(scope, &spec, fields[ATTRS], path_key(scope, path, "attrs"));
    return spec;
}

NodeSpecs nodes_from_json(Scope *scope, const cJSON *nodes, const Path *path, bool doubles)
{
    scope->at = path;
    require_in(scope, !nodes || cJSON_IsArray(nodes), ERR_INVALID_REQUEST,
               "nodes must be an array, not %s", json_kind(nodes));
    NodeSpecs specs = {NEW(scope, NodeSpec, cJSON_GetArraySize(nodes))};
    for (const cJSON *node = nodes ? nodes->child : NULL; node; node = node->next, specs.count++) {
        specs.at[specs.count] = node_from_json(scope, node, path_index(scope, path, specs.count));
        specs.at[specs.count].doubles = doubles;
    }
    return specs;
}

bool doubles_from_json(Scope *scope, const cJSON *value)
{
    static const char *const names[] = {"float32", "float64"};
    const Path *path = path_key(scope, NULL, "defaultFloat");
    return value && name_index(scope, json_string(scope, value, path, "defaultFloat"), names,
                               COUNT_OF(names), "defaultFloat", "value");
}

NodeSpec block_from_json(Scope *scope, const char *op, const cJSON *block, const Path *path)
{
    NodeSpec spec = {.op = op_named(scope, op), .path = path};
    scope->at = path;
    require_in(scope, cJSON_IsObject(block), ERR_INVALID_REQUEST, "%s must be an object, not %s",
               path->key, json_kind(block));
    read_inputs(scope, &spec, block, path);
    return spec;
}
