#include "engine/compile/legal/product.h"

#include "engine/compile/balanced.h"

#include <stdlib.h>

ProductShape product_shape(const IndexMap *map_a, const IndexMap *map_b, int kept)
{
    ProductShape shape = {{0, 1}, {0, 1}, {0, 1}, {0, 1}};
    for (int i = 0; i < map_a->loop.rank; i++) {
        bool in_a = map_uses(map_a, i), in_b = map_uses(map_b, i);
        AxisClass *role = i >= kept      ? &shape.depth
                          : in_a == in_b ? &shape.batch
                          : in_a         ? &shape.rows
                                         : &shape.columns;
        role->axes |= AXIS(i);
        role->size = MIN(role->size * map_a->loop.dim[i], INT32_MAX);
    }
    return shape;
}

static void swap_with_previous(IndexMap *map, int axis)
{
    IndexMap old = *map;
    for (int i = axis - 1, from = axis; i <= axis; i++, from--) {
        map->loop.dim[i] = old.loop.dim[from];
        for (int j = 0; j < map->source.rank; j++)
            map->step[j][i] = old.step[j][from];
    }
}

/* An axis of size 1 counts as the farthest, so that it is never the last. */
static int64_t reach_of(const IndexMap *map, int axis)
{
    return map->loop.dim[axis] > 1 ? llabs(map_stride(map, axis)) : INT64_MAX;
}

void product_order_depth(IndexMap *map_a, IndexMap *map_b, int kept)
{
    for (int next = kept + 1; next < map_a->loop.rank; next++) {
        for (int i = next; i > kept && reach_of(map_a, i) > reach_of(map_a, i - 1); i--) {
            swap_with_previous(map_a, i);
            swap_with_previous(map_b, i);
        }
    }
}

enum { MOST_ROWS = 8, MOST_VECTORS = 4, MANY_ROWS = 840 }; /* which every tile divides */

/* A step along the depth takes as long as its multiplications, its loads or their latency. Of equal
 * tiles the wider is taken, which is the faster for a single row. */
static RegisterTile best_tile(int64_t all_rows, int64_t columns, const Target *target, DType dtype,
                              int width)
{
    enum { IN_FLIGHT = 9 };
    int lanes = target->vector_lanes / (int)dtype_words(dtype);
    RegisterTile best = {1, 1, lanes};
    int64_t least = INT64_MAX;
    for (int vectors = MOST_VECTORS; vectors >= 1; vectors--) {
        for (int rows = 1; rows <= MOST_ROWS && (rows + 1) * vectors < target->vector_registers &&
                           (!width || width == vectors * lanes);
             rows++) {
            int64_t tiles = CEIL_DIV(all_rows, rows) * CEIL_DIV(columns, (int64_t)vectors * lanes);
            int64_t time = tiles * (20 * MAX(rows * vectors, IN_FLIGHT) + 3 * rows + 6 * vectors);
            if (time < least) {
                least = time;
                best = (RegisterTile){rows, vectors, lanes};
            }
        }
    }
    return best;
}

int product_width(const ProductShape *shape, const Target *target, DType dtype, bool fixed)
{
    RegisterTile tile =
        best_tile(fixed ? MANY_ROWS : shape->rows.size, shape->columns.size, target, dtype, 0);
    return (target->any_size && !fixed ? 2 : tile.vectors) * tile.lanes;
}

RegisterTile product_tile_of_width(const ProductShape *shape, const Target *target, DType dtype,
                                   int width, bool any_size)
{
    int64_t rows = any_size && shape->rows.size > 1 ? MANY_ROWS : shape->rows.size;
    return best_tile(rows, width, target, dtype, width);
}

/* With a single axis of columns the panels are one view of b, which a kernel copies fastest. */
static Node *in_panels(Graph *g, Node *x, int first_depth_axis, int width)
{
    int last = x->shape.rank - 1;
    Shape loop =
        shape_inserting(g, x->shape, first_depth_axis, CEIL_DIV(x->shape.dim[last], width));
    loop.dim[last + 1] = width;
    IndexMap panels = map_constant(loop, x->shape);
    for (int j = 0; j <= last; j++)
        panels.step[j][j + (j >= first_depth_axis)] = 1;
    panels.step[last][first_depth_axis] = width;
    return view(g, x, &panels);
}

