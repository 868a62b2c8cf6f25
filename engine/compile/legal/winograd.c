/* Winograd's convolution. A tile of 4 x 4 outputs of a 3 x 3 filter takes 144 multiplications for
 * each pair of channels. Small matrices take the image's 6 x 6 pixels and the filter to 6 x 6
 * "points", at each of which it takes one. For an image [1, 56, 56, 64], in 196 tiles:
 *
 *     v = TRANSFORM(image)     [6, 6, 196, 64]
 *     u = TRANSFORM(filter)    [64, 6, 6, 64]       once, if the filter is a weight
 *     m = CONTRACT(v, u)       [6, 6, 196, 64]      36 ordinary products
 *     y = TRANSFORM(m)         [1, 56, 56, 64]      which takes the bias and the activation
 *
 * A convolution and its two gradients are one CONTRACT with the roles exchanged, so this serves
 * derivatives of every order. The image's gradient is a convolution by the flipped filter. For the
 * filter's, the image and the outputs go to the points, and the products sum over the tiles.
 *
 * u is four times as large as the filter. Where reading it would take longer than multiplying by
 * it, the tiles are 2 x 2, with 16 points.
 *
 * One infinity or NaN spoils its whole tile. It also spoils a whole row or column of m, so the
 * guard sums the squares along a diagonal. If that is not finite, the careful plan answers. */
#include "engine/compile/legal/winograd.h"

#include "engine/compile/legal/basis.h"
#include "engine/compile/legal/bytes.h"
#include "engine/compile/legal/transforms.h"
#include "engine/graph/loop.h"

/* Times, in multiply-adds of a product. */
enum {
    STREAMING = 20,                  /* to read an element of a filter from memory */
    PACKING = 50,                    /* to prepare one that is no weight */
    STORING = 40,                    /* to write an element at a point, and to read it again */
    DISPATCHING = 500 * 1000 * 1000, /* the further kernels, on a discrete device */
};

/* With rows of so many channels, the matrices of all points may start on one set of a cache. */
enum { LONG_ROW = 128 };

/* Elements at the points: of one tensor, and of all of a plan's weights, which stay on the device.
 */
enum { MOST_AT_POINTS = 1 << 24, MOST_WEIGHTS = 1 << 27 };

/* One of a CONTRACT's three tensors, as [batch, height, width, channels] or, for the filter,
 * [in channels, 3, 3, out channels]. */
typedef struct {
    int number;          /* of its map; 2 is the result */
    int order[MAX_AXES]; /* the transposition that brings its axes into that order */
    Shape transposed, shape;
} Operand;

typedef struct {
    Operand of[3]; /* by Role */
    int offset[2]; /* of the first window in the image */
    Role result;
    bool is_weight; /* the filter is */
} Convolution;

typedef struct {
    Graph *g;
    const Target *target;
    const Basis *bases;
    int64_t weights; /* at the points, so far */
    NodeList guards; /* those in loops are folded when their loop is met */
} Rewriter;

/* Appends the axes that a map pairs with some loop axes, as one axis of the operand. */
static void take_axes(Operand *operand, const IndexMap *map, Axes loop_axes)
{
    int *size = &operand->shape.dim[operand->shape.rank++];
    *size = 1;
    for (int i = 0; i < map->loop.rank; i++) {
        for (int j = 0; j < map->source.rank && (loop_axes & AXIS(i)); j++) {
            if (map->step[j][i]) {
                operand->order[operand->transposed.rank] = j;
                *size *= operand->transposed.dim[operand->transposed.rank++] = map->source.dim[j];
            }
        }
    }
}

/* Returns false if that leaves out an axis longer than 1. */
static bool arrange(Operand *operand, const IndexMap *map, const Axes groups[4])
{
    for (int i = 0; i < 4; i++)
        take_axes(operand, map, groups[i]);
    Axes taken = 0;
    for (int i = 0; i < operand->transposed.rank; i++)
        taken |= AXIS(operand->order[i]);
    for (int j = 0; j < map->source.rank; j++) {
        if (!(taken & AXIS(j))) {
            operand->order[operand->transposed.rank] = j;
            operand->transposed.dim[operand->transposed.rank++] = 1;
        }
    }
    return shape_size(&operand->shape) == shape_size(&map->source);
}

/* The loop axes longer than 1 that move a source axis, or with -1 any. */
static Axes moving(const IndexMap *map, int source_axis)
{
    Axes axes = 0;
    for (int i = 0; i < map->loop.rank; i++)
        if (map->loop.dim[i] > 1 &&
            (source_axis < 0 ? map_uses(map, i) : map->step[source_axis][i]))
            axes |= AXIS(i);
    return axes;
}

