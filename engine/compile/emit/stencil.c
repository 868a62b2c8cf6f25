#include "engine/compile/emit/stencil.h"

#include "engine/graph/build.h"

enum { MOST_PRODUCTS = 72, LONGEST_SIDE = 4, EPILOGUE_BUDGET = 400 };

static void choose_tile(Stencil *s, const Shader *shader)
{
    int budget = MOST_PRODUCTS / (int)shape_size(&s->depth);
    budget = MIN(budget, EPILOGUE_BUDGET / (1 + shader->group->epilogue_cost));
    s->tile = s->tiles = shape_without(s->kept, AXIS(s->kept.rank - 1));
    for (int axis = s->tile.rank - 1; axis >= 0; axis--) {
        int length = s->kept.dim[axis], side = MAX(MIN(MIN(budget, LONGEST_SIDE), length), 1);
        /* Smaller tiles make more invocations, which on a GPU counts for more than saving loads. */
        while (side > 1 && shape_size(&s->tiles) / side * s->kept.dim[s->kept.rank - 1] <
                               4 * (int64_t)shader->target->invocations)
            side /= 2;
        s->tiles.dim[axis] = CEIL_DIV(length, side);
        s->tile.dim[axis] = shader->listing.any_size ? side : CEIL_DIV(length, s->tiles.dim[axis]);
        budget /= s->tile.dim[axis];
    }
}

/* The last tile along an axis moves back to overlap the one before, and stores some results twice.
 */
static void find_corner(const Stencil *s, Emitter *e, const Index *tile_number,
                        const Index **corner)
{
    index_unravel(&e->code, tile_number, &s->tiles, corner);
    for (int axis = 0; axis < s->tile.rank; axis++) {
        int last = s->kept.dim[axis] - s->tile.dim[axis];
        corner[axis] = index_affine(&e->code, s->tile.dim[axis], corner[axis], 0);
        if (e->code.listing->any_size ? s->tile.dim[axis] > 1 : last % s->tile.dim[axis]) {
            Ref start = index_value(&e->code, corner[axis]);
            Ref moved = emit_call(e, FN_minimum, DT_INT32, start,
                                  listing_size(e->code.listing, s, axis, last));
            corner[axis] = index_variable(&e->code, moved, (Range){0, last});
        }
    }
}

typedef struct {
    const Index *point[MAX_AXES];
    Ref total;
} Sum;

static void add_term(const Stencil *s, Emitter *e, Sum *sum, int term)
{
    const Node *node = s->node;
    index_unravel(&e->code, index_constant(&e->code, term), &s->depth, sum->point + s->kept.rank);
    Ref a = emit_mapped(e, node->in[0], node->map[0], sum->point, (Scalar){0}, node);
    Ref b = emit_mapped(e, node->in[1], node->map[1], sum->point, (Scalar){0}, node);
    sum->total = listing_add(e->code.listing,
                             (Instruction){DO_MULTIPLY_ADD, node->dtype, .in = {a, b, sum->total}});
}

/* All the sums advance together, so that a weight is dead before the next is loaded. */
void stencil_write_tile(const Stencil *s, Emitter *e, const Index *tile_number, const Index *first,
                        int count)
{
    Code *code = &e->code;
    const Node *node = s->node;
    int results = (int)shape_size(&s->tile) * count;
    Sum *sums = NEW(e->scope, Sum, results);
    const Index *corner[MAX_AXES];
    find_corner(s, e, tile_number, corner);
    for (int i = 0; i < results; i++) {
        const Index **point = sums[i].point;
        index_unravel(code, index_constant(code, i / count), &s->tile, point);
        for (int axis = 0; axis < s->tile.rank; axis++)
            point[axis] = index_add(code, corner[axis], 1, point[axis]);
        point[s->tile.rank] = index_affine(code, 1, first, i % count);
    }
    for (int term = 0; term < shape_size(&s->depth); term++)
        for (int i = 0; i < results; i++)
            add_term(s, e, &sums[i], term);
    for (const Sum *place = sums; place < sums + results; place += count) {
        Lanes lanes = {0};
        for (int lane = 0; lane < count; lane++) {
            lanes.position[lane] = index_ravel(code, place[lane].point, &s->kept);
            emit_bind(e, node, lanes.position[lane], place[lane].total);
        }
        emit_results(e, &lanes);
    }
    emit_end(e, 0);
}

Stencil stencil_create(const Shader *shader)
{
    const Node *node = shader->group->anchor;
    Axes kept = AXIS(node->kept_axes) - 1;
    Stencil s = {node, shape_without(node->map[0]->loop, ~kept),
                 shape_without(node->map[0]->loop, kept)};
    choose_tile(&s, shader);
    return s;
}
