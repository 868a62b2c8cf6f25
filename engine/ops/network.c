#include "engine/ops/network.h"

#include "engine/base/text.h"

#include <stdlib.h>
#include <string.h>

/* An entry in a node's inputs. */
typedef struct {
    int input;
    const Path *path;
    const cJSON *json;
    Definition *source; /* NULL for a literal */
    int output;
} Reference;

struct Definition {
    const char *name;
    const Path *path;
    Argument given; /* for an input */
    const Op *op;   /* for a node */
    const cJSON *attrs;
    LIST(Reference) references;

    bool differentiated; /* something names it as a wrt */
    enum { WAITING, LOWERING, LOWERED } state;
    int next_reference;
    ValueList outputs;
};

struct Network {
    Scope *scope;
    Graph *g;
    Host *host;
    Table names;
    LIST(Definition *) definitions;
};

Network *network_create(Graph *g, Host *host)
{
    Network *network = NEW(g->scope, Network, 1);
    network->scope = network->names.scope = g->scope;
    network->g = g;
    network->host = host;
    return network;
}

static Definition *define(Network *network, const char *name, const Path *path)
{
    Definition *definition = NEW(network->scope, Definition, 1);
    definition->name = name;
    definition->path = path;
    PUSH(network->scope, network->definitions, definition);
    if (name) {
        TableEntry *entry = table_entry(&network->names, name, strlen(name));
        require(network, !entry->value, ERR_DUPLICATE, "the name \"%.80s\" is used twice", name);
        entry->value = definition;
    }
    return definition;
}

void network_add_input(Network *network, const char *name, Argument given)
{
    network->scope->at = given.path;
    define(network, name, given.path)->given = given;
}

static void refer(Network *network, Definition *node, int input, const cJSON *json,
                  const Path *path, bool is_list)
{
    if (!is_list) {
        PUSH(network->scope, node->references,
             (Reference){.input = input, .path = path, .json = json});
        return;
    }
    const cJSON *entry;
    int i = 0;
    cJSON_ArrayForEach (entry, json)
        refer(network, node, input, entry, path_index(network->scope, path, i++), false);
}

/* Finds the JSON of each declared input, in an array or in an object. */
static void split_inputs(Network *network, const Op *op, const cJSON *inputs, const Path *path,
                         const cJSON **given)
{
    const char *names[MAX_INPUTS];
    int count = 0;
    for (; count < MAX_INPUTS && op->inputs[count].name; count++)
        names[count] = op->inputs[count].name;
    if (!cJSON_IsArray(inputs)) {
        require(network, !inputs || cJSON_IsObject(inputs), ERR_INVALID_REQUEST,
                "a node's inputs must be an array or an object, not %s", json_kind(inputs));
        json_members(network->scope, inputs, path, names, count, op->name, "input", given);
        return;
    }
    require(network, cJSON_GetArraySize(inputs) <= count, ERR_INVALID_REQUEST,
            "%s takes %d input%s, not %d", op->name, count, count == 1 ? "" : "s",
            cJSON_GetArraySize(inputs));
    const cJSON *entry;
    cJSON_ArrayForEach (entry, inputs)
        *given++ = cJSON_IsNull(entry) ? NULL : entry;
}

static void read_inputs(Network *network, Definition *node, const cJSON *inputs, const Path *path)
{
    const InputSpec *specs = node->op->inputs;
    network->scope->at = path;
    if (specs[0].flags & VARIADIC) {
        require(network, cJSON_IsArray(inputs) && inputs->child, ERR_INVALID_REQUEST,
                "%s takes its inputs as an array of one or more", node->op->name);
        refer(network, node, 0, inputs, path, true);
        return;
    }
    const cJSON *given[MAX_INPUTS] = {0};
    split_inputs(network, node->op, inputs, path, given);
    bool is_list = false;
    for (int i = 0; i < MAX_INPUTS; i++) {
        is_list = cJSON_IsArray(given[i]) &&
                  ((specs[i].flags & MANY) || (is_list && (specs[i].flags & MATCHING)));
        if (given[i])
            refer(network, node, i, given[i],
                  cJSON_IsArray(inputs) ? path_index(network->scope, path, i)
                                        : path_key(network->scope, path, specs[i].name),
                  is_list);
    }
}

Definition *network_add_node(Network *network, const cJSON *node, const Path *path)
{
    enum { NAME, OP, INPUTS, ATTRS };
    static const char *const names[] = {"name", "op", "inputs", "attrs"};
    Scope *scope = network->scope;
    const cJSON *fields[COUNT_OF(names)];
    json_members(scope, node, path, names, COUNT_OF(names), "a node", "field", fields);
    const char *name =
        json_string(scope, fields[NAME], path_key(scope, path, "name"), "a node's name");
    Definition *definition = define(network, name, path);
    definition->op =
        op_named(scope, json_string(scope, fields[OP], path_key(scope, path, "op"), "a node's op"));
    definition->attrs = fields[ATTRS];
    read_inputs(network, definition, fields[INPUTS], path_key(scope, path, "inputs"));
    return definition;
}

