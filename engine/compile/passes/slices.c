/* Rebuilds a graph for a slice of its batch, if its examples never mix. Take a batch of 1,201:
 *
 *     x [1201, 64]  ->  h = x w1 [1201, 4096]  ->  y = relu(h) w2 [1201, 10]
 *
 * h has 19 MiB, far more than the caches hold. So the graph is built again for 241 examples, and
 * the program loops five times, copying a slice of x in and a slice of y out:
 *
 *     x [241, 64]  ->  h [241, 4096]  ->  y [241, 10]      from examples 0, 241, 482, 723 and 960
 *
 * The last slice moves back to end with the batch, so four examples are computed twice.
 *
 * A node can be sliced if its elements are as many equal, consecutive parts as there are examples,
 * and each part depends on its own example alone, or all are alike. Other nodes, such as w1, are
 * shared: every slice computes them whole. If a result is neither, the graph stays as it is. */
#include "engine/compile/passes/slices.h"

#include "engine/base/system.h"

#include <string.h>

enum {
    CACHED_ELEMENTS = 1 << 20, /* in a slice's largest tensor */
    CORES_PER_CACHE = 4,       /* more than these need larger slices to keep them all busy */
    REPEATED_SHARE = 16,       /* at most one example in so many is computed twice */
    LEAST_DEPTH = 4, /* elements between kernels for each one that the loop copies in or out */
};

typedef struct {
    Graph *g;
    NodeList order;
    int batch, size; /* examples in all, and in a slice */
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
    if (!node->inputs && node->kind != NODE_SPLAT && !s->batched[node->id])
        return NULL;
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
 * `wanted`, while computing no more than `repeats` examples twice. */
static int fitting_size(int batch, double wanted, double most, int repeats)
{
    int size = batch;
    for (int next = 2, slices = 1; next <= most && slices < wanted; next++) {
        int smaller = CEIL_DIV(batch, next);
        if (ROUND_UP(batch, smaller) - batch <= repeats) {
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
                                     : fitting_size(batch, wanted, most, batch / REPEATED_SHARE);
}

Slices slices_cut(Graph *g, Node **results, int count)
{
    Slices slices = {1, .inputs.scope = g->scope};
    int old = g->nodes.count, batch = count ? results[0]->shape.dim[0] : 0;
    NodeList order = graph_reachable(g, results, count);
    if (batch < 2 || measure(order, 0).largest <= CACHED_ELEMENTS)
        return slices;
    Slicer s = {g, order, batch, .batched = NEW(g->scope, bool, old),
                .slice = NEW(g->scope, Node *, old)};
    Node **sliced = slice_graph(&s, 1, results, count);
    int size = sliced ? choose_size(g, batch, sliced, count, old) : batch;
    if (size == batch || !(sliced = slice_graph(&s, size, results, count)))
        return slices;
    slices.count = CEIL_DIV(batch, size);
    slices.batch = batch;
    slices.size = size;
    memcpy(results, sliced, (size_t)count * sizeof(Node *));
    for (int n = 0; n < order.count; n++) {
        Node *node = order.at[n];
        if (node->kind == NODE_INPUT && s.batched[node->id])
            table_entry(&slices.inputs, &node->input_index, sizeof node->input_index)->value = node;
    }
    return slices;
}

/* Makes room for all the slices of a span at the end of the program's memory. */
static Span stack_for(Span span, const Slices *slices, Program *program, const Target *target)
{
    Span stack = {program->bytes, span.bytes / (size_t)slices->size * (size_t)slices->batch};
    program->bytes += ROUND_UP(stack.bytes, (size_t)target->alignment);
    return stack;
}

void slices_loop(const Slices *slices, Program *program, const Target *target, Scope *home)
{
    Loop *loop = &program->loop;
    loop->steps = slices->count;
    for (int i = 0; i < program->uploads.count; i++) {
        Upload *upload = &program->uploads.at[i];
        if (upload->data || !table_get(&slices->inputs, &upload->input, sizeof upload->input))
            continue;
        Span slice = upload->span;
        upload->span = stack_for(slice, slices, program, target);
        PUSH(home, loop->feeds,
             (Copy){{upload->span.offset, slice.bytes},
                    slice.offset,
                    slice.bytes,
                    upload->span.bytes - slice.bytes});
    }
    for (int i = 0; i < program->results.count; i++) {
        Span slice = program->results.at[i];
        program->results.at[i] = stack_for(slice, slices, program, target);
        PUSH(home, loop->traces,
             (Copy){slice, program->results.at[i].offset, slice.bytes,
                    program->results.at[i].bytes - slice.bytes});
    }
}
