#include "engine/compile/compile.h"

#include "engine/compile/legal/legalize.h"
#include "engine/compile/legal/winograd.h"
#include "engine/compile/passes/hoist.h"
#include "engine/compile/passes/layouts.h"
#include "engine/compile/passes/masks.h"
#include "engine/compile/passes/slices.h"
#include "engine/compile/passes/trim.h"
#include "engine/graph/picks.h"

/* Scheduling takes time for every node of a graph, so a setup gets a small graph of its own. */
static Program setup_for(Graph *g, NodeList results, CompileOptions options, KernelMemo *memo,
                         Scope *home)
{
    Graph *small = graph_create(scope_child(g->scope), INT32_MAX);
    Table copies = {small->scope};
    NodeList order = graph_reachable(g, results.at, results.count);
    for (int n = 0; n < order.count; n++) {
        const Node *node = order.at[n];
        Node **in = NEW(small->scope, Node *, node->inputs);
        for (int i = 0; i < node->inputs; i++)
            in[i] = node_get(&copies, node->in[i]);
        node_put(&copies, node, graph_node(small, *node, in, node->inputs));
    }
    for (int i = 0; i < results.count; i++)
        results.at[i] = node_get(&copies, results.at[i]);
    Program setup = {0};
    Target target = *options.target;
    target.any_size = true; /* it runs once */
    schedule(&setup, small, results, (CompileOptions){&target, options.unfused}, memo, home);
    scope_free(small->scope);
    return setup;
}

Program compile(Graph *g, Node *const *results, int count, CompileOptions options, Scope *home)
{
    Program program = {.owner = options.model};
    g->spare_nodes = 6 * MIN(g->max_nodes, INT32_MAX / 8);
    Node **wanted = NEW(g->scope, Node *, count + 1);
    for (int i = 0; i < count; i++)
        wanted[i] = results[i];
    if (!options.unfused)
        picks_narrow(g, (NodeList){wanted, count}, graph_reachable(g, wanted, count));
    if (!options.target->discrete && !options.unfused)
        slices_cut(g, wanted, count);
    trim_loops(g, wanted, count);
    if (!options.unfused)
        sink_transposes(g, wanted, count);
    if (options.target->packs_masks && !options.unfused)
        masks_pack(g, wanted, count);
    if (options.may_guard && (wanted[count] = winograd_rewrite(g, wanted, count, options.target)))
        count += program.guarded = true;
    legalize(g, wanted, count, options.target);
    NodeLists setups = options.model ? hoist(g, wanted, count, &program, home) : (NodeLists){0};
    schedule(&program, g, (NodeList){wanted, count}, options, &(KernelMemo){{g->scope}, {g->scope}},
             home);
    KernelMemo of_setups = {{g->scope}, {g->scope}};
    for (int i = 0; i < setups.count; i++)
        PUSH(home, program.setups, setup_for(g, setups.at[i], options, &of_setups, home));
    return program;
}
