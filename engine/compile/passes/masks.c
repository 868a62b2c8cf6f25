#include "engine/compile/passes/masks.h"

#include "engine/graph/build.h"

enum {
    CACHED_ELEMENTS = 1 << 20, /* what was made fewer elements ago is likely still in a cache */
    SMALLEST_MASK = 1 << 14,
    FEWEST_BITS = 4,
    WORD_BITS = 32,
};

typedef struct {
    const Node *subject; /* of a mask: the one tensor that it tests. Otherwise the node itself. */
    int64_t made, last_read; /* moments, counted in the elements that contractions have made so far.
                                A test for a mask does not count as a read. */
    Node *rewritten;
} Facts;

static const Node *subject_of(const Facts *facts, const Node *node)
{
    const Node *subject = NULL;
    if (node->kind != NODE_MAP || node->dtype != DT_BOOL)
        return node;
    for (int i = 0; i < node->inputs; i++) {
        const Node *tested = facts[node->in[i]->id].subject;
        if (tested->kind != NODE_SPLAT && subject && subject != tested)
            return node;
        subject = tested->kind == NODE_SPLAT ? subject : tested;
    }
    return subject ? subject : node;
}

static void learn(Facts *facts, NodeList order)
{
    int64_t time = 0;
    for (int n = 0; n < order.count; n++) {
        const Node *node = order.at[n];
        time += node->kind == NODE_CONTRACT ? node->size : 0;
        facts[node->id] = (Facts){subject_of(facts, node), time, time};
        for (int i = 0; i < node->inputs && facts[node->id].subject == node; i++)
            facts[node->in[i]->id].last_read = time;
    }
}

static bool waits_long(const Facts *facts, const Node *select)
{
    const Node *mask = select->in[0], *subject = facts[mask->id].subject;
    return subject != mask && subject->inputs && mask->size >= SMALLEST_MASK &&
           facts[select->id].made - facts[subject->id].last_read > CACHED_ELEMENTS;
}

/* A word holds one column of several rows, so that a vector of columns shares its bit. */
static Node *through_bits(Graph *g, Node *mask)
{
    int columns = mask->shape.dim[mask->shape.rank - 1], rows = mask->size / columns,
        bits = WORD_BITS;
    while (rows % bits)
        bits--;
    if (bits < FEWEST_BITS || columns < FEWEST_BITS)
        return mask;
    Word powers[WORD_BITS];
    for (int i = 0; i < bits; i++)
        powers[i].bits = 1U << i;
    Node *bit = constant(g, &(Tensor){DT_INT32, SHAPE(bits, 1), powers});
    Node *words =
        sum(g, only_if(g, reshape(g, mask, SHAPE(rows / bits, bits, columns)), bit), AXIS(1));
    return reshape(g, equal(g, apply2(g, FN_bitwise_and, words, bit), bit), mask->shape);
}

/* Two tests in a row, as of Relu6's two ends, share a bit. */
static Node *rewrite_select(Graph *g, const Facts *facts, const Node *select)
{
    const Node *inner = select->in[1];
    Node *mask = facts[select->in[0]->id].rewritten;
    if (inner->kind == NODE_SELECT && inner->in[2] == select->in[2] &&
        facts[inner->in[0]->id].subject == facts[select->in[0]->id].subject) {
        mask = logical_and(g, mask, facts[inner->in[0]->id].rewritten);
        inner = inner->in[1];
    }
    return select_node(g, through_bits(g, mask), facts[inner->id].rewritten,
                       facts[select->in[2]->id].rewritten);
}

void masks_pack(Graph *g, Node **results, int count)
{
    NodeList order = graph_reachable(g, results, count), in = {NEW(g->scope, Node *, 1), 0, 1};
    Facts *facts = NEW(g->scope, Facts, g->nodes.count);
    learn(facts, order);
    for (int n = 0; n < order.count; n++) {
        const Node *node = order.at[n];
        g->origin = node->origin;
        in.count = 0;
        for (int i = 0; i < node->inputs; i++)
            PUSH(g->scope, in, facts[node->in[i]->id].rewritten);
        facts[node->id].rewritten = node->kind == NODE_SELECT && waits_long(facts, node)
                                        ? rewrite_select(g, facts, node)
                                        : graph_rebuild(g, node, in.at);
    }
    for (int i = 0; i < count; i++)
        results[i] = facts[results[i]->id].rewritten;
}
