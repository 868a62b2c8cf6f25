/* Rebuilds a graph for a slice of its batch, if its examples never mix. Take a batch of 1,201:
 *
 *     x [1201, 64]  ->  h = x w1 [1201, 4096]  ->  y = relu(h) w2 [1201, 10]
 *
 * h has 19 MiB, far more than the caches hold. So the graph is built again for 241 examples, and
 * becomes the body of a loop of five steps, which gathers a slice of x and traces a slice of y:
 *
 *     x [241, 64]  ->  h [241, 4096]  ->  y [241, 10]      from examples 0, 241, 482, 723 and 964
 *
 * The last slice ends in four examples of zeros, whose results are dropped.
 *
 * A node can be sliced if its elements are as many equal, consecutive parts as there are examples,
 * and each part depends on its own example alone, or all are alike. Other nodes, such as w1, are
 * shared: every slice computes them whole. If a result is neither, the graph stays as it is. */
#include "engine/compile/passes/slices.h"

#include "engine/base/system.h"
#include "engine/graph/loop.h"
#include "engine/graph/sequence.h"

enum {
    CACHED_ELEMENTS = 1 << 20, /* in a slice's largest tensor */
    CORES_PER_CACHE = 4,       /* more than these need larger slices to keep them all busy */
    PADDED_SHARE = 16,         /* at most one example in so many is padding */
    LEAST_DEPTH = 4, /* elements between kernels for each one that the loop copies in or out */
};

typedef struct {
    Graph *g;
    NodeList order;
    int batch, size; /* examples in all, and in a slice */
    Node *examples;  /* the numbers of a slice's, or NULL while slices are only measured */
    bool *batched;   /* by id: it depends on the batch, so it cannot be shared */
    Node **slice;    /* by id, or NULL */
} Slicer;

/* The axis that is cut. */
static int leading_axis(const Shape *shape)
{
    int axis = 0;
    while (axis + 1 < shape->rank && shape->dim[axis] == 1)
        axis++;
    return axis;
}

static bool cut_axis(const Slicer *s, Shape *shape, int axis)
{
    bool divides = shape->rank && shape->dim[axis] % s->batch == 0;
    shape->dim[axis] = shape->dim[axis] / s->batch * s->size;
    return divides;
}

/* Cuts a loop axis, and the source too if that axis alone walks through the source's leading one.
 * Fails if it moves the source in any other way. */
static bool cut_map(const Slicer *s, IndexMap *map, int axis)
{
    int lead = leading_axis(&map->source);
    bool walks = map_uses(map, axis),
         plain = map->offset[lead] == 0 && map->loop.dim[axis] == map->source.dim[lead];
    for (int i = 0; i < map->loop.rank; i++)
        plain &= map->step[lead][i] == (i == axis);
    for (int j = 0; j < map->source.rank; j++)
        plain &= map->step[j][axis] == (j == lead);
    return cut_axis(s, &map->loop, axis) && (!walks || (plain && cut_axis(s, &map->source, lead)));
}

/* The loop axis that moves the source's leading one. */
static int leading_loop_axis(const IndexMap *map)
{
    int axis = 0;
    while (axis + 1 < map->loop.rank && !map->step[leading_axis(&map->source)][axis])
        axis++;
    return axis;
}

/* A node that reads through index maps. In UNVIEW and CONTRACT the last is that of the result. */
static Node *slice_mapped(const Slicer *s, const Node *node)
{
    int maps = node->kind == NODE_CONTRACT ? 3 : 1;
    int axis = node->kind == NODE_CONTRACT ? leading_loop_axis(node->map[2])
                                           : leading_axis(&node->map[0]->loop);
    if (node->kind != NODE_VIEW && !map_uses(node->map[maps - 1], axis))
        return NULL;
    IndexMap map[3];
    Node *in[2] = {0};
    for (int i = 0; i < maps; i++) {
        map[i] = *node->map[i];
        if (!cut_map(s, &map[i], axis))
            return NULL;
    }
    for (int i = 0; i < node->inputs; i++) {
        int id = node->in[i]->id;
        in[i] = map_uses(node->map[i], axis) ? s->slice[id] : s->batched[id] ? NULL : node->in[i];
        if (!in[i])
            return NULL;
    }
    return node->kind == NODE_CONTRACT ? contract(s->g, in[0], &map[0], in[1], &map[1], &map[2])
           : node->kind == NODE_VIEW   ? view_filled(s->g, in[0], map, node->value)
                                       : unview(s->g, in[0], map);
}

