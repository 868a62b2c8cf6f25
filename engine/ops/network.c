#include "engine/ops/network.h"

#include "engine/base/text.h"

#include <stdlib.h>
#include <string.h>

static const char NOT_TAKEN[] = "this tensor lies on a branch of the model that is not taken";

/* An entry in a node's inputs. */
typedef struct {
    const NodeInput *spec; /* NULL in a foreign node, and where it only awaits the source */
    Definition *source;    /* NULL for a literal, or for a foreign node's absent input */
    int output;
} Reference;

struct Block {
    Block *outer;
    Table names;
    Definition *opening;
    LIST(Definition *) definitions; /* those of the blocks inside it too */
};

struct Definition {
    const char *name;
    Block *block, *inputs_block;
    Argument given;       /* for an input */
    const NodeSpec *spec; /* for a node */
    const ForeignNode *foreign;
    LIST(Reference) references;

    bool lazy, used, skipped;
    bool differentiated; /* something names it as a wrt */
    enum { WAITING, LOWERING, LOWERED } state;
    int next_reference;
    ValueList outputs;
};

struct Network {
    Scope *scope;
    Graph *g;
    Host *host;
    const Block *again;
    bool checking; /* nodes that the reply does not need */
    Table names, aliases;
    Table shared; /* the definitions of inputs' `shared` nodes */
    LIST(Definition *) definitions;
};

Network *network_create(Graph *g, Host *host)
{
    Network *network = NEW(g->scope, Network, 1);
    network->scope = network->names.scope = network->aliases.scope = network->shared.scope =
        g->scope;
    network->g = g;
    network->host = host;
    return network;
}

static Definition *define(Network *network, const char *name, Block *block)
{
    Definition *definition = NEW(network->scope, Definition, 1);
    definition->name = name;
    PUSH(network->scope, network->definitions, definition);
    definition->block = block;
    for (Block *around = block; around; around = around->outer)
        PUSH(network->scope, around->definitions, definition);
    if (name) {
        TableEntry *entry =
            table_entry(block ? &block->names : &network->names, name, strlen(name));
        require(network, !entry->value, ERR_DUPLICATE, "the name \"%.80s\" is used twice", name);
        entry->value = definition;
    }
    return definition;
}

void network_add_input(Network *network, const char *name, Argument given)
{
    network->scope->at = given.path;
    Definition *definition = define(network, name, NULL);
    definition->given = given;
    definition->lazy = true;
}

void definition_await(Network *network, Definition *later, Definition *earlier)
{
    PUSH(network->scope, later->references, (Reference){.source = earlier});
}

/* It has a name for profiles and messages, by which nothing can find it. */
static Definition *define_shared(Network *network, const NodeSpec *shared, const Definition *reader)
{
    const void *key[] = {shared, reader->block};
    Definition *definition = table_get(&network->shared, key, sizeof key);
    if (definition)
        return definition;
    NodeSpec *spec = scope_copy(network->scope, shared, sizeof *spec);
    spec->name = NULL;
    spec->doubles = reader->spec->doubles;
    definition = network_add_in_block(network, spec, reader->block, reader->inputs_block, true);
    definition->name = shared->name;
    return table_entry(&network->shared, key, sizeof key)->value = definition;
}

Definition *network_add_in_block(Network *network, const NodeSpec *spec, Block *block,
                                 Block *inputs, bool lazy)
{
    if (spec->op->define)
        return spec->op->define(network, spec, block, lazy);
    bool is_written = !block || block == inputs; /* rather than a key of the loop's attrs */
    network->scope->at = is_written ? path_key(network->scope, spec->path, "name") : spec->path;
    Definition *definition = define(network, spec->name, block);
    definition->spec = spec;
    definition->inputs_block = inputs;
    definition->lazy = lazy;
    if (block && block->opening)
        definition_await(network, definition, block->opening);
    for (int i = 0; i < spec->inputs.count; i++) {
        const NodeInput *input = &spec->inputs.at[i];
        Definition *source =
            input->shared ? define_shared(network, input->shared, definition) : NULL;
        PUSH(network->scope, definition->references, (Reference){input, source, input->output});
    }
    return definition;
}