/* Whether exactly two axes of the image have a window of 3, and the others are read plainly. */
static bool find_windows(const IndexMap *map, Axes of_filter, Axes of_output, Axes *taps,
                         Axes *places, int *offset)
{
    int found = 0;
    for (int j = 0; j < map->source.rank; j++) {
        Axes axes = moving(map, j), tap = axes & of_filter, place = axes & of_output;
        int count = __builtin_popcount(axes);
        for (int i = 0; i < map->loop.rank; i++)
            if ((axes & AXIS(i)) && map->step[j][i] != 1)
                return false;
        if (count < 2 && !map->offset[j] &&
            map->source.dim[j] == (count ? map->loop.dim[__builtin_ctz(axes)] : 1))
            continue;
        if (count != 2 || found == 2 || !tap || !place || (tap & place) ||
            map->loop.dim[__builtin_ctz(tap)] != TAPS)
            return false;
        taps[found] = tap;
        places[found] = place;
        offset[found++] = map->offset[j];
    }
    return found == 2;
}

static bool has_roles(Convolution *c, const Node *node, int image, int filter)
{
    *c = (Convolution){{{image}, {filter}, {3 - image - filter}}};
    const IndexMap *map[3];
    Axes used[3], taps[2], places[2], all = 0;
    for (Role role = ROLE_IMAGE; role <= ROLE_OUTPUT; role++) {
        map[role] = node->map[c->of[role].number];
        used[role] = moving(map[role], -1);
        c->result = c->of[role].number == 2 ? role : c->result;
    }
    if (!find_windows(map[ROLE_IMAGE], used[ROLE_FILTER], used[ROLE_OUTPUT], taps, places,
                      c->offset))
        return false;
    for (int i = 0; i < map[0]->loop.rank; i++)
        all |= map[0]->loop.dim[i] > 1 ? AXIS(i) : 0;
    Axes batch = used[ROLE_IMAGE] & used[ROLE_OUTPUT] & ~(places[0] | places[1]),
         in = used[ROLE_IMAGE] & used[ROLE_FILTER] & ~(taps[0] | taps[1]),
         out = used[ROLE_FILTER] & used[ROLE_OUTPUT];
    return !(batch & in) && all == (batch | in | out | taps[0] | taps[1] | places[0] | places[1]) &&
           arrange(&c->of[ROLE_IMAGE], map[ROLE_IMAGE],
                   (Axes[]){batch, places[0], places[1], in}) &&
           arrange(&c->of[ROLE_OUTPUT], map[ROLE_OUTPUT],
                   (Axes[]){batch, places[0], places[1], out}) &&
           arrange(&c->of[ROLE_FILTER], map[ROLE_FILTER],
                   c->result == ROLE_IMAGE ? (Axes[]){out, taps[0], taps[1], in}
                                           : (Axes[]){in, taps[0], taps[1], out});
}

/* The image's gradient is returned as the convolution that it is, but for flipping the filter. */
static bool recognise(Convolution *c, const Node *node)
{
    if (node->kind != NODE_CONTRACT || node->dtype != DT_FLOAT32 || node->map[0]->loop.rank < 6)
        return false;
    bool found = false;
    for (int i = 0; i < 6 && !found; i++)
        found = has_roles(c, node, i / 2, (i / 2 + 1 + i % 2) % 3);
    if (found && c->result == ROLE_IMAGE)
        *c = (Convolution){{c->of[ROLE_OUTPUT], c->of[ROLE_FILTER], c->of[ROLE_IMAGE]},
                           {1 - TAPS - c->offset[0], 1 - TAPS - c->offset[1]},
                           ROLE_IMAGE};
    return found;
}

/* [batch, rows, columns] */
static Shape tiles_of(const Convolution *c, int tile)
{
    const int *size = c->of[ROLE_OUTPUT].shape.dim;
    return SHAPE(size[0], CEIL_DIV(size[1], tile), CEIL_DIV(size[2], tile));
}

/* A tile of 1 is the direct convolution. */
static double estimated_time(const Convolution *c, int tile, const Target *target)
{
    const double margin = 1.15, never = 1e30;
    Shape grid = tiles_of(c, tile);
    double in = c->of[ROLE_FILTER].shape.dim[0], out = c->of[ROLE_FILTER].shape.dim[3],
           tiles = (double)shape_size(&grid), points = (tile + TAPS - 1) * (tile + TAPS - 1);
    double for_each_pair = c->is_weight ? MAX(tiles, STREAMING) : tiles + PACKING * MIN(tile, 2);
    if (tile == 1)
        return points * in * out * for_each_pair;
    double largest = points * MAX(tiles * MAX(in, out), in * out);
    if (largest > MOST_AT_POINTS || largest * sizeof(float) > (double)target->tensor_bytes)
        return never;
    return margin * points * (in * out * for_each_pair + tiles * (in + out) * STORING) +
           (target->discrete ? DISPATCHING : 0);
}

