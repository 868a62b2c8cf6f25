#include "engine/formats/json/nodes.h"

#include "engine/formats/formula/formula.h"
#include "engine/formats/json/values.h"
#include "engine/ops/attrs.h"

#include <math.h>
#include <string.h>

/* A string is a name. "NaN" and the infinities are numbers too, if nothing has that name. */
static NodeInput operand_from_json(Scope *scope, int input, const cJSON *json, const Path *path)
{
    NodeInput spec = {input, cJSON_GetStringValue(json), .path = path};
    if (!spec.name || json_number(json, &(Number){0}))
        spec.literal = literal_from_json(scope, json, path);
    return spec;
}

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
    PUSH(scope, node->inputs,
         node->op->inputs[input].flags & WRT
             ? (NodeInput){input, json_string(scope, json, path, "a name in wrt"), .path = path}
             : operand_from_json(scope, input, json, path));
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

static void read_attrs(Scope *scope, NodeSpec *node, const cJSON *attrs, const Path *path)
{
    scope->at = path;
    require_in(scope, cJSON_IsObject(attrs), ERR_INVALID_REQUEST,
               "the attrs of %s must be in an object, not %s", node->op->name, json_kind(attrs));
    const cJSON *attr;
    cJSON_ArrayForEach (attr, attrs)
        PUSH(scope, node->attrs,
             (Attr){attr->string, attr_value_from_json(
                                      scope, attr, attr_takes_fractions(node->op, attr->string))});
}

TensorNames names_from_json(Scope *scope, const cJSON *json, const Path *path)
{
    TensorNames names = {0};
    bool is_list = cJSON_IsArray(json);
    for (const cJSON *item = is_list ? json->child : json; item;
         item = is_list ? item->next : NULL) {
        const Path *at = is_list ? path_index(scope, path, names.count) : path;
        PUSH(scope, names, (TensorName){json_string(scope, item, at, "the name of an output"), at});
    }
    return names;
}

static const cJSON *first_member(Scope *scope, const cJSON *object, const Path *path)
{
    scope->at = path;
    require_in(scope, !object || cJSON_IsObject(object), ERR_INVALID_ATTR,
               "%s must be an object, not %s", path->key, json_kind(object));
    return object ? object->child : NULL;
}

static LoopCarry carry_from_json(Scope *scope, const cJSON *json, const Path *path)
{
    static const char *const names[] = {"start", "next"};
    const cJSON *fields[COUNT_OF(names)];
    json_members(scope, json, path, names, COUNT_OF(names), "a carried value", "field", fields);
    scope->at = path;
    require_in(scope, fields[0] && fields[1], ERR_INVALID_ATTR,
               "a carried value needs a start and a next");
    return (LoopCarry){json->string,
                       operand_from_json(scope, 0, fields[0], path_key(scope, path, names[0])),
                       operand_from_json(scope, 0, fields[1], path_key(scope, path, names[1]))};
}

static const LoopSpec *loop_from_json(Scope *scope, const cJSON *attrs, const Path *path)
{
    enum { BODY, CARRY, SCAN, STEPS, TRACE, UNTIL, COUNT };
    static const char *const names[COUNT] = {"body", "carry", "scan", "steps", "trace", "until"};
    const cJSON *json[COUNT];
    const Path *paths[COUNT];
    for (int i = 0; i < COUNT; i++)
        paths[i] = path_key(scope, path, names[i]);
    json_members(scope, attrs, path, names, COUNT, "Loop", "attr", json);
    LoopSpec loop = {nodes_from_json(scope, json[BODY], paths[BODY], false),
                     .trace = names_from_json(scope, json[TRACE], paths[TRACE]),
                     .until.path = paths[UNTIL], .has_steps = json[STEPS]};
    for (const cJSON *at = first_member(scope, json[CARRY], paths[CARRY]); at; at = at->next)
        PUSH(scope, loop.carries,
             carry_from_json(scope, at, path_key(scope, paths[CARRY], at->string)));
    for (const cJSON *at = first_member(scope, json[SCAN], paths[SCAN]); at; at = at->next)
        PUSH(scope, loop.scans,
             (LoopCarry){at->string, operand_from_json(scope, 0, at,
                                                       path_key(scope, paths[SCAN], at->string))});
    if (json[UNTIL])
        loop.until.name = json_string(scope, json[UNTIL], paths[UNTIL], "until");
    scope->at = paths[STEPS];
    loop.steps = json[STEPS] ? cJSON_GetNumberValue(json[STEPS]) : 0;
    require_in(scope, loop.steps >= 0 && loop.steps == floor(loop.steps), ERR_INVALID_ATTR,
               "steps must be a whole number of at least 0");
    return scope_copy(scope, &loop, sizeof loop);
}

static NodeSpec node_from_json(Scope *scope, const cJSON *node, const Path *path)
{
    enum { NAME, OP, INPUTS, ATTRS };
    static const char *const names[] = {"name", "op", "inputs", "attrs"};
    const cJSON *fields[COUNT_OF(names)];
    scope->at = path;
    require_in(scope, cJSON_IsObject(node), ERR_INVALID_REQUEST,
               "a node must be an object or a formula, not %s", json_kind(node));
    json_members(scope, node, path, names, COUNT_OF(names), "a node", "field", fields);
    NodeSpec spec = {
        json_string(scope, fields[NAME], path_key(scope, path, "name"), "a node's name"),
        .path = path};
    spec.op =
        op_named(scope, json_string(scope, fields[OP], path_key(scope, path, "op"), "a node's op"));
    read_inputs(scope, &spec, fields[INPUTS], path_key(scope, path, "inputs"));
    if (fields[ATTRS] && spec.op->define)
        spec.loop = loop_from_json(scope, fields[ATTRS], path_key(scope, path, "attrs"));
    else if (fields[ATTRS])
        read_attrs(scope, &spec, fields[ATTRS], path_key(scope, path, "attrs"));
    return spec;
}

void entry_from_json(Scope *scope, const cJSON *entry, const Path *path, NodeSpecs *nodes)
{
    if (cJSON_IsString(entry))
        formula_read(scope, entry->valuestring, path, nodes);
    else
        PUSH(scope, *nodes, node_from_json(scope, entry, path));
}

NodeSpecs nodes_from_json(Scope *scope, const cJSON *nodes, const Path *path, bool doubles)
{
    scope->at = path;
    require_in(scope, !nodes || cJSON_IsArray(nodes), ERR_INVALID_REQUEST,
               "nodes must be an array, not %s", json_kind(nodes));
    int entries = cJSON_GetArraySize(nodes), index = 0, last = 0;
    NodeSpecs specs = {NEW(scope, NodeSpec, entries), 0, entries};
    const cJSON *entry;
    cJSON_ArrayForEach (entry, nodes) {
        last = specs.count;
        entry_from_json(scope, entry, path_index(scope, path, index++), &specs);
    }
    for (int i = 0; i < specs.count; i++)
        specs.at[i].doubles = doubles;
    if (last < specs.count - 1) {
        NodeSpec output = specs.at[last];
        specs.at[last] = specs.at[specs.count - 1];
        specs.at[specs.count - 1] = output;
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
