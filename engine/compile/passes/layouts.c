/* A convolution in a model with its channels first is transposed on both sides, and no epilogue
 * fuses through a VIEW. With T the transposition and T' its inverse,
 *
 *     conv(T'(relu(T(y) + b)))    becomes    conv(T'(T(relu(y + T'(b)))))
 *
 * in which T' T is no view at all, and T' only changes how b is broadcast. A whole network is then
 * transposed once at each end, and so is its gradient.
 *
 * A contraction that is then only transposed, as attention's heads are, writes its result in that
 * order. */
#include "engine/compile/passes/layouts.h"

#include "engine/graph/build.h"

#include <string.h>

/* If the map only reorders axes, sets the order that undoes it, as transpose() takes that. */
static bool find_inverse(const IndexMap *map, int *inverse)
{
    int rank = map->loop.rank;
    if (map->source.rank != rank || shape_size(&map->loop) != shape_size(&map->source))
        return false;
    Axes taken = 0;
    for (int j = 0; j < rank; j++) {
        inverse[j] = -1;
        for (int i = 0; i < rank && inverse[j] < 0; i++) {
            bool pairs =
                map->loop.dim[i] == map->source.dim[j] && map->step[j][i] == (map->loop.dim[i] > 1);
            inverse[j] = pairs && !(taken & AXIS(i)) ? i : -1;
        }
        if (inverse[j] < 0 || map->offset[j])
            return false;
        taken |= AXIS(inverse[j]);
    }
    return map_in_range(map);
}

/* Each input that is transposed in the same way gains, and each that is neither a view nor a splat
 * loses. */
static bool gains_by(const IndexMap *map, Node *const *in, int count)
{
    int gain = 0;
    for (int i = 0; i < count; i++)
        gain += in[i]->kind == NODE_VIEW ? in[i]->map[0] == map : -(in[i]->kind != NODE_SPLAT);
    return gain >= 0;
}

/* Sums back with the terms' innermost axis still innermost, as for the gradient of a pool whose
 * image had its channels first, and transposes after that. */
static Node *unview_along_terms(Graph *g, Node *terms, const IndexMap *map)
{
    enum { LONG_AXIS = 8 };
    int inner = map->loop.rank - 1, last = map->source.rank - 1, axis = 0;
    while (inner >= 0 && axis < last && !map->step[axis][inner])
        axis++;
    if (inner < 0 || axis >= last || map->loop.dim[inner] < LONG_AXIS)
        return unview(g, terms, map);
    IndexMap moved = *map;
    for (int j = axis; j <= last; j++) {
        int from = j < last ? j + 1 : axis;
        moved.source.dim[j] = map->source.dim[from];
        moved.offset[j] = map->offset[from];
        memcpy(moved.step[j], map->step[from], sizeof moved.step[j]);
    }
    return move_axis(g, unview(g, terms, &moved), last, axis);
}

static Node *rewritten(void *graph, const Node *node, Node **in)
{
    Graph *g = graph;
    int inverse[MAX_AXES];
    if (node->kind == NODE_MARK || node->kind == NODE_DETACH || node->kind == NODE_STAND_IN)
        return node->size ? in[0] : like(g, node, 0);
    if (node->kind == NODE_UNVIEW)
        return find_inverse(node->map[0], inverse) ? transpose(g, in[0], inverse)
                                                   : unview_along_terms(g, in[0], node->map[0]);
    for (int i = 0; (node->kind == NODE_MAP || node->kind == NODE_SELECT) && i < node->inputs;
         i++) {
        const IndexMap *map = in[i]->kind == NODE_VIEW ? in[i]->map[0] : NULL;
        if (!map || !find_inverse(map, inverse) || !gains_by(map, in, node->inputs))
            continue;
        for (int k = 0; k < node->inputs; k++)
            in[k] = transpose(g, in[k], inverse);
        return view(g, graph_rebuild(g, node, in), map);
    }
    return graph_rebuild(g, node, in);
}

typedef struct {
    Graph *g;
    int *users; /* by node id */
} Usage;

/* The innermost axis must stay, since a product stores along that. */
static Node *absorbed(void *usage, const Node *node, Node **in)
{
    const Usage *u = usage;
    int inverse[MAX_AXES] = {0}, last = node->shape.rank - 1;
    if (node->kind != NODE_VIEW || in[0]->kind != NODE_CONTRACT || u->users[node->in[0]->id] > 1 ||
        !find_inverse(node->map[0], inverse) || inverse[last] != last)
        return graph_rebuild(u->g, node, in);
    const Node *y = in[0];
    IndexMap moved = map_constant(y->shape, node->shape);
    for (int j = 0; j <= last; j++)
        moved.step[inverse[j]][j] = 1;
    moved = map_compose(y->map[2], &moved);
    return map_in_range(y->map[2])
               ? contract(u->g, y->in[0], y->map[0], y->in[1], y->map[1], &moved)
               : graph_rebuild(u->g, node, in);
}

void sink_transposes(Graph *g, Node **results, int count)
{
    graph_rewrite(g, results, count, rewritten, g);
    graph_rewrite(g, results, count, absorbed, &(Usage){g, graph_count_users(g, results, count)});
}