Definition *network_add_node(Network *network, const NodeSpec *spec, bool lazy)
{
    return network_add_in_block(network, spec, NULL, NULL, lazy);
}

Block *network_open_block(Network *network, Block *outer, const NodeSpec *opening)
{
    Block *block = scope_copy(network->scope, &(Block){outer, {network->scope}}, sizeof *block);
    block->opening = network_add_in_block(network, opening, outer, outer, true);
    PUSH(network->scope, block->definitions, block->opening);
    return block;
}

int block_depth(const Block *block)
{
    return block ? 1 + block_depth(block->outer) : 0;
}

typedef struct {
    const Network *network;
    const Definition *definition;
} Castable;

static Node *cast_checked(void *source, DType dtype)
{
    const Castable *c = source;
    return checked_cast(c->network->g, c->network->host, c->definition->outputs.at[0].real, dtype);
}

void definition_allow_casts(Network *network, Definition *definition)
{
    definition->given.reread = cast_checked;
    definition->given.source =
        scope_copy(network->scope, &(Castable){network, definition}, sizeof(Castable));
}

void network_lower_again(Network *network, const Block *block)
{
    network->again = block;
}

Scope *network_scope(const Network *network)
{
    return network->scope;
}

void network_add_foreign(Network *network, const ForeignNode *node)
{
    Definition *definition = define(network, node->name, NULL);
    definition->foreign = node;
    definition->lazy = true;
}

void network_add_alias(Network *network, const char *alias, const char *name)
{
    table_put(&network->aliases, alias, name);
}

bool network_defines(const Network *network, const char *name)
{
    return table_named(&network->names, name);
}

/* An exact name wins over the "name:N" form. */
static Definition *find_among(const Table *names, const char *name, int *output)
{
    Definition *definition = table_named(names, name);
    const char *colon = strrchr(name, ':');
    size_t digits = colon ? strspn(colon + 1, "0123456789") : 0;
    *output = 0;
    if (!definition && digits > 0 && digits <= 9 && !colon[1 + digits]) {
        *output = (int)strtol(colon + 1, NULL, 10);
        definition = table_get(names, name, (size_t)(colon - name));
    }
    return definition;
}

/* An exact name also wins over an alias. */
static Definition *find(const Network *network, const Block *block, const char *name, int *output)
{
    Definition *definition = NULL;
    for (; block && !definition; block = block->outer)
        definition = find_among(&block->names, name, output);
    const char *target =
        network_defines(network, name) ? NULL : table_named(&network->aliases, name);
    if (!definition)
        definition = find_among(&network->names, target ? target : name, output);
    if (definition)
        definition->used = true;
    return definition;
}

bool network_uses(const Network *network, const char *name)
{
    return ((const Definition *)table_named(&network->names, name))->used;
}

/* Whether a formula would read the name as a part of the other: u of sim/u. */
static bool is_part_of(const char *name, const char *other)
{
    size_t length = strlen(name), whole = strlen(other);
    return whole > length &&
           ((!strncmp(other, name, length) && strchr("/-.: ", other[length])) ||
            (!strcmp(other + whole - length, name) && strchr("/-", other[whole - length - 1])));
}

void network_fail_unknown(Network *network, const char *name)
{
    enum { MOST_COMPARED = 20000 };
    Suggestion suggestion = {.typed = name};
    bool in_formula = network->scope->at && network->scope->at->column;
    for (int i = 0; i < MIN(network->definitions.count, MOST_COMPARED); i++) {
        const char *other = network->definitions.at[i]->name;
        require(network, !in_formula || !other || !is_part_of(name, other), ERR_UNKNOWN_NAME,
                "no input or node is named \"%.80s\"; a name such as `%.120s` goes in backquotes",
                name, other);
        if (other && strcmp(other, name) != 0)
            suggestion_offer(&suggestion, other);
    }
    bool plain = true;
    for (const char *c = name; *c; c++)
        plain &= !(*c & 0x80);
    fail(network, ERR_UNKNOWN_NAME, "no input or node %sis named \"%.80s\"%s%s",
         network_defines(network, name) ? "of the model " : "", name,
         plain ? "" : " (names are compared as bytes, and Unicode has two ways to write an accent)",
         suggestion_text(network->scope, &suggestion));
}

