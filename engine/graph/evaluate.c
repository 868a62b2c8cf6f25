#include "engine/graph/evaluate.h"

enum { DEEPEST = 256 };

static const Word UNKNOWN[1];

static Word viewed(const Node *node, const Word *x, int position)
{
    const IndexMap *map = node->map[0];
    int point[MAX_AXES] = {0}, source = 0;
    for (int i = map->loop.rank - 1; i >= 0; position /= map->loop.dim[i--])
        point[i] = position % map->loop.dim[i];
    for (int j = 0; j < map->source.rank; j++) {
        int index = map->offset[j];
        for (int i = 0; i < map->loop.rank; i++)
            index += map->step[j][i] * point[i];
        if (index < 0 || index >= map->source.dim[j])
            return node->value;
        source = source * map->source.dim[j] + index;
    }
    return x[source];
}

/* Element (outer, middle, inner) of a node of three axes. */
static Word element(const Node *node, const Word *data, int outer, int middle, int inner)
{
    return data[(outer * node->shape.dim[1] + middle) * node->shape.dim[2] + inner];
}

static Word along_middle(const Node *node, const Word *const *in, int position)
{
    const Node *x = node->in[0];
    int inner = position % x->shape.dim[2], row = position / x->shape.dim[2];
    if (node->kind == NODE_REDUCE) {
        Word total = function_identity(node->function, node->dtype);
        for (int i = 0; i < x->shape.dim[1]; i++)
            total = function_evaluate(node->function, total, element(x, in[0], row, i, inner));
        return total;
    }
    int outer = row / node->shape.dim[1], middle = row % node->shape.dim[1], piece = 0;
    if (node->kind == NODE_GATHER)
        return in[1][row].bits < (uint32_t)x->shape.dim[1]
                   ? element(x, in[0], outer, in[1][row].i, inner)
                   : (Word){0};
    while (middle >= node->in[piece]->shape.dim[1])
        middle -= node->in[piece++]->shape.dim[1];
    return element(node->in[piece], in[piece], outer, middle, inner);
}

static const Word *compute(Graph *g, const Node *node, const Word *const *in)
{
    Word *data = NEW(g->scope, Word, node->size);
    for (int i = 0; i < node->size; i++) {
        switch (node->kind) {
        case NODE_SPLAT:
            data[i] = node->value;
            break;
        case NODE_IOTA:
            data[i].i = i;
            break;
        case NODE_MAP:
            data[i] = function_evaluate(node->function, in[0][i], in[node->inputs - 1][i]);
            break;
        case NODE_SELECT:
            data[i] = in[in[0][i].i ? 1 : 2][i];
            break;
        case NODE_VIEW:
            data[i] = viewed(node, in[0], i);
            break;
        case NODE_REDUCE:
        case NODE_GATHER:
        case NODE_CONCAT:
            data[i] = along_middle(node, in, i);
            break;
        case NODE_RESHAPE:
        case NODE_MARK:
        case NODE_DETACH:
            return in[0];
        case NODE_CONSTANT:
            return node->data;
        default:
            return UNKNOWN;
        }
    }
    return data;
}

static const Word *evaluate_within(Graph *g, const Node *node, int depth)
{
    const Word *data = table_get(&g->evaluated, &node->id, sizeof node->id);
    if (data || node->size > LARGEST_EVALUATED || depth > DEEPEST)
        return data ? data : UNKNOWN;
    const Word **in = NEW(g->scope, const Word *, node->inputs);
    bool known = true;
    for (int i = 0; i < node->inputs && known; i++)
        known = (in[i] = evaluate_within(g, node->in[i], depth + 1)) != UNKNOWN;
    data = known ? compute(g, node, in) : UNKNOWN;
    table_entry(&g->evaluated, &node->id, sizeof node->id)->value = (void *)data;
    return data;
}

const Word *evaluate(Graph *g, const Node *x)
{
    const Word *data = evaluate_within(g, x, 0);
    return data == UNKNOWN ? NULL : data;
}
