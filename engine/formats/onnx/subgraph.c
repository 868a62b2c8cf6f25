#include "engine/formats/onnx/subgraph.h"

#include <string.h>

static const char *original_of(const Subgraph *body, const char *name)
{
    const char *original = table_named(&body->originals, name);
    return original ? original : name;
}

void subgraph_add_node(Scope *scope, Subgraph *body, ForeignNode node)
{
    node.inputs = scope_copy(scope, node.inputs, (size_t)node.input_count * sizeof *node.inputs);
    PUSH(scope, body->nodes, scope_copy(scope, &node, sizeof node));
    body->originals.scope = scope;
    if (!strcmp(node.kind, "Identity") && node.input_count == 1 && node.inputs[0])
        table_put(&body->originals, node.name, original_of(body, node.inputs[0]));
}

bool subgraph_copies(const Subgraph *body, int input, int output)
{
    return !strcmp(original_of(body, body->outputs.at[output]), body->inputs.at[input]);
}

/* A name that is no value's is "NODE:N", whose node is in the body too, or else a mistake. */
static void capture(Subgraph *body, Table *inside, const Table *values, const char *name)
{
    if (!name || table_named(inside, name) || !table_named(values, name))
        return;
    table_put(inside, name, name);
    PUSH(inside->scope, body->captured, name);
}

void subgraph_finish(Scope *scope, Subgraph *body, const Table *values)
{
    Table inside = {scope};
    for (int i = 0; i < body->inputs.count; i++)
        table_put(&inside, body->inputs.at[i], body);
    for (int i = 0; i < body->nodes.count; i++)
        table_put(&inside, body->nodes.at[i]->name, body);
    for (int i = 0; i < body->nodes.count; i++)
        for (int k = 0; k < body->nodes.at[i]->input_count; k++)
            capture(body, &inside, values, body->nodes.at[i]->inputs[k]);
    for (int i = 0; i < body->outputs.count; i++) {
        const char *name = body->outputs.at[i];
        require_in(scope, name && table_named(values, name), ERR_INVALID_MODEL,
                   "its body lacks output %d", i);
        capture(body, &inside, values, name);
    }
}

Value *subgraph_lower(OnnxCall *c, Node *step, const Value *in, const Value *captured)
{
    const Subgraph *body = c->node->body;
    Graph *g = c->l->g;
    ModelPlace within = c->scope->within;
    const char *origin = g->origin;
    g->steps += body->nodes.count + body->inputs.count +
                body->captured.count; /* work, even if it adds no node */
    Host *host = c->l->host;
    Node *outer_step = host->step;
    host->step = apply2(g, FN_scramble, step, outer_step);
    Network *network = network_create(g, host);
    for (int i = 0; i < body->inputs.count; i++)
        network_add_input(network, body->inputs.at[i], (Argument){.value = in[i]});
    for (int i = 0; i < body->captured.count; i++)
        network_add_input(network, body->captured.at[i], (Argument){.value = captured[i]});
    for (int i = 0; i < body->nodes.count; i++)
        network_add_foreign(network, body->nodes.at[i]);
    Value *out = NEW(c->scope, Value, body->outputs.count);
    for (int i = 0; i < body->outputs.count; i++)
        out[i] = network_value(network, body->outputs.at[i], NULL);
    c->scope->within = within;
    g->origin = origin;
    host->step = outer_step;
    return host->pending ? NULL : out;
}
