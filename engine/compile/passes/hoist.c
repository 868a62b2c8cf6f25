#include "engine/compile/passes/hoist.h"

#include "engine/base/text.h"
#include "engine/graph/build.h"

#include <assert.h>

/* Arithmetic on a broadcast weight is not worth keeping at the size of an activation. */
enum { MOST_GROWTH = 4, ALWAYS_SMALL = 1 << 12 };

typedef struct {
    bool changes;  /* with the request */
    bool varies;   /* it changes, or is not worth keeping, though what is made of it may be */
    int64_t basis; /* elements of the constants under it */
    Digest key;    /* names its value within the model */
    Node *rewritten;
    const Node *joined; /* a node that needs the same setup, or NULL if it stands for them all */
    int setup;          /* from 1 */
} Facts;

typedef struct {
    Graph *g;
    Facts *facts;
    Program *program;
    Scope *home;
    NodeList derived; /* by resident, or NULL for a weight */
} Hoister;

static Digest key_of(const Hoister *h, const Node *node)
{
    Text bytes = {.scope = h->g->scope};
    text_append(&bytes, &h->program->owner, sizeof h->program->owner);
    text_append(&bytes, &node->value, offsetof(Node, id) - offsetof(Node, value));
    for (int i = 0; i < COUNT_OF(node->map) && node->map[i]; i++) {
        Digest map = digest_bytes(node->map[i], sizeof(IndexMap));
        text_append(&bytes, &map, sizeof map);
    }
    for (int i = 0; i < node->inputs; i++)
        text_append(&bytes, &h->facts[node->in[i]->id].key, sizeof(Digest));
    if (node->data && !node->weight_number)
        text_append(&bytes, node->data, node_bytes(node));
    return digest_bytes(bytes.bytes, bytes.length);
}

static bool only_indexes(const Node *node)
{
    return node->kind == NODE_VIEW || node->kind == NODE_RESHAPE;
}

static void learn(Hoister *h, const Node *node)
{
    Facts *facts = &h->facts[node->id];
    facts->changes = node->kind == NODE_INPUT || node->loop_id;
    facts->basis = node->data ? node->size : 0;
    for (int i = 0; i < node->inputs; i++) {
        facts->changes |= h->facts[node->in[i]->id].changes;
        facts->basis = MIN(facts->basis + h->facts[node->in[i]->id].basis, MAX_ELEMENTS);
    }
    if (node->kind == NODE_TRANSFORM && facts->basis)
        facts->basis = node->size; /* its growth was chosen */
    facts->varies =
        facts->changes ||
        (only_indexes(node)
             ? h->facts[node->in[0]->id].varies
             : facts->basis && node->size > MAX(MOST_GROWTH * facts->basis, ALWAYS_SMALL));
    if (!facts->changes)
        facts->key = key_of(h, node);
}

/* Views are not hoisted, nor are values that depend on no constant, such as positions: kernels
 * compute both cheaply. */
static Node *keep(Hoister *h, Node *node)
{
    NodeList views = {0};
    for (; !h->facts[node->id].rewritten && h->facts[node->id].basis && only_indexes(node);
         node = node->in[0])
        PUSH(h->g->scope, views, node);
    Facts *facts = &h->facts[node->id];
    if (!facts->rewritten && facts->basis) {
        Resident resident = {facts->key, node_bytes(node), node->data};
        PUSH(h->g->scope, h->derived, node->data ? NULL : node);
        if (node->data && !node->weight_number)
            resident.data = scope_copy(h->home, node->data, resident.bytes);
        Node leaf = {.kind = NODE_RESIDENT,
                     .dtype = node->dtype,
                     .shape = node->shape,
                     .resident_index = h->program->residents.count};
        PUSH(h->home, h->program->residents, resident);
        facts->rewritten = graph_node(h->g, leaf, NULL, 0);
    }
    Node *kept = facts->rewritten ? facts->rewritten : node;
    while (views.count) {
        const Node *above = views.at[--views.count];
        kept = h->facts[above->id].rewritten = graph_rebuild(h->g, above, &kept);
    }
    return kept;
}

/* Results, and what a loop copies, are read from the program's own memory. */
static Node *keep_in_own_memory(Hoister *h, Node *node)
{
    bool resident = !h->facts[node->id].varies && h->facts[node->id].basis;
    return resident ? apply(h->g, FN_copy, keep(h, node)) : keep(h, node);
}

static const Node *setup_leader(Facts *facts, const Node *node)
{
    const Node *leader = node;
    while (facts[leader->id].joined)
        leader = facts[leader->id].joined;
    for (const Node *next; node != leader; node = next) {
        next = facts[node->id].joined;
        facts[node->id].joined = leader;
    }
    return leader;
}

static NodeLists split_into_setups(Hoister *h, NodeList order)
{
    for (int n = 0; n < order.count; n++) {
        const Node *node = order.at[n];
        for (int i = 0; !h->facts[node->id].changes && i < node->inputs; i++) {
            const Node *other = setup_leader(h->facts, node->in[i]);
            if (node->in[i]->inputs && other != node)
                h->facts[other->id].joined = node;
        }
    }
    NodeLists setups = {0};
    for (int i = 0; i < h->derived.count; i++) {
        if (!h->derived.at[i])
            continue;
        int *setup = &h->facts[setup_leader(h->facts, h->derived.at[i])->id].setup;
        if (!*setup) {
            PUSH(h->g->scope, setups, (NodeList){0});
            *setup = setups.count;
        }
        assert(setups.at);
        h->program->residents.at[i].setup = *setup - 1;
        h->program->residents.at[i].result = setups.at[*setup - 1].count;
        PUSH(h->g->scope, setups.at[*setup - 1], h->derived.at[i]);
    }
    return setups;
}

NodeLists hoist(Graph *g, Node **results, int count, Program *program, Scope *home)
{
    Hoister h = {g, NEW(g->scope, Facts, g->nodes.count), program, home, {0}};
    NodeList order = graph_reachable(g, results, count);
    for (int n = 0; n < order.count; n++) {
        const Node *node = order.at[n];
        g->origin = node->origin;
        learn(&h, node);
        if (!h.facts[node->id].varies)
            continue;
        Node **in = NEW(g->scope, Node *, node->inputs);
        for (int i = 0; i < node->inputs; i++)
            in[i] = (node->loop_id ? keep_in_own_memory : keep)(&h, node->in[i]);
        h.facts[node->id].rewritten = graph_rebuild(g, node, in);
    }
    for (int i = 0; i < count; i++)
        results[i] = keep_in_own_memory(&h, results[i]);
    return split_into_setups(&h, order);
}
