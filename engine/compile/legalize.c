#include "engine/compile/legalize.h"

#include "engine/compile/ordered.h"
#include "engine/compile/product.h"
#include "engine/compile/solve.h"

enum {
    LONGEST_REDUCTION = 256,
    LONGEST_STENCIL = 49,
    SHORTEST_PART = 16,
    ACCURATE_DEPTH = 512, /* of a product, where cutting it this short costs little */
    LONGEST_DEPTH = 16384,
    PARTIAL_SUMS = 1 << 20, /* elements that cutting a product may spend when it need not */
};

/* Padding would keep a native loop from vectorising. So runs divide the length if any can, and
 * otherwise the last terms are folded apart. A row is summed in many lanes, so it may be longer. */
static Node *reduce_natively(Graph *g, Function function, Node *x)
{
    int outer = x->shape.dim[0], length = x->shape.dim[1], inner = x->shape.dim[2];
    int longest = inner == 1 ? 16 * LONGEST_REDUCTION : LONGEST_REDUCTION, run = longest;
    if (length <= 2 * longest)
        return reduce_middle(g, function, x);
    while (run > longest / 4 && length % run)
        run--;
    run = length % run ? longest : run;
    int runs = length / run;
    Node *whole = reshape(g, slice_axis(g, x, 1, 0, runs * run), SHAPE(outer * runs, run, inner));
    Node *total = reduce_natively(
        g, function, reshape(g, reduce_middle(g, function, whole), SHAPE(outer, runs, inner)));
    if (length % run == 0)
        return total;
    return map_node(g, function, total,
                    reduce_middle(g, function, slice_axis(g, x, 1, runs * run, length % run)));
}

/* Each round folds runs of terms. With few inner elements, a run takes every `width`th term, so
 * that neighbouring invocations still read neighbouring memory. */
static Node *reduce_in_rounds(Graph *g, Function function, Node *x, const Target *target)
{
    if (target->native)
        return reduce_natively(g, function, x);
    int outer = x->shape.dim[0], inner = x->shape.dim[2];
    Word identity = function_identity(function_for(function, x->dtype), x->dtype);
    for (;;) {
        int length = x->shape.dim[1];
        int64_t per_lane = x->size / (4 * (int64_t)target->lanes);
        int longest = (int)MIN(MAX(per_lane, 4 * SHORTEST_PART), LONGEST_REDUCTION);
        if (length <= longest || fusion_folds_rows(x, target))
            return reduce_middle(g, function, x);

        int width = 1;
        while (width * inner < 4 * MIN(target->group_size, 32) &&
               2 * width * SHORTEST_PART <= length)
            width *= 2;
        int runs = CEIL_DIV(length, width * longest), run = CEIL_DIV(length, width * runs);
        IndexMap padding = map_aligned(SHAPE(outer, runs * run * width, inner), x->shape);
        x = reshape(g, view_filled(g, x, &padding, identity),
                    SHAPE(outer * runs, run, width * inner));
        x = reshape(g, reduce_middle(g, function, x), SHAPE(outer, runs * width, inner));
    }
}

static Node *place(Graph *g, Node *sums, const Solution *solution)
{
    return view(g, reshape(g, sums, solution->placement.source), &solution->placement);
}

/* Sums the terms of a solution and puts the sums in their places. `bulk` is the map by which most
 * of the terms' memory is read. If that runs along the last kept axis, the axis stays innermost. */
static Node *sum_and_place(Graph *g, Node *terms, const Solution *solution, const IndexMap *bulk,
                           const Target *target)
{
    int rank = terms->shape.rank, kept = solution->kept, last = bulk->source.rank - 1;
    while (last > 0 && bulk->source.dim[last] == 1)
        last--;
    int inner = kept > 0 && last >= 0 && bulk->step[last][kept - 1], outer = kept - inner;
    int order[MAX_AXES] = {0};
    for (int i = 0; i < rank; i++)
        order[i] = i < outer ? i : i + inner < rank ? i + inner : outer;
    terms = around(g, transpose(g, terms, order), outer, rank - inner);
    return place(g, reduce_in_rounds(g, FN_add, terms, target), solution);
}

static Node *gather_unview(Graph *g, Node *x, const IndexMap *map, const Target *target)
{
    Solution solution = solve(g, map);
    const IndexMap *terms = &solution.substitution;
    return sum_and_place(g, view(g, x, terms), &solution, terms, target);
}

static int depth_parts(const ProductShape *shape, int64_t results, const Target *target)
{
    int64_t depth = shape->depth.size;
    int64_t to_fill_device =
        MIN(16 * (int64_t)target->lanes / results, depth / (4 * SHORTEST_PART));
    int64_t wanted = MAX(depth / ACCURATE_DEPTH / (results > 4096 ? 8 : 1), to_fill_device);
    return (int)MAX(MIN(wanted, PARTIAL_SUMS / results), CEIL_DIV(depth, LONGEST_DEPTH));
}

static Node *solved_node(Graph *g, NodeKind kind, Node *const *in, const IndexMap *map, int kept,
                         int parts)
{
    Node node = {.kind = kind, .dtype = in[0]->dtype, .shape = SHAPE(parts), .serial = kept};
    shape_push(g, &node.shape, shape_span(&map[0].loop, 0, kept));
    node.map[0] = graph_map(g, map[0]);
    node.map[1] = graph_map(g, map[1]);
    return graph_node(g, node, in, 2);
}

