#include "engine/compile/passes/interpreted.h"

#include "engine/graph/evaluate.h"

enum {
    LEAST_BULK = 256,      /* about a second of compiling */
    BULK_PER_PASS = 16,    /* so the longer the compiling, the larger the tensors may be */
    REPEATS_PER_BULK = 64, /* kernels that share their code must still be written */
    MOST_PASSES = 1 << 24, /* some tenths of a second */
    PATTERN_DEPTH = 10,
};

/* How many nodes differ in what they and their nearest sources do. An unrolled loop has few such,
 * however long it is, and compiles to few distinct kernels. */
static int count_patterns(Graph *g, NodeList order)
{
    Scope *scratch = scope_child(g->scope);
    uint64_t *patterns = NEW(scratch, uint64_t, g->nodes.count);
    for (int round = 0; round < PATTERN_DEPTH; round++) {
        for (int n = order.count - 1; n >= 0; n--) { /* so that inputs are still a round behind */
            const Node *node = order.at[n];
            uint64_t parts[4] = {(uint64_t)node->size << 32 | node->kind << 16 | node->function};
            for (int i = 0; i < MIN(node->inputs, COUNT_OF(parts) - 1); i++)
                parts[1 + i] = patterns[node->in[i]->id];
            patterns[node->id] = hash_bytes(parts, sizeof parts);
        }
    }
    Table distinct = {.scope = scratch};
    for (int n = 0; n < order.count; n++)
        table_entry(&distinct, &patterns[order.at[n]->id], sizeof *patterns);
    int count = (int)distinct.count;
    scope_free(scratch);
    return count;
}

/* The passes that the graph would take, or 0 if it is better compiled. */
static int64_t passes_if_suited(Graph *g, NodeList order)
{
    int64_t passes = 0;
    for (int n = 0; n < order.count; n++) {
        passes += evaluate_cost(order.at[n]);
        if (passes > MOST_PASSES)
            return 0;
    }
    int64_t bulk = count_patterns(g, order) + order.count / REPEATS_PER_BULK;
    return bulk >= LEAST_BULK && passes * BULK_PER_PASS <= bulk * order.count ? passes : 0;
}

static const void *copy_once(Table *copies, Scope *home, const void *source, size_t bytes)
{
    TableEntry *entry = table_entry(copies, &source, sizeof source);
    if (!entry->value)
        entry->value = scope_copy(home, source, bytes);
    return entry->value;
}

static InterpretedGraph *copy_nodes(Graph *g, NodeList order, Node *const *results, int count,
                                    Scope *home)
{
    InterpretedGraph *graph = NEW(home, InterpretedGraph, 1);
    int *places = NEW(g->scope, int, g->nodes.count), *result_places = NEW(home, int, count);
    *graph = (InterpretedGraph){NEW(home, Node, order.count), order.count, 0, result_places, count};
    Table copies = {.scope = g->scope};
    for (int n = 0; n < order.count; n++) {
        Node *node = &graph->nodes[n], **in = NEW(home, Node *, order.at[n]->inputs);
        *node = *order.at[n];
        for (int i = 0; i < node->inputs; i++)
            in[i] = &graph->nodes[places[node->in[i]->id]];
        for (int i = 0; i < COUNT_OF(node->map) && node->map[i]; i++)
            node->map[i] = copy_once(&copies, home, node->map[i], sizeof(IndexMap));
        if (node->data && !node->weight_number) /* a weight outlives the plan */
            node->data = copy_once(&copies, home, node->data, node_bytes(node));
        places[node->id] = n;
        node->id = n;
        node->in = in;
        node->origin = NULL;
        graph->most_inputs = MAX(graph->most_inputs, node->inputs);
    }
    for (int i = 0; i < count; i++)
        result_places[i] = places[results[i]->id];
    return graph;
}

static void list_origins(Kernel *kernel, Graph *g, NodeList order, Scope *home)
{
    Table listed = {.scope = g->scope};
    for (int n = 0; n < order.count; n++) {
        const char *origin = order.at[n]->origin;
        if (origin && order.at[n]->inputs && !table_named(&listed, origin)) {
            table_put(&listed, origin, origin);
            PUSH(home, kernel->nodes, scope_printf(home, "%s", origin));
        }
    }
}

bool interpreted_program(Program *program, Graph *g, Node *const *results, int count, bool named,
                         Scope *home)
{
    NodeList order =
        g->nodes.count < LEAST_BULK ? (NodeList){0} : graph_reachable(g, results, count);
    int64_t passes = order.count < LEAST_BULK ? 0 : passes_if_suited(g, order);
    if (!passes)
        return false;
    program->interpreted = copy_nodes(g, order, results, count, home);
    for (int n = 0; n < order.count; n++)
        program->bytes += node_bytes(order.at[n]);
    for (int i = 0; i < count; i++)
        PUSH(home, program->results, (Span){0, node_bytes(results[i])});
    Kernel kernel = {.kind = "interpreted",
                     .flops = program->flops = program->least_flops = (double)passes,
                     .repeats = 1,
                     .traffic = program->traffic = (double)program->bytes};
    if (named)
        list_origins(&kernel, g, order, home);
    PUSH(home, program->kernels, kernel);
    return true;
}