static void resolve_foreign(Network *network, Definition *node)
{
    for (int i = 0; i < node->foreign->input_count; i++) {
        const char *name = node->foreign->inputs[i];
        Reference reference = {0};
        reference.source = name ? find(network, NULL, name, &reference.output) : NULL;
        require(network, reference.source || !name, ERR_INVALID_MODEL,
                "\"%.120s\" reads \"%.120s\", which the model lacks", node->name, name);
        PUSH(network->scope, node->references, reference);
    }
}

static void resolve(Network *network, const Definition *node, Reference *reference)
{
    const NodeInput *spec = reference->spec;
    if (!spec || spec->shared)
        return;
    network->scope->at = spec->path;
    reference->source =
        spec->name ? find(network, node->inputs_block, spec->name, &reference->output) : NULL;
    if (reference->source)
        reference->source->differentiated |= (node->spec->op->inputs[spec->input].flags & WRT) != 0;
    else if (!spec->literal)
        network_fail_unknown(network, spec->name);
}

static Value output_of(Network *network, const Definition *definition, int output)
{
    int count = definition->outputs.count;
    if (definition->skipped)
        return (Value){0};
    require(network, output < count, ERR_UNKNOWN_NAME,
            "\"%.80s\" has %d output%s, so there is no output %d", definition->name, count,
            count == 1 ? "" : "s", output);
    return definition->outputs.at[output];
}

static Argument argument_of(Network *network, const Reference *reference)
{
    network->scope->at = reference->spec->path;
    Argument argument = reference->source ? reference->source->given : (Argument){0};
    argument.input = reference->spec->input;
    argument.path = reference->spec->path;
    if (reference->source)
        argument.value = output_of(network, reference->source, reference->output);
    else
        argument.literal = reference->spec->literal;
    const char *name = reference->spec->name;
    if (argument.value.item && name && !strcmp(name, reference->source->name))
        argument.all = reference->source->outputs;
    require(network, !argument.value.items, ERR_INVALID_REQUEST,
            "\"%.80s\" is a sequence or an empty optional value, and an op takes only tensors",
            reference->spec->name);
    return argument;
}

static void lower_node(Network *network, Definition *node)
{
    Argument *arguments = NEW(network->scope, Argument, node->references.count);
    int count = 0;
    for (int i = 0; i < node->references.count; i++) {
        const Reference *reference = &node->references.at[i];
        Argument *argument = &arguments[count];
        if (reference->spec)
            arguments[count++] = argument_of(network, reference);
        node->skipped |= reference->spec ? !argument->literal && !argument->value.real
                                         : reference->source->skipped;
        require(network, !node->skipped || network->checking, ERR_INVALID_REQUEST, "%s", NOT_TAKEN);
    }
    if (node->skipped)
        return;
    Node *step = network->host->step;
    if (node->block)
        network->host->step = node->block->opening->outputs.at[0].real;
    node->outputs = op_call(network->g, network->host, node->spec, arguments, count);
    network->host->step = step;
}