/* `fixed` tells which operands depend on weights alone. */
static Node *gather_contract(Graph *g, const Node *node, Node *const *in, const bool *fixed,
                             const Target *target)
{
    Solution solution = solve(g, node->map[2]);
    const Shape *loop = &solution.substitution.loop;
    int kept = solution.kept;
    IndexMap map[] = {map_compose(&solution.substitution, node->map[0]),
                      map_compose(&solution.substitution, node->map[1])};
    ProductShape shape = product_shape(&map[0], &map[1], kept);
    require(g, shape.depth.size <= MAX_ELEMENTS, ERR_LIMIT_EXCEEDED,
            "a sum would have more terms than the limit of %d", MAX_ELEMENTS);

    /* Tiles pay by using each operand several times, and by storing whole rows. */
    int width = kept > 0 && (shape.batch.axes & AXIS(kept - 1)) ? loop->dim[kept - 1] : 0;
    if (width >= 4 && (target->native || width % 4 == 0) && shape.depth.size <= LONGEST_STENCIL &&
        node->dtype == DT_FLOAT32)
        return place(g, solved_node(g, NODE_STENCIL, in, map, kept, 1), &solution);
    bool reuses = shape.rows.size > 1 && shape.columns.size > 1 && shape.depth.size > 1 &&
                  (width < 4 || shape.columns.size >= 8);
    /* The result's innermost axis should be a column, which is stored in vectors. */
    int a = kept > 0 && (shape.rows.axes & AXIS(kept - 1)), b = 1 - a;
    /* A vector gains from tiles too, if its matrix is packed only once and then read in order. */
    bool streams = target->native && fixed[b] && width == 0 && shape.depth.size > 1 &&
                   (a ? shape.rows : shape.columns).size >= target->vector_lanes;
    if (!reuses && !streams && shape_size(loop) <= MAX_ELEMENTS / 2) {
        Node *terms = mul(g, view(g, in[0], &map[0]), view(g, in[1], &map[1]));
        return sum_and_place(g, terms, &solution, &map[in[1]->size > in[0]->size], target);
    }
    product_order_depth(&map[a], &map[b], kept);
    int parts = depth_parts(&shape, shape_span(loop, 0, kept), target);
    Node *operands[] = {in[a], in[b]};
    if (target->native) {
        shape = product_shape(&map[a], &map[b], kept);
        operands[0] = product_pad(g, in[a], &map[a]);
        operands[1] = product_pack(g, in[b], &map[b], &shape,
                                   native_tile(&shape, target).vectors * target->vector_lanes);
    }
    Node *sums = solved_node(g, NODE_PRODUCT, operands, (IndexMap[]){map[a], map[b]}, kept, parts);
    return place(g, reduce_in_rounds(g, FN_add, around(g, sums, 0, 1), target), &solution);
}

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

/* The most changeable thing that a node is made from. */
typedef enum { FROM_LITERALS, FROM_WEIGHTS, FROM_INPUTS } Basis;

static Basis basis_of(const Node *node, const Basis *bases)
{
    Basis basis = node->kind == NODE_INPUT     ? FROM_INPUTS
                  : node->data && node->serial ? FROM_WEIGHTS
                                               : FROM_LITERALS;
    for (int i = 0; i < node->inputs; i++)
        basis = MAX(basis, bases[node->in[i]->id]);
    return basis;
}

static Node *legalize_node(Graph *g, const Node *node, Node *const *in, const Basis *bases,
                           const Target *target)
{
    switch (node->kind) {
    case NODE_MARK:
    case NODE_DETACH:
    case NODE_STAND_IN:
        return in[0];
    case NODE_REDUCE:
        return reduce_in_rounds(g, node->function, in[0], target);
    case NODE_SCAN:
        return scan_in_chunks(g, in[0], in[1]);
    case NODE_ARGSORT:
        return sort_by_merging(g, in[0], node->shape.dim[1]);
    case NODE_SCATTER:
        return gather_scatter(g, in[0], in[1], node->shape.dim[1], target);
    case NODE_UNVIEW:
        return gather_unview(g, in[0], node->map[0], target);
    case NODE_CONTRACT:
        return gather_contract(g, node, in,
                               (bool[]){bases[node->in[0]->id] == FROM_WEIGHTS,
                                        bases[node->in[1]->id] == FROM_WEIGHTS},
                               target);
    default:
        return graph_rebuild(g, node, in);
    }
}

Node **legalize(Graph *g, Node *const *results, int count, const Target *target)
{
    NodeList order = graph_reachable(g, results, count), in = {NEW(g->scope, Node *, 1), 0, 1};
    Node **legal = NEW(g->scope, Node *, g->nodes.count);
    Basis *bases = NEW(g->scope, Basis, g->nodes.count);
    for (int n = 0; n < order.count; n++) {
        const Node *node = order.at[n];
        g->origin = node->origin;
        in.count = 0;
        for (int i = 0; i < node->inputs; i++)
            PUSH(g->scope, in, legal[node->in[i]->id]);
        bases[node->id] = basis_of(node, bases);
        legal[node->id] =
            node->size ? legalize_node(g, node, in.at, bases, target) : like(g, node, 0);
    }
    Node **counterparts = NEW(g->scope, Node *, count);
    for (int i = 0; i < count; i++)
        counterparts[i] = legal[results[i]->id];
    return counterparts;
}
