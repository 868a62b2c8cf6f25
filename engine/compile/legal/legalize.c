/* Legalising rewrites the primitives into nodes that a kernel can compute. A kernel's invocation
 * must own the elements that it writes, as there are no atomics, and its loops must be short.
 *
 * reductions.c rewrites REDUCE, contractions.c CONTRACT and UNVIEW, and ordered.c SCAN, ARGSORT and
 * SCATTER. */
#include "engine/compile/legal/legalize.h"

#include "engine/compile/legal/basis.h"
#include "engine/compile/legal/contractions.h"
#include "engine/compile/legal/ordered.h"
#include "engine/compile/legal/reductions.h"
#include "engine/compile/legal/routines.h"

/* With few rows or few places, each place can afford to look at every row. */
static Node *gather_scatter(Graph *g, Node *rows, Node *indices, int length, const Target *target)
{
    int batch = rows->shape.dim[0], count = rows->shape.dim[1], inner = rows->shape.dim[2];
    int64_t pairs = (int64_t)rows->size * length;
    if (pairs > (MIN(count, length) <= 8 ? MAX_ELEMENTS / 2 : 1 << 16))
        return scatter_by_sorting(g, rows, indices, length);
    Shape loop = SHAPE(batch, length, count, inner);
    Node *hit = equal(g, reshape(g, indices, SHAPE(batch, 1, count, 1)), iota(g, loop, 1));
    Node *terms = only_if(g, hit, reshape(g, rows, SHAPE(batch, 1, count, inner)));
    return reshape(g, reduce_in_rounds(g, FN_add, around(g, terms, 2, 3), target),
                   SHAPE(batch, length, inner));
}

typedef struct {
    Graph *g;
    const Target *target;
    const Basis *bases;
} Legaliser;

static Steadiness steadiness_of(const Node *node, int operand, const Basis *bases)
{
    return bases[node->in[operand]->id] == FROM_WEIGHTS ? WEIGHT
           : node->in[operand]->open != node->open      ? SAME_IN_EACH_STEP
                                                        : VARIES;
}

static Node *legalize_node(void *legaliser, const Node *node, Node **in)
{
    const Legaliser *l = legaliser;
    Graph *g = l->g;
    const Target *target = l->target;
    const Basis *bases = l->bases;
    if (!node->size)
        return like(g, node, 0);
    switch (node->kind) {
    case NODE_MARK:
    case NODE_DETACH:
    case NODE_STAND_IN:
        return in[0];
    case NODE_REDUCE:
        if (node->function == FN_multiply && node->dtype == DT_FLOAT32)
            return compensated_product(g, in[0], target);
        return reduce_in_rounds(g, node->function, in[0], target);
    case NODE_SCAN:
        return scan_in_chunks(g, in[0], in[1]);
    case NODE_ARGSORT:
        return sort_by_merging(g, in[0], node->shape.dim[1]);
    case NODE_LINALG:
        return routine_legalize(g, node, in);
    case NODE_SCATTER:
        return gather_scatter(g, in[0], in[1], node->shape.dim[1], target);
    case NODE_UNVIEW:
        return gather_unview(g, in[0], node->map[0], target);
    case NODE_CONTRACT:
        return gather_contract(
            g, node, in,
            (Steadiness[]){steadiness_of(node, 0, bases), steadiness_of(node, 1, bases)}, target);
    default:
        return graph_rebuild(g, node, in);
    }
}

void legalize(Graph *g, Node **results, int count, const Target *target)
{
    graph_rewrite(g, results, count, legalize_node, &(Legaliser){g, target, bases_of(g)});
}
