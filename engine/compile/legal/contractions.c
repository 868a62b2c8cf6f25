/* Take the gradient of a convolution with 3 taps, a CONTRACT in which many terms add to one place:
 *
 *     dx[i + k, c] += dy[i, f] * w[k, c, f]                for all i, k, c and f
 *
 * solve() substitutes j = i + k, so that the result's axes come first and the rest are summed:
 *
 *     dx[j, c] = sum over k and f of dy[j - k, f] * w[k, c, f]        dy is 0 out of range
 *
 * That is a matrix product with the rows j, the columns c and the depth (k, f). By those sizes it
 * becomes a PRODUCT, a STENCIL, or a multiplication and a REDUCE (gather_contract()).
 *
 * UNVIEW is solved in the same way. */
#include "engine/compile/legal/contractions.h"

#include "engine/compile/legal/bytes.h"
#include "engine/compile/legal/phases.h"
#include "engine/compile/legal/reductions.h"
#include "engine/compile/legal/solve.h"
#include "engine/compile/passes/fuse_tiny.h"

enum {
    LONGEST_STENCIL = 49,
    ACCURATE_DEPTH = 512, /* of a product, where cutting it this short costs little */
    LONGEST_DEPTH = 16384,
    PARTIAL_SUMS = 1 << 20, /* elements that cutting a product may spend when it need not */
};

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

Node *gather_unview(Graph *g, Node *x, const IndexMap *map, const Target *target)
{
    Solution solution = solve(g, map);
    const IndexMap *terms = &solution.substitution;
    return sum_and_place(g, view(g, x, terms), &solution, terms, target);
}

static int depth_parts(const ProductShape *shape, int64_t results, const Target *target)
{
    int64_t depth = shape->depth.size;
    int64_t to_fill_device =
        MIN(16 * (int64_t)target->invocations / results, depth / (4 * SHORTEST_PART));
    int64_t wanted =
        MAX(depth / ACCURATE_DEPTH /
                (results > 4096 || (target->any_size && depth < 8 * ACCURATE_DEPTH) ? 8 : 1),
            to_fill_device);
    return (int)MAX(MIN(wanted, PARTIAL_SUMS / results), CEIL_DIV(depth, LONGEST_DEPTH));
}

static Node *solved_node(Graph *g, NodeKind kind, Node *const *in, const IndexMap *map, int kept,
                         int parts, int variant)
{
    Node node = {.kind = kind,
                 .dtype = in[0]->dtype,
                 .shape = SHAPE(parts),
                 .kept_axes = kept,
                 .value.i = variant};
    shape_push(g, &node.shape, shape_span(&map[0].loop, 0, kept));
    node.map[0] = graph_map(g, map[0]);
    node.map[1] = graph_map(g, map[1]);
    return graph_node(g, node, in, 2);
}

static void swap_operands(Contraction *c)
{
    *c = (Contraction){{c->in[1], c->in[0]},
                       {c->map[1], c->map[0]},
                       {c->steady[1], c->steady[0]},
                       c->kept,
                       product_shape(&c->map[1], &c->map[0], c->kept)};
}

/* The length of the result's innermost axis, if that is of this class, or else 0. */
static int innermost(const Contraction *c, AxisClass role)
{
    return c->kept > 0 && (role.axes & AXIS(c->kept - 1)) ? c->map[0].loop.dim[c->kept - 1] : 0;
}

/* A convolution with one filter: the second operand's windows overlap, and the first is a vector.
 */
static bool slides(const Contraction *c)
{
    return c->shape.batch.size == 1 && c->shape.rows.size == 1 && c->shape.depth.size > 1 &&
           shape_size(&c->map[0].loop) > 2 * (int64_t)c->in[1]->size;
}

static bool suits_stencil(const Contraction *c, const Target *target)
{
    bool one_channel = slides(c) && c->kept > 0 && map_stride(&c->map[1], c->kept - 1) == 1;
    int width = innermost(c, one_channel ? c->shape.columns : c->shape.batch);
    return width >= 4 && (target->vectorises_loops || width % 4 == 0) &&
           c->shape.depth.size <= LONGEST_STENCIL && dtype_is_float(c->in[0]->dtype);
}

/* Tiles pay by using each operand several times, and by storing whole rows. A vector gains from
 * them too, if its matrix is packed only once and is then read in order. */
static bool suits_tiles(const Contraction *c, const Target *target)
{
    const ProductShape *shape = &c->shape;
    bool reuses = shape->rows.size > 1 && shape->columns.size > 1 &&
                  (innermost(c, shape->batch) < 4 || shape->columns.size >= 8);
    bool streams = target->packs_products && c->steady[1] &&
                   innermost(c, shape->columns) >= target->vector_lanes;
    return (shape->depth.size > 1 && (reuses || streams || slides(c))) ||
           shape_size(&c->map[0].loop) > MAX_ELEMENTS / 2;
}

/* 0 unless the product is to be paired. The few rows of a recurrent step only wait for the weights.
 */
