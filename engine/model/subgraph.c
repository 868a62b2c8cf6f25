#include "engine/model/subgraph.h"

#include <string.h>

void subgraph_add_node(Scope *scope, Subgraph *body, ForeignNode node)
{
    node.inputs = scope_copy(scope, node.inputs, (size_t)node.input_count * sizeof *node.inputs);
    PUSH(scope, body->nodes, scope_copy(scope, &node, sizeof node));
}

void subgraph_note_copy(Scope *scope, Subgraph *body, const char *copy, const char *original)
{
    body->originals.scope = scope;
    table_put(&body->originals, copy, original);
}

bool subgraph_copies(const Subgraph *body, int input, int output)
{
    enum { LONGEST_CHAIN = 64 }; /* in a malformed model it may have no end */
    const char *name = body->outputs.at[output];
    for (int i = 0; name && i < LONGEST_CHAIN; i++) {
        if (!strcmp(name, body->inputs.at[input]))
            return true;
        name = table_named(&body->originals, name);
    }
    return false;
}

static const ForeignNode *maker_of(const Table *nodes, const Table *values, const char *name)
{
    const ForeignNode *node = table_named(nodes, name);
    const char *colon = strrchr(name, ':');
    return node || !colon || table_named(values, name)
               ? node
               : table_get(nodes, name, (size_t)(colon - name));
}

void subgraph_finish(Scope *scope, Subgraph *body, const Table *values)
{
    Table nodes = {scope}, seen = {scope};
    Names waiting = {0};
    for (int i = 0; i < body->nodes.count; i++)
        table_put(&nodes, body->nodes.at[i]->name, body->nodes.at[i]);
    for (int i = 0; i < body->inputs.count; i++)
        table_put(&seen, body->inputs.at[i], body);
    for (int i = 0; i < body->outputs.count; i++)
        PUSH(scope, waiting, body->outputs.at[i]);
    body->nodes.count = 0;
    while (waiting.count) {
        const char *name = waiting.at[--waiting.count];
        const ForeignNode *node = name ? maker_of(&nodes, values, name) : NULL;
        name = node ? node->name : name;
        if (!name || table_named(&seen, name))
            continue;
        table_put(&seen, name, body);
        if (node)
            PUSH(scope, body->nodes, node);
        else
            PUSH(scope, body->captured, name);
        for (int i = 0; node && i < node->input_count; i++)
            PUSH(scope, waiting, node->inputs[i]);
    }
}

Value *subgraph_lower(Lowering *l, SubgraphCall call, int first, int count)
{
    const Subgraph *body = call.body;
    Graph *g = l->g;
    ModelPlace within = l->scope->within;
    const char *origin = g->origin;
    g->steps += body->nodes.count + body->inputs.count +
                body->captured.count; /* work, even if it adds no node */
    Host *host = l->host;
    Node *outer_step = host->step;
    host->step = apply2(g, FN_scramble, call.step, outer_step);
    Network *network = network_create(g, host);
    for (int i = 0; i < body->inputs.count; i++)
        network_add_input(network, body->inputs.at[i], (Argument){.value = call.in[i]});
    for (int i = 0; i < body->captured.count; i++)
        network_add_input(network, body->captured.at[i], (Argument){.value = call.captured[i]});
    for (int i = 0; i < body->nodes.count; i++)
        network_add_foreign(network, body->nodes.at[i]);
    Value *out = NEW(l->scope, Value, count);
    for (int i = 0; i < count; i++)
        out[i] = network_value(network, body->outputs.at[first + i], NULL);
    l->scope->within = within;
    g->origin = origin;
    host->step = outer_step;
    return host->pending ? NULL : out;
}