static int best_tile(const Convolution *c, const Target *target)
{
    const int *filter = c->of[ROLE_FILTER].shape.dim;
    int best = 1;
    if (!target->vectorises_loops && (filter[0] % 4 || filter[3] % 4))
        return best;
    for (int tile = 2; tile <= LONGEST_TILE; tile *= 2)
        best = estimated_time(c, tile, target) < estimated_time(c, best, target) ? tile : best;
    return best;
}

/* Takes x to the points, or back from them. Both of the node's maps start from a loop of
 * [tiles..., row, column, channel]. A filter has a tile for each of its input channels. */
static Node *transform(Graph *g, const Convolution *c, Transform how, Node *x)
{
    Shape spread = c->of[how.role].shape,
          tiles = how.role == ROLE_FILTER ? SHAPE(spread.dim[0], 1, 1) : tiles_of(c, how.tile);
    TransformMatrix matrix = transform_matrix(how);
    int points = transform_points(how), places = how.from_points ? matrix.rows : matrix.columns;
    const int *count = tiles.dim, channels = spread.dim[3];
    IndexMap in_place =
        map_constant(SHAPE(count[0], count[1], count[2], places, places, channels), spread);
    in_place.step[0][0] = in_place.step[3][5] = 1;
    for (int axis = 1; axis <= 2; axis++) {
        bool flips = how.role == ROLE_FILTER && c->result == ROLE_IMAGE;
        in_place.step[axis][axis] = how.tile;
        in_place.step[axis][axis + 2] = flips ? -1 : 1;
        in_place.offset[axis] = how.role == ROLE_IMAGE ? c->offset[axis - 1] : flips * (TAPS - 1);
    }
    Shape loop = SHAPE(count[0], count[1], count[2], points, points, channels);
    IndexMap at_points = map_constant(loop, loop);
    for (int i = 0; i < loop.rank; i++) {
        int axis = i < 5 && !how.tiles_first ? (i + 2) % 5 : i;
        at_points.source.dim[axis] = loop.dim[i];
        at_points.step[axis][i] = 1;
    }

    const IndexMap *from = how.from_points ? &at_points : &in_place,
                   *to = how.from_points ? &in_place : &at_points;
    Node node = {.kind = NODE_TRANSFORM,
                 .dtype = DT_FLOAT32,
                 .shape = to->source,
                 .value = transform_as_value(how),
                 .map = {graph_map(g, *from), graph_map(g, *to)}};
    if ((x->kind == NODE_RESHAPE ? x->in[0] : x)->kind == NODE_VIEW)
        x = apply(g, FN_copy, x); /* so that the channels are read in vectors */
    x = reshape(g, x, from->source);
    return graph_node(g, node, &x, 1);
}

/* From a loop of [points, tiles, in channels, out channels]. */
static IndexMap map_at_points(Shape loop, Transform how)
{
    int axes[] = {0, how.role == ROLE_FILTER ? 2 : 1, how.role == ROLE_IMAGE ? 2 : 3};
    IndexMap map = map_constant(loop, SHAPE(1, 1, 1));
    for (int i = 0; i < COUNT_OF(axes); i++) {
        int axis = i < 2 && how.tiles_first ? 1 - i : i;
        map.source.dim[axis] = loop.dim[axes[i]];
        map.step[axis][axes[i]] = 1;
    }
    return map;
}

/* The diagonal starts again until it has met every row and every column of each matrix. */
static Node *sum_along_diagonals(Graph *g, Node *m)
{
    const int *size = m->shape.dim;
    int longer = size[1] > size[2] ? 1 : 2, side = size[3 - longer];
    IndexMap map = map_constant(SHAPE(size[0], CEIL_DIV(size[longer], side), side), m->shape);
    map.step[0][0] = map.step[1][2] = map.step[2][2] = 1;
    map.step[longer][1] = side;
    Node *diagonal = view(g, m, &map);
    return reshape(g, sum(g, mul(g, diagonal, diagonal), AXIS(3) - 1), SCALAR);
}