Node *product_pack(Graph *g, Node *b, const IndexMap *map, const ProductShape *shape, int width)
{
    IndexMap ordered = map_constant(SCALAR, map->loop);
    const AxisClass *roles[] = {&shape->batch, &shape->depth, &shape->columns};
    int counts[COUNT_OF(roles)] = {0};
    for (int role = 0; role < COUNT_OF(roles); role++) {
        for (int i = 0; i < map->loop.rank; i++) {
            if ((roles[role]->axes & AXIS(i)) && map->loop.dim[i] > 1) {
                counts[role]++;
                ordered.step[i][ordered.loop.rank] = 1;
                shape_push(g, &ordered.loop, map->loop.dim[i]);
            }
        }
    }
    ordered = map_compose(&ordered, map);
    Shape matrices =
        SHAPE((int)shape->batch.size, (int)shape->depth.size, (int)shape->columns.size);
    Node *x = view(g, b, &ordered);
    x = counts[2] == 1 && x->shape.rank < MAX_AXES
            ? in_panels(g, x, counts[0], width)
            : in_panels(g, reshape(g, x, matrices), 1, width);
    return apply(
        g, FN_copy,
        reshape(g, x,
                SHAPE(matrices.dim[0], CEIL_DIV(matrices.dim[2], width), matrices.dim[1], width)));
}

/* Scaling a takes time for each of its elements, and correcting the sums for each result. The rows
 * play no part, so that one copy of the weights serves every batch. */
int product_paired_width(const ProductShape *shape)
{
    enum { NARROW = 32, WIDE = 48, LEAST_REUSE = 96 };
    int64_t depth = shape->depth.size, columns = shape->columns.size;
    if (depth * columns < LEAST_REUSE * (depth + columns) ||
        2 * depth * columns * shape->batch.size > MAX_ELEMENTS)
        return 0;
    return ROUND_UP(columns, WIDE) <= ROUND_UP(columns, NARROW) ? WIDE : NARROW;
}

Node *product_balance(Graph *g, Node *packed)
{
    const int *size = packed->shape.dim;
    size_t floats = balanced_layout((size_t)size[2], (size_t)size[1] * (size_t)size[3]).end;
    Node node = {.kind = NODE_LINALG,
                 .dtype = packed->dtype,
                 .shape = SHAPE(size[0], 1, (int)floats),
                 .routine = ROUTINE_BALANCE,
                 .value.i = size[2]};
    return graph_node(g, node, (Node *[]){around(g, packed, 1, 3)}, 1);
}

/* Short axes after the last padded one are merged into it, which gives the copy long rows. */
Node *product_pad(Graph *g, Node *a, IndexMap *map)
{
    enum { LONG_ROW = 16 };
    Shape padded = map->source;
    int before[MAX_AXES] = {0}, last = -1;
    for (int j = 0; j < padded.rank; j++) {
        Range range = map_range(map, j);
        if (map->divisor[j] != 1)
            return a;
        before[j] = (int)MAX(-range.least, 0);
        padded.dim[j] = (int)MIN(before[j] + MAX(range.greatest + 1, padded.dim[j]), MAX_ELEMENTS);
        last = padded.dim[j] == map->source.dim[j] ? last : j;
    }
    if (last < 0 || shape_size(&padded) > MIN(4 * (int64_t)a->size + 1024, MAX_ELEMENTS))
        return a;
    last = shape_span(&padded, last + 1, padded.rank) < LONG_ROW ? last : padded.rank - 1;
    int inner = (int)shape_span(&padded, last + 1, padded.rank);
    IndexMap copy = map_aligned(shape_without(padded, ~(AXIS(last + 1) - 1)),
                                shape_without(map->source, ~(AXIS(last + 1) - 1)));
    copy.loop.dim[last] *= inner;
    copy.source.dim[last] *= inner;
    for (int j = 0; j <= last; j++) {
        copy.offset[j] = -before[j] * (j == last ? inner : 1);
        map->offset[j] += before[j];
    }
    map->source = padded;
    return reshape(g, apply(g, FN_copy, view(g, reshape(g, a, copy.source), &copy)), padded);
}