/* Returns NULL if the node mixes examples. */
static Node *slice_node(const Slicer *s, const Node *node)
{
    if (node->map[0])
        return slice_mapped(s, node);
    if (node->loop_id || (!node->inputs && node->kind != NODE_SPLAT && !s->batched[node->id]))
        return NULL;
    if (node->kind == NODE_INPUT && s->examples)
        return take(s->g, (Node *)node, s->examples, 0);
    bool elementwise = node->kind == NODE_SPLAT || node->kind == NODE_MAP ||
                       node->kind == NODE_SELECT || node->kind == NODE_RESHAPE ||
                       node->kind == NODE_MARK || node->kind == NODE_DETACH ||
                       node->kind == NODE_STAND_IN;
    Node smaller = *node, **in = NEW(s->g->scope, Node *, node->inputs);
    /* The other primitives keep apart whatever differs along their first axis. */
    if (!cut_axis(s, &smaller.shape, elementwise ? leading_axis(&node->shape) : 0))
        return NULL;
    for (int i = 0; i < node->inputs; i++)
        if (!(in[i] = s->slice[node->in[i]->id]))
            return NULL;
    return graph_rebuild(s->g, &smaller, in);
}

/* Returns the results' slices, or NULL if some result mixes examples. Every input whose first axis
 * is as long as the batch is taken to hold a part of it. */
static Node **slice_graph(Slicer *s, int size, Node *const *results, int count)
{
    s->size = size;
    for (int n = 0; n < s->order.count; n++) {
        const Node *node = s->order.at[n];
        s->g->origin = node->origin;
        s->batched[node->id] = node->kind == NODE_INPUT && node->shape.dim[0] == s->batch;
        for (int i = 0; i < node->inputs; i++)
            s->batched[node->id] |= s->batched[node->in[i]->id];
        s->slice[node->id] = node->size ? slice_node(s, node) : NULL;
    }
    Node **sliced = NEW(s->g->scope, Node *, count);
    for (int i = 0; i < count; i++)
        if (!(sliced[i] = s->slice[results[i]->id]))
            return NULL;
    return sliced;
}

/* In elements. */
typedef struct {
    double largest, between; /* of what contractions make */
    double inputs, weights;
} Sizes;

/* `old` nodes count as weights, with the work that makes them. */
static Sizes measure(NodeList order, int old)
{
    Sizes sizes = {0};
    for (int n = 0; n < order.count; n++) {
        const Node *node = order.at[n];
        if (node->kind == NODE_VIEW || node->kind == NODE_RESHAPE || node->kind == NODE_SPLAT)
            continue;
        if (node->id < old) {
            sizes.weights += node->map[0] ? (double)shape_size(&node->map[0]->loop) : node->size;
        } else if (node->kind == NODE_INPUT) {
            sizes.inputs += node->size;
        } else if (node->kind == NODE_CONTRACT) {
            sizes.between += node->size;
            sizes.largest = MAX(sizes.largest, node->size);
        }
    }
    return sizes;
}

/* The size that gives the fewest slices from `wanted` to `most`, or failing that the most below
 * `wanted`, while adding no more than `padding` examples. */
static int fitting_size(int batch, double wanted, double most, int padding)
{
    int size = batch;
    for (int next = 2, slices = 1; next <= most && slices < wanted; next++) {
        int smaller = CEIL_DIV(batch, next);
        if (ROUND_UP(batch, smaller) - batch <= padding) {
            size = smaller;
            slices = CEIL_DIV(batch, size);
        }
    }
    return size;
}

/* Slices should fit the cache, unless reading the weights so often would cost more. */
static int choose_size(Graph *g, int batch, Node *const *example, int count, int old)
{
    Sizes sizes = measure(graph_reachable(g, example, count), old);
    double copied = sizes.inputs;
    for (int i = 0; i < count; i++)
        copied += example[i]->size;
    if (sizes.between < LEAST_DEPTH * copied)
        return batch;
    double wanted =
        batch * sizes.largest / CACHED_ELEMENTS / (int)CEIL_DIV(system_cores(), CORES_PER_CACHE);
    double most = MIN(MIN(batch, 4 * wanted), batch * sizes.between / (sizes.weights + 1));
    int divisor = fitting_size(batch, wanted, most, 0);
    return divisor * wanted <= batch ? divisor
                                     : fitting_size(batch, wanted, most, batch / PADDED_SHARE);
}

void slices_cut(Graph *g, Node **results, int count)
{
    int old = g->nodes.count, batch = count ? results[0]->shape.dim[0] : 0;
    NodeList order = graph_reachable(g, results, count);
    if (batch < 2 || measure(order, 0).largest <= CACHED_ELEMENTS)
        return;
    Slicer s = {g, order, batch, .batched = NEW(g->scope, bool, old),
                .slice = NEW(g->scope, Node *, old)};
    Node **sliced = slice_graph(&s, 1, results, count);
    int size = sliced ? choose_size(g, batch, sliced, count, old) : batch;
    if (size == batch)
        return;
    Loop loop = loop_begin(g, CEIL_DIV(batch, size));
    s.examples = add(g, positions(g, SHAPE(size)), scale(g, loop_step(&loop), size));
    if (!(sliced = slice_graph(&s, size, results, count)))
        return;
    loop_end(&loop, (NodeList){0}, (NodeList){sliced, count});
    for (int i = 0; i < count; i++) {
        Node *all = reshape(g, sliced[i], SHAPE(sliced[i]->size));
        results[i] = reshape(g, slice_axis(g, all, 0, 0, results[i]->size), results[i]->shape);
    }
}
