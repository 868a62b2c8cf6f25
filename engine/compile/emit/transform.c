#include "engine/compile/emit/transform.h"

#include "engine/compile/legal/transforms.h"

enum { ROW = 3, COLUMN, CHANNEL }; /* axes of the node's loops, after those of the tiles */

typedef struct {
    Emitter *e;
    const Node *node;
    TransformMatrix matrix;
    const Index *point[MAX_AXES];
} Tile;

static Shape grid_of(const Node *node)
{
    const int *size = node->map[0]->loop.dim;
    return SHAPE(size[0], size[1], size[2]);
}

int transform_tiles(const Node *node)
{
    Shape grid = grid_of(node);
    return (int)shape_size(&grid);
}

int transform_channels(const Node *node)
{
    return node->map[0]->loop.dim[CHANNEL];
}

/* Equal entries share a parameter. */
static Ref entry_of(const Tile *t, float value)
{
    const float *owner = NULL;
    for (int i = 0; !owner; i++) {
        const float *entry = &t->matrix.at[i / MOST_POINTS][i % MOST_POINTS];
        owner = *entry == value ? entry : NULL;
    }
    return emit_constant(t->e, owner, DT_FLOAT32, scalar_of(DT_FLOAT32, value));
}

/* A row of the matrix times x. A term with a factor of 1 starts the sum. */
static Ref combine(const Tile *t, int row, const Ref *x)
{
    const float *factors = t->matrix.at[row];
    int first = t->matrix.columns - 1;
    while (first >= 0 && factors[first] != 1)
        first--;
    Ref total = first < 0 ? 0 : x[first];
    for (int i = 0; i < t->matrix.columns; i++)
        if (i != first && factors[i] != 0)
            total = listing_add(t->e->code.listing,
                                (Instruction){DO_MULTIPLY_ADD, DT_FLOAT32,
                                              .in = {x[i], entry_of(t, factors[i]), total}});
    return total;
}

/* Loads the tile and transforms its columns. */
static void load(Tile *t, Ref halfway[MOST_POINTS][MOST_POINTS])
{
    Code *code = &t->e->code;
    for (int j = 0; j < t->matrix.columns; j++) {
        Ref column[MOST_POINTS] = {0};
        for (int i = 0; i < t->matrix.columns; i++) {
            t->point[ROW] = index_constant(code, i);
            t->point[COLUMN] = index_constant(code, j);
            column[i] =
                emit_mapped(t->e, t->node->in[0], t->node->map[0], t->point, (Scalar){0}, t->node);
        }
        for (int i = 0; i < t->matrix.rows; i++)
            halfway[i][j] = combine(t, i, column);
    }
}

/* A place past the edge is moved onto it. */
static const Index *place_along(const Tile *t, int axis, int place)
{
    Emitter *e = t->e;
    const IndexMap *map = t->node->map[1];
    int last = map->source.dim[axis] - 1;
    const Index *index = index_affine(&e->code, map->step[axis][axis], t->point[axis], place);
    if (place == 0 || index_within(index, last + 1))
        return index;
    Ref moved = emit_call(e, FN_minimum, DT_INT32, index_value(&e->code, index),
                          listing_size(e->code.listing, t, axis, last));
    return index_variable(&e->code, moved, (Range){0, last});
}

/* Stores go backwards, so that a result on the edge overwrites those that were moved there. */
void transform_write_tile(Emitter *e, const Index *tile_number, const Index *first, int count)
{
    Code *code = &e->code;
    const Node *node = e->shader->group->anchor;
    const IndexMap *map = node->map[1];
    Transform transform = transform_of(node);
    Tile t = {e, node, transform_matrix(transform)};
    Shape grid = grid_of(node);
    code->place = &t;
    index_unravel(code, tile_number, &grid, t.point);
    Ref halfway[4][MOST_POINTS][MOST_POINTS] = {0};
    for (int lane = 0; lane < count; lane++) {
        t.point[CHANNEL] = index_affine(code, 1, first, lane);
        load(&t, halfway[lane]);
    }
    int side = t.matrix.rows;
    bool overhangs = transform.from_points && transform.role == ROLE_OUTPUT;
    const Index *places[2][MOST_POINTS], *axes[MAX_AXES];
    for (int i = 0; overhangs && i < 2 * side; i++)
        places[i / side][i % side] = place_along(&t, 1 + i / side, i % side);
    for (int n = side * side - 1; n >= 0; n--) {
        Lanes lanes = {0};
        t.point[ROW] = index_constant(code, n / side);
        t.point[COLUMN] = index_constant(code, n % side);
        for (int lane = 0; lane < count; lane++) {
            t.point[CHANNEL] = index_affine(code, 1, first, lane);
            for (int j = 0; j < map->source.rank; j++)
                axes[j] = overhangs && (j == 1 || j == 2)
                              ? places[j - 1][j == 1 ? n / side : n % side]
                              : emit_source_index(e, map, j, t.point, 0);
            lanes.position[lane] = index_ravel(code, axes, &map->source);
            emit_bind(e, node, lanes.position[lane],
                      combine(&t, n % side, halfway[lane][n / side]));
        }
        emit_results(e, &lanes);
    }
    emit_end(e, 0);
}