static void add_guard(Rewriter *r, Node *guard)
{
    Node **last = r->guards.count ? &r->guards.at[r->guards.count - 1] : NULL;
    if (last && (*last)->open == guard->open)
        *last = add(r->g, *last, guard);
    else
        PUSH(r->g->scope, r->guards, guard);
}

static Node *convolve_in_tiles(Rewriter *r, const Convolution *c, int tile, Node *const *in)
{
    Graph *g = r->g;
    Role made = c->result == ROLE_FILTER ? ROLE_FILTER : ROLE_OUTPUT,
         given[] = {ROLE_IMAGE, made == ROLE_FILTER ? ROLE_OUTPUT : ROLE_FILTER};
    /* With this, a filter's gradient transforms the image anew, and does not have it kept. */
    Transform how = {.tile = (uint8_t)tile, .sums_over_all = made == ROLE_FILTER};
    Shape tiles = tiles_of(c, tile);
    const int *filter = c->of[ROLE_FILTER].shape.dim, points = transform_points(how);
    Shape loop = SHAPE(points * points, (int)shape_size(&tiles), filter[0], filter[3]);
    IndexMap map[3] = {[2] = map_at_points(loop, (Transform){made})};
    Node *factors[2];
    for (int i = 0; i < 2; i++) {
        const Operand *operand = &c->of[how.role = given[i]];
        how.tiles_first = made == ROLE_OUTPUT && (how.role == ROLE_FILTER || filter[0] >= LONG_ROW);
        map[i] = map_at_points(loop, how);
        Node *x = transform(g, c, how, transpose(g, in[operand->number], operand->order));
        factors[i] = reshape(g, x, map[i].source);
    }
    Node *m = contract(g, factors[0], &map[0], factors[1], &map[1], &map[2]);
    add_guard(r, sum_along_diagonals(g, m));

    const Operand *result = &c->of[how.role = made];
    how.from_points = true;
    how.tiles_first = false;
    int back[MAX_AXES] = {0};
    for (int i = 0; i < result->transposed.rank; i++)
        back[result->order[i]] = i;
    return transpose(g, reshape(g, transform(g, c, how, m), result->transposed), back);
}

/* The guards in a loop's body are added up over its steps. */
static Node *fold_guards(Rewriter *r, Node *node)
{
    Graph *g = r->g;
    Node *total = NULL;
    int kept = 0;
    for (int i = 0; i < r->guards.count; i++) {
        Node *guard = r->guards.at[i];
        if (node_varies_with(guard, node->loop_id))
            total = total ? add(g, total, guard) : guard;
        else
            r->guards.at[kept++] = guard;
    }
    r->guards.count = kept;
    if (!total)
        return node;
    Loop loop = loop_of(g, node);
    PUSH(g->scope, loop.kept, total = loop_fold(&loop, FN_add, total));
    node = loop_node(&loop);
    add_guard(r, loop_last(g, node, total));
    return node;
}

/* Returns the side of the tiles, which is 1 if the node stays as it is. */
static int choose_tile(Rewriter *r, const Node *node, Convolution *c)
{
    if (!recognise(c, node) ||
        (r->target->packs_products && bytes_are_scaled_in(r->g, node->in[0]) &&
         bytes_are_scaled_in(r->g, node->in[1])))
        return 1;
    int filter = c->of[ROLE_FILTER].number;
    c->is_weight = filter < 2 && r->bases[node->in[filter]->id] == FROM_WEIGHTS;
    int tile = best_tile(c, r->target), points = tile + TAPS - 1;
    if (tile == 1 || !c->is_weight)
        return tile;
    r->weights += (int64_t)node->in[filter]->size / (TAPS * TAPS) * points * points;
    return r->weights <= MOST_WEIGHTS ? tile : 1;
}

static Node *rewritten(void *rewriter, const Node *node, Node **in)
{
    Rewriter *r = rewriter;
    Convolution c;
    int tile = choose_tile(r, node, &c);
    if (tile > 1)
        return convolve_in_tiles(r, &c, tile, in);
    Node *same = graph_rebuild(r->g, node, in);
    return node->kind == NODE_LOOP ? fold_guards(r, same) : same;
}

Node *winograd_rewrite(Graph *g, Node **results, int count, const Target *target)
{
    if (target->any_size) /* transforms are slow to compile and to interpret */
        return NULL;
    Rewriter r = {g, target, bases_of(g)};
    graph_rewrite(g, results, count, rewritten, &r);
    for (int i = 1; i < r.guards.count; i++)
        r.guards.at[0] = add(g, r.guards.at[0], r.guards.at[i]);
    return r.guards.count ? r.guards.at[0] : NULL;
}
