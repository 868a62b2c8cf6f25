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
 * Nodes that do not depend on the batch, such as w1, are shared by the slices. If anything else is
 * needed whole, the graph stays as it is. */
#include "engine/compile/passes/slices.h"

#include "engine/base/system.h"
#include "engine/graph/examples.h"
#include "engine/graph/loop.h"

enum {
    CACHED_ELEMENTS = 1 << 20, /* in a slice's largest tensor */
    CORES_PER_CACHE = 4,       /* more than these need larger slices to keep them all busy */
    PADDED_SHARE = 16,         /* at most one example in so many is padding */
    LEAST_DEPTH = 4, /* elements between kernels for each one that the loop copies in or out */
};

/* Whether nothing is needed whole that is computed from the batch. Every input whose first axis is
 * as long as the batch is taken to hold a part of it. */
static bool are_apart(const Examples *examples, NodeList order)
{
    Table batched = {examples->g->scope};
    for (int n = 0; n < order.count; n++)
        if (order.at[n]->kind == NODE_INPUT && order.at[n]->shape.dim[0] == examples->batch)
            node_put(&batched, order.at[n], order.at[n]);
    find_dependents(examples->g, order, &batched, false);
    for (int i = 0; i < examples->all.count; i++) {
        const Share *share = examples->all.at[i];
        if (!share->run && share->node->inputs && share->node->kind != NODE_LOOP &&
            node_get(&batched, share->node))
            return false;
    }
    return true;
}

/* In elements. */
typedef struct {
    double largest, between; /* of what contractions make, for one example */
    double copied;           /* by the loop, for one example */
    double weights;          /* with the work that makes them */
} Sizes;

static Sizes measure(const Examples *examples)
{
    Graph *g = examples->g;
    Sizes sizes = {0};
    NodeList shared = {0};
    for (int i = 0; i < examples->roots.count; i++)
        sizes.copied += examples->roots.at[i]->run;
    for (int i = 0; i < examples->all.count; i++) {
        const Share *share = examples->all.at[i];
        double size = (double)share->node->size / examples->batch;
        if (share->run && share->node->kind == NODE_CONTRACT) {
            sizes.between += size;
            sizes.largest = MAX(sizes.largest, size);
        }
        sizes.copied += share->run && !share->rebuilt ? size : 0;
        for (int k = 0; share->run && share->rebuilt && k < share->node->inputs; k++)
            if (!share->in[k]->run && !share->in[k]->rebuilt)
                PUSH(g->scope, shared, share->in[k]->node);
    }
    shared = graph_reachable(g, shared.at, shared.count);
    for (int n = 0; n < shared.count; n++)
        sizes.weights += node_work(shared.at[n]);
    return sizes;
}

/* The size that gives the fewest slices from `wanted` to `most`, or failing that the most below
 * `wanted`, while adding no more than `padding` examples. */
static int fitting_size(int batch, double wanted, double most, int padding)
{
    int size = batch;
    for (int next = 2, slices = 1; next <= most && slices < wanted; next++) {
        int smaller = MAX(CEIL_DIV(batch, next), 1);
        if (ROUND_UP(batch, smaller) - batch <= padding) {
            size = smaller;
            slices = CEIL_DIV(batch, size);
        }
    }
    return size;
}

/* Slices should fit the cache, unless reading the weights so often would cost more. */
static int choose_size(int batch, Sizes sizes)
{
    if (sizes.between < LEAST_DEPTH * sizes.copied)
        return batch;
    double wanted =
        batch * sizes.largest / CACHED_ELEMENTS / (int)CEIL_DIV(system_cores(), CORES_PER_CACHE);
    double most = MIN(MIN(batch, 4 * wanted), batch * sizes.between / (sizes.weights + 1));
    int divisor = fitting_size(batch, wanted, most, 0);
    return divisor * wanted <= batch ? divisor
                                     : fitting_size(batch, wanted, most, batch / PADDED_SHARE);
}

/* Whether its first axis that is longer than 1 can hold the batch. */
static bool leads_with(const Node *node, int batch)
{
    int axis = 0;
    while (axis + 1 < node->shape.rank && node->shape.dim[axis] == 1)
        axis++;
    return node->size > 1 && node->shape.dim[axis] % batch == 0;
}

void slices_cut(Graph *g, Node **results, int count)
{
    int batch = count ? results[0]->shape.dim[0] : 0;
    for (int i = 0; i < count; i++)
        if (batch < 2 || !leads_with(results[i], batch))
            return;
    NodeList order = graph_reachable(g, results, count);
    bool is_large = false;
    for (int n = 0; n < order.count; n++)
        is_large |= order.at[n]->kind == NODE_CONTRACT && order.at[n]->size > CACHED_ELEMENTS;
    Examples *examples =
        is_large ? examples_find(g, (NodeList){results, count}, batch, false) : NULL;
    int size =
        examples && are_apart(examples, order) ? choose_size(batch, measure(examples)) : batch;
    if (size == batch)
        return;
    Loop loop = loop_begin(g, CEIL_DIV(batch, size));
    Node **sliced = examples_build(
        examples, add(g, positions(g, SHAPE(size)), scale(g, loop_step(&loop), size)));
    loop_end(&loop, (NodeList){0}, (NodeList){sliced, count});
    for (int i = 0; i < count; i++) {
        Node *all = reshape(g, sliced[i], SHAPE(sliced[i]->size));
        results[i] = reshape(g, slice_axis(g, all, 0, 0, results[i]->size), results[i]->shape);
    }
}