Definition *network_add_block(Network *network, const char *op, const cJSON *block,
                              const Path *path)
{
    Definition *definition = define(network, NULL, path);
    definition->op = op_named(network->scope, op);
    network->scope->at = path;
    require(network, cJSON_IsObject(block), ERR_INVALID_REQUEST, "%s must be an object, not %s",
            path->key, json_kind(block));
    read_inputs(network, definition, block, path);
    return definition;
}

/* An exact name wins over the "name:N" form. */
static Definition *find(const Network *network, const char *name, int *output)
{
    Definition *definition = table_get(&network->names, name, strlen(name));
    const char *colon = strrchr(name, ':');
    size_t digits = colon ? strspn(colon + 1, "0123456789") : 0;
    *output = 0;
    if (definition || digits == 0 || digits > 9 || colon[1 + digits])
        return definition;
    *output = (int)strtol(colon + 1, NULL, 10);
    return table_get(&network->names, name, (size_t)(colon - name));
}

static _Noreturn void fail_unknown(Network *network, const char *name)
{
    Suggestion suggestion = {.typed = name};
    for (int i = 0; i < network->definitions.count; i++)
        if (network->definitions.at[i]->name)
            suggestion_offer(&suggestion, network->definitions.at[i]->name);
    fail(network, ERR_UNKNOWN_NAME, "no input or node is named \"%.80s\"%s", name,
         suggestion_text(network->scope, &suggestion));
}

static void resolve(Network *network, const Definition *node, Reference *reference)
{
    bool wrt = node->op->inputs[reference->input].flags & WRT;
    network->scope->at = reference->path;
    if (!wrt && !cJSON_IsString(reference->json))
        return;
    const char *name =
        json_string(network->scope, reference->json, reference->path, "a name in wrt");
    double number;
    reference->source = find(network, name, &reference->output);
    if (reference->source)
        reference->source->differentiated |= wrt;
    else if (wrt || !json_number(reference->json, &number))
        fail_unknown(network, name);
}

static Value output_of(Network *network, const Definition *definition, int output)
{
    int count = definition->outputs.count;
    require(network, output < count, ERR_UNKNOWN_NAME,
            "\"%.80s\" has %d output%s, so there is no output %d", definition->name, count,
            count == 1 ? "" : "s", output);
    return definition->outputs.at[output];
}

static Argument argument_of(Network *network, const Reference *reference)
{
    network->scope->at = reference->path;
    Argument argument = reference->source ? reference->source->given : (Argument){0};
    argument.input = reference->input;
    argument.path = reference->path;
    if (reference->source)
        argument.value = output_of(network, reference->source, reference->output);
    else
        argument.literal = literal_read(network->scope, reference->json, reference->path);
    return argument;
}

static void lower_one(Network *network, Definition *definition)
{
    if (definition->op) {
        int count = definition->references.count;
        Argument *arguments = NEW(network->scope, Argument, count);
        for (int i = 0; i < count; i++)
            arguments[i] = argument_of(network, &definition->references.at[i]);
        definition->outputs = op_call(network->g, network->host, definition->op, arguments, count,
                                      definition->attrs, definition->path);
    } else {
        PUSH(network->scope, definition->outputs, definition->given.value);
    }
    for (int i = 0; i < definition->outputs.count && definition->differentiated; i++)
        definition->outputs.at[i].real = mark(network->g, definition->outputs.at[i].real);
    definition->state = LOWERED;
}

/* Depth first, on a stack of our own: a chain of nodes may be far deeper than the C stack. */
static void lower_with_sources(Network *network, Definition *goal)
{
    LIST(Definition *) stack = {0};
    if (goal->state == WAITING)
        PUSH(network->scope, stack, goal);
    while (stack.count && !network->host->pending) {
        Definition *top = stack.at[stack.count - 1];
        top->state = LOWERING;
        if (top->next_reference == top->references.count) {
            lower_one(network, top);
            stack.count--;
            continue;
        }
        const Reference *reference = &top->references.at[top->next_reference++];
        Definition *source = reference->source;
        network->scope->at = reference->path;
        require(network, !source || source->state != LOWERING, ERR_CYCLE,
                "the nodes form a cycle: \"%.80s\" depends on itself through \"%.80s\"",
                source->name, top->name);
        if (source && source->state == WAITING)
            PUSH(network->scope, stack, source);
    }
}

void network_lower(Network *network)
{
    for (int i = 0; i < network->definitions.count; i++) {
        Definition *definition = network->definitions.at[i];
        for (int k = 0; k < definition->references.count; k++)
            resolve(network, definition, &definition->references.at[k]);
    }
    for (int i = 0; i < network->definitions.count; i++)
        lower_with_sources(network, network->definitions.at[i]);
}

Value network_value(Network *network, const char *name, const Path *path)
{
    int output;
    const Definition *definition = find(network, name, &output);
    network->scope->at = path;
    if (!definition)
        fail_unknown(network, name);
    return output_of(network, definition, output);
}

ValueList definition_outputs(const Definition *definition)
{
    return definition->outputs;
}

const char *definition_name(const Definition *definition)
{
    return definition->name;
}
