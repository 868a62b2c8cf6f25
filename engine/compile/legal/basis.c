#include "engine/compile/legal/basis.h"

const Basis *bases_of(const Graph *g)
{
    Basis *bases = NEW(g->scope, Basis, g->nodes.count);
    for (int id = 0; id < g->nodes.count; id++) {
        const Node *node = g->nodes.at[id];
        bases[id] = node->kind == NODE_INPUT || node->kind == NODE_CARRY ? FROM_INPUTS
                    : node->data && node->weight_number                  ? FROM_WEIGHTS
                                                                         : FROM_LITERALS;
        for (int i = 0; i < node->inputs; i++)
            bases[id] = MAX(bases[id], bases[node->in[i]->id]);
    }
    return bases;
}
