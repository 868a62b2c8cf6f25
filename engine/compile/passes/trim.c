#include "engine/compile/passes/trim.h"

#include "engine/graph/loop.h"

typedef struct {
    bool live;
    Node *start, *next; /* of a CARRY */
    NodeList kept;      /* of a LOOP: the nodes of its live results */
    Node *rewritten;
} Facts;

static void find_live(Graph *g, Facts *facts, Node *const *results, int count)
{
    NodeList waiting = {0};
    for (int i = 0; i < count; i++)
        PUSH(g->scope, waiting, results[i]);
    while (waiting.count) {
        Node *node = waiting.at[--waiting.count];
        Facts *own = &facts[node->id];
        if (own->live)
            continue;
        own->live = true;
        if (node->kind == NODE_LOOP) {
            PUSH(g->scope, waiting, node->in[3 * node->carry_count]);
            continue;
        }
        if (node->kind == NODE_CARRY) {
            PUSH(g->scope, waiting, own->start);
            PUSH(g->scope, waiting, own->next);
        }
        if (node_is_loop_result(node))
            PUSH(g->scope, facts[node->in[0]->id].kept, node->in[1]);
        for (int i = 0; i < node->inputs; i++)
            PUSH(g->scope, waiting, node->in[i]);
    }
}

static void rewrite(Graph *g, Facts *facts, NodeList order);

static bool is_unwritten(const Node *node, void *facts)
{
    return !((const Facts *)facts)[node->id].rewritten;
}

static Node *trimmed(Graph *g, Facts *facts, const Node *node)
{
    /* Folding may have taken a traced node out from under the loop's inputs. */
    rewrite(g, facts, graph_walk(g, facts[node->id].kept, is_unwritten, facts));
    Loop old = loop_of(g, node), loop = {g, old.id, old.steps};
    for (int i = 0; i < old.carries.count; i++) {
        if (facts[old.carries.at[i]->id].live) {
            PUSH(g->scope, loop.carries, old.carries.at[i]);
            PUSH(g->scope, loop.starts, facts[old.starts.at[i]->id].rewritten);
            PUSH(g->scope, loop.nexts, facts[old.nexts.at[i]->id].rewritten);
        }
    }
    loop.until = old.until ? facts[old.until->id].rewritten : NULL;
    for (int i = 0; i < facts[node->id].kept.count; i++)
        PUSH(g->scope, loop.kept, facts[facts[node->id].kept.at[i]->id].rewritten);
    return loop_node(&loop);
}

static void rewrite(Graph *g, Facts *facts, NodeList order)
{
    for (int n = 0; n < order.count; n++) {
        const Node *node = order.at[n];
        if (!facts[node->id].live || facts[node->id].rewritten)
            continue;
        g->origin = node->origin;
        Node **in = NEW(g->scope, Node *, node->inputs);
        for (int i = 0; i < node->inputs; i++)
            in[i] = facts[node->in[i]->id].rewritten;
        facts[node->id].rewritten =
            node->kind == NODE_LOOP ? trimmed(g, facts, node) : graph_rebuild(g, node, in);
    }
}

void trim_loops(Graph *g, Node **results, int count)
{
    if (!g->loops)
        return;
    NodeList order = graph_reachable(g, results, count);
    Facts *facts = NEW(g->scope, Facts, g->nodes.count);
    for (int n = 0; n < order.count; n++) {
        const Node *node = order.at[n];
        for (int i = 0; node->kind == NODE_LOOP && i < node->carry_count; i++)
            facts[node->in[i]->id] = (Facts){.start = node->in[node->carry_count + i],
                                             .next = node->in[2 * node->carry_count + i]};
    }
    find_live(g, facts, results, count);
    rewrite(g, facts, order);
    for (int i = 0; i < count; i++)
        results[i] = facts[results[i]->id].rewritten;
}