static void lower_foreign(Network *network, Definition *node)
{
    Scope *scope = network->scope;
    Value *in = NEW(scope, Value, node->references.count);
    scope->within = (ModelPlace){
        scope_printf(scope, "in the model's %s \"%.120s\"", node->foreign->kind, node->name),
        node->name};
    for (int i = 0; i < node->references.count; i++) {
        const Reference *reference = &node->references.at[i];
        in[i] = reference->source ? output_of(network, reference->source, reference->output)
                                  : (Value){0};
        node->skipped |= reference->source && !in[i].real && !node->foreign->joins;
    }
    Lowering lowering = {scope, network->g, network->host, node->foreign, in, {0}};
    Node *y = node->skipped ? NULL : node->foreign->lower(network->g, &lowering);
    if (y)
        PUSH(scope, lowering.outputs, (Value){y, NULL});
    node->outputs = lowering.outputs;
    scope->within = (ModelPlace){0};
}

static void forget(Definition *definition)
{
    definition->state = WAITING;
    definition->next_reference = 0;
    definition->outputs = (ValueList){0};
}

static void lower_one(Network *network, Definition *definition)
{
    enum { LONGEST_ORIGIN = 1000 }; /* a profile repeats it for each kernel */
    const char *name = definition->name;
    network->g->origin = name && strnlen(name, LONGEST_ORIGIN + 1) > LONGEST_ORIGIN
                             ? scope_printf(network->scope, "%.*s", LONGEST_ORIGIN, name)
                             : name;
    if (definition->spec) {
        lower_node(network, definition);
    } else if (definition->foreign) {
        lower_foreign(network, definition);
    } else {
        network->scope->at = path_key(network->scope, NULL, "inputs");
        require(network, definition->given.value.real, ERR_INVALID_REQUEST,
                "the model needs the input \"%.120s\"", definition->name);
        PUSH(network->scope, definition->outputs, definition->given.value);
    }
    if (network->checking && network->host->pending) {
        network->host->pending = NULL;
        definition->skipped = true;
    }
    for (int i = 0; i < definition->outputs.count && definition->differentiated; i++)
        if (definition->outputs.at[i].real)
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
        if (top->state == WAITING && top->foreign)
            resolve_foreign(network, top);
        top->state = LOWERING;
        if (top->next_reference == top->references.count) {
            lower_one(network, top);
            for (int i = 0; network->again && i < network->again->definitions.count; i++)
                forget(network->again->definitions.at[i]);
            if (network->again)
                forget(top);
            stack.count -= !network->again;
            network->again = NULL;
            continue;
        }
        const Reference *reference = &top->references.at[top->next_reference++];
        Definition *source = reference->source;
        network->scope->at = reference->spec ? reference->spec->path : NULL;
        require(network, !source || source->state != LOWERING, ERR_CYCLE,
                "the nodes form a cycle: \"%.80s\" depends on itself through \"%.80s\"",
                source->name ? source->name : "a loop", top->name ? top->name : "a loop");
        if (source && source->state == WAITING)
            PUSH(network->scope, stack, source);
    }
}

void network_resolve(Network *network)
{
    for (int i = 0; i < network->definitions.count; i++) {
        Definition *definition = network->definitions.at[i];
        for (int k = 0; k < definition->references.count; k++)
            resolve(network, definition, &definition->references.at[k]);
    }
}

void network_check_rest(Network *network)
{
    network->checking = true;
    for (int i = 0; i < network->definitions.count; i++)
        if (!network->definitions.at[i]->lazy)
            lower_with_sources(network, network->definitions.at[i]);
}

Value network_value(Network *network, const char *name, const Path *path)
{
    int output;
    Definition *definition = find(network, NULL, name, &output);
    network->scope->at = path;
    if (!definition)
        network_fail_unknown(network, name);
    lower_with_sources(network, definition);
    if (network->host->pending)
        return (Value){0};
    network->scope->at = path;
    Value value = output_of(network, definition, output);
    require(network, value.real, ERR_INVALID_REQUEST, "%s", NOT_TAKEN);
    return value;
}

ValueList network_peek(const Network *network, const char *name)
{
    const Definition *definition = table_named(&network->names, name);
    return definition ? definition->outputs : (ValueList){0};
}

ValueList definition_outputs(Network *network, Definition *definition)
{
    lower_with_sources(network, definition);
    return definition->outputs;
}