static int paired_width(const Contraction *c, const Target *target)
{
    bool pairs = target->pairs_products && c->steady[1] == WEIGHT && c->steady[0] != WEIGHT &&
                 c->in[1]->dtype == DT_FLOAT32 && !(c->in[0]->open && c->shape.rows.size < 4);
    return pairs ? product_paired_width(&c->shape) : 0;
}

/* If a is a view whose depth lies in runs, as one head of attention's queries does, the product
 * reads those where they are. */
static void see_through_view(Contraction *c)
{
    const Node *a = c->in[0];
    if (a->kind != NODE_VIEW || !map_in_range(a->map[0]) || !map_in_range(&c->map[0]) ||
        map_repeats(a->map[0]) || c->map[0].loop.rank == c->kept)
        return;
    IndexMap map = map_compose(&c->map[0], a->map[0]);
    if (map_stride(&map, map.loop.rank - 1) != 1)
        return;
    c->in[0] = a->in[0];
    c->map[0] = map;
}

static Node *sums_in_tiles(Graph *g, Contraction *c, bool of_bytes, const Target *target)
{
    int paired = paired_width(c, target);
    int parts =
        paired ? 1 : depth_parts(&c->shape, shape_span(&c->map[0].loop, 0, c->kept), target);
    if (target->packs_products) {
        int width =
            paired ? paired : product_width(&c->shape, target, c->in[1]->dtype, c->steady[1]);
        see_through_view(c);
        c->in[0] = product_pad(g, c->in[0], &c->map[0]);
        c->in[1] = product_pack(g, c->in[1], &c->map[1], &c->shape, width);
        c->in[1] = paired ? product_balance(g, c->in[1]) : c->in[1];
    }
    Node *sums = solved_node(g, NODE_PRODUCT, c->in, c->map, c->kept, parts, of_bytes ? 1 : paired);
    return reduce_in_rounds(g, FN_add, around(g, sums, 0, 1), target);
}

static Node *multiply_in_tiles(Graph *g, Contraction *c, const Target *target)
{
    if (target->packs_products && slides(c))
        swap_operands(c); /* or every window would be copied */
    product_order_depth(&c->map[0], &c->map[1], c->kept);
    Corrections fix;
    if (!target->packs_products || !bytes_pack(g, c, &fix))
        return sums_in_tiles(g, c, false, target);
    Node *y = reshape(g, sums_in_tiles(g, c, true, target),
                      shape_without(c->map[0].loop, c->shape.depth.axes));
    for (int i = 0; i < 2; i++) {
        if (!fix.factor[i])
            continue;
        Node *terms = fix.excess[i];
        Node *sums =
            reduce_in_rounds(g, FN_add, around(g, terms, c->kept, terms->shape.rank), target);
        sums = reshape(g, sums, shape_without(terms->shape, c->shape.depth.axes));
        y = sub(g, y, mul(g, broadcast(g, sums, y->shape), fix.factor[i]));
    }
    return fix.scale ? mul(g, cast(g, y, DT_FLOAT32), fix.scale) : y;
}

static Node *multiply_by_phases(Graph *g, Contraction *c, const Target *target)
{
    int axis = target->discrete ? -1 : phases_find(c);
    Shape shape = shape_without(c->map[0].loop, c->shape.depth.axes);
    if (axis < 0)
        return reshape(g, multiply_in_tiles(g, c, target), shape);
    Node *y = NULL, *phases = iota(g, shape, axis);
    for (int phase = 0; phase < shape.dim[axis]; phase++) {
        Contraction one = phases_take(c, axis, phase);
        Node *sums = multiply_by_phases(g, &one, target);
        y = y ? where(g, equal(g, phases, like(g, phases, phase)), sums, y) : sums;
    }
    return y;
}

Node *gather_contract(Graph *g, const Node *node, Node *const *in, const Steadiness *steady,
                      const Target *target)
{
    Solution solution = solve(g, node->map[2]);
    Contraction c = {.kept = solution.kept};
    for (int i = 0; i < 2; i++) {
        c.in[i] = in[i];
        c.map[i] = map_compose(&solution.substitution, node->map[i]);
        c.steady[i] = steady[i];
    }
    c.shape = product_shape(&c.map[0], &c.map[1], c.kept);
    require(g, c.shape.depth.size <= MAX_ELEMENTS, ERR_LIMIT_EXCEEDED,
            "a sum would have more terms than the limit of %d", MAX_ELEMENTS);
    if (innermost(&c, c.shape.rows))
        swap_operands(&c);

    bool tiny = node->open && shape_size(&c.map[0].loop) <= TINY_ELEMENTS;
    if (!tiny && suits_stencil(&c, target)) {
        if (target->vectorises_loops &&
            slides(&c)) /* a loop vectorises only with no bounds along it */
            c.in[1] = product_pad(g, c.in[1], &c.map[1]);
        return place(g, solved_node(g, NODE_STENCIL, c.in, c.map, c.kept, 1, 0), &solution);
    }
    if (!tiny && suits_tiles(&c, target))
        return place(g, multiply_by_phases(g, &c, target), &solution);
    Node *terms = mul(g, view(g, c.in[0], &c.map[0]), view(g, c.in[1], &c.map[1]));
    return sum_and_place(g, terms, &solution, &c.map[c.in[1]->size >= c.in[0]->size], target);
}
