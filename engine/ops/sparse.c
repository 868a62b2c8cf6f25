/* Ops on sparse tensors: coordinates [count, rank], values [count] and a dense shape. */
#include "engine/graph/sequence.h"
#include "engine/ops/host.h"

#include <string.h>

static void require_in_range(StageCall *s, const char *what, int position, int value, int64_t limit)
{
    require(s, value >= 0 && value < limit, ERR_INVALID_VALUE,
            "%s %d is %d, which is not in [0, %lld)", what, position, value, (long long)limit);
}

/* Gives the filled coordinates, where each one's value comes from, which rows were empty, and
 * where each original entry went. The default value is source number `count`. */
static void fill_rows(StageCall *s)
{
    const Word *indices = s->in[0].data;
    int count = s->in[0].shape.dim[0], rows = s->in[1].data[0].i;
    size_t rank = (size_t)s->in[0].shape.dim[1];
    require(s, rows >= 0, ERR_INVALID_VALUE, "denseShape starts with %d", rows);
    Word *empty = stage_list(s, rows);
    int *next = NEW(s->scope, int, rows), total = 0;
    for (int i = 0; i < count; i++) {
        require_in_range(s, "the row of entry", i, indices[i * rank].i, rows);
        next[indices[i * rank].i]++;
    }
    for (int row = 0; row < rows; row++) {
        int entries = MAX(next[row], 1);
        empty[row].i = next[row] == 0;
        next[row] = total;
        total += entries;
    }
    Word *filled = stage_output(s, SHAPE(total, (int)rank)), *sources = stage_list(s, total),
         *moved = stage_list(s, count);
    for (int row = 0; row < rows; row++) {
        if (empty[row].i) {
            filled[next[row] * rank].i = row;
            sources[next[row]].i = count;
        }
    }
    for (int i = 0; i < count; i++) {
        int at = moved[i].i = next[indices[i * rank].i]++;
        memcpy(filled + at * rank, indices + i * rank, rank * sizeof(Word));
        sources[at].i = i;
    }
}

static Node *fill_empty_rows(Graph *g, Call *c)
{
    enum { EMPTY, FILLED, SOURCES, MOVED };
    const int *size = input_of_rank(c, 0, 2, 2)->shape.dim;
    Node *values[] = {input_of_rank(c, 1, 1, 1), reshape(g, input_of_rank(c, 3, 0, 0), SHAPE(1))};
    int rank = input_of_rank(c, 2, 1, 1)->size;
    require(c, size[0] == values[0]->size && size[1] == rank && rank > 0, ERR_SHAPE_MISMATCH,
            "indices of shape [%d, %d] do not fit %d values and a denseShape of %d axes", size[0],
            size[1], values[0]->size, rank);
    Node *const *found = staged(c, (Stage){fill_rows, 4}, (Node *[]){c->in[0], c->in[2]}, 2);
    if (!found)
        return NULL;
    output(c, found[FILLED]);
    output(c, take(g, concat(g, values, 2, 0), found[SOURCES], 0));
    output(c, cast(g, found[EMPTY], DT_BOOL));
    return found[MOVED];
}

/* The product of the sizes. One -1 is left out, and its place given. */
static int64_t dense_size(StageCall *s, const Tensor *shape, int *open)
{
    int64_t product = 1;
    for (int axis = 0; axis < shape->shape.dim[0]; axis++) {
        int size = shape->data[axis].i;
        if (size == -1 && open && *open < 0)
            *open = axis;
        else
            require(s, size >= 0 && !__builtin_mul_overflow(product, size, &product),
                    ERR_INVALID_VALUE, "a shape cannot have the size %d at axis %d", size, axis);
    }
    return product;
}

static void reshape_coordinates(StageCall *s)
{
    const Word *in = s->in[0].data, *old_shape = s->in[1].data;
    int count = s->in[0].shape.dim[0], old_rank = s->in[0].shape.dim[1],
        rank = s->in[2].shape.dim[0], open = -1;
    int64_t size = dense_size(s, &s->in[1], NULL), known = dense_size(s, &s->in[2], &open);
    require(
        s, open < 0 ? size == known : known > 0 && size % known == 0 && size / known <= INT32_MAX,
        ERR_SHAPE_MISMATCH, "the %lld elements of inputShape do not fit newShape", (long long)size);
    Word *out = stage_output(s, SHAPE(count, rank)), *shape = stage_list(s, rank);
    for (int axis = 0; axis < rank; axis++)
        shape[axis].i = axis == open ? (int32_t)(size / known) : s->in[2].data[axis].i;
    for (int i = 0; i < count; i++, in += old_rank, out += rank) {
        int64_t position = 0;
        for (int axis = 0; axis < old_rank; axis++) {
            require_in_range(s, "a coordinate of entry", i, in[axis].i, old_shape[axis].i);
            position = position * old_shape[axis].i + in[axis].i;
        }
        for (int axis = rank - 1; axis >= 0; position /= shape[axis--].i)
            out[axis].i = (int32_t)(position % shape[axis].i);
    }
}

static Node *sparse_reshape(Graph *g, Call *c)
{
    (void)g;
    int rank = input_of_rank(c, 0, 2, 2)->shape.dim[1];
    input_of_rank(c, 2, 1, 1);
    require(c, input_of_rank(c, 1, 1, 1)->size == rank, ERR_SHAPE_MISMATCH,
            "inputShape must have %d sizes, one for each coordinate", rank);
    Node *const *found = staged(c, (Stage){reshape_coordinates, 2}, c->in, 3);
    if (!found)
        return NULL;
    output(c, found[0]);
    return found[1];
}

/* Gives the number of entries in each segment. */
static void count_segments(StageCall *s)
{
    const Word *ids = s->in[0].data;
    int count = s->in[0].shape.dim[0];
    for (int i = 0; i < count; i++)
        require(s, ids[i].i >= (i ? ids[i - 1].i : 0), ERR_INVALID_VALUE,
                "segmentIds must be sorted and not negative, but entry %d is %d", i, ids[i].i);
    Word *sizes = stage_list(s, count ? (int64_t)ids[count - 1].i + 1 : 0);
    for (int i = 0; i < count; i++)
        sizes[ids[i].i].i++;
}

static Node *sparse_segment(Graph *g, Call *c)
{
    Node *data = input_of_rank(c, 0, 1, MAX_RANK), *indices = input_of_rank(c, 1, 1, 1),
         *ids = input_of_rank(c, 2, 1, 1);
    require(c, ids->size == indices->size, ERR_SHAPE_MISMATCH,
            "there are %d segmentIds for %d indices", ids->size, indices->size);
    Node *const *found = staged(c, (Stage){count_segments, 1}, &ids, 1);
    if (!found)
        return NULL;
    Node *sizes = around(g, found[0], 0, 1),
         *rows = take(g, data, checked_indices(g, c, 1, indices, data->shape.dim[0]), 0);
    Node *sums =
        scatter_rows(g, around(g, rows, 0, 1), reshape(g, ids, SHAPE(1, ids->size)), sizes->size);
    if (c->op->variant)
        sums = divide(g, sums, cast(g, maximum(g, sizes, like(g, sizes, 1)), sums->dtype));
    return reshape(g, sums,
                   shape_inserting(g, shape_without(data->shape, AXIS(0)), 0, sizes->size));
}

#define SEGMENTS                                                                                   \
    {"indices", INDEX},                                                                            \
    {                                                                                              \
        "segmentIds", INDEX                                                                        \
    }

// clang-format off
const Op SPARSE_OPS[] = {
    {"SparseFillEmptyRows", "Gives each empty row one defaultValue. Outputs: indices, values, which rows were empty, and where each entry went.",
     fill_empty_rows, {{"indices", INDEX}, {"values", PROMOTED}, {"denseShape", INDEX}, {"defaultValue", PROMOTED}}},
    {"SparseReshape", "The coordinates in another dense shape, and that shape.", sparse_reshape, {{"inputIndices", INDEX}, {"inputShape", INDEX}, {"newShape", INDEX}}},
    {"SparseSegmentSum", "Sums the rows of data at the indices by their sorted segmentIds.", sparse_segment, {{"data", NUMBER}, SEGMENTS}, .variant = false},
    {"SparseSegmentMean", "The same with means.", sparse_segment, {{"data", FLOAT}, SEGMENTS}, .variant = true},
    {0},
};
// clang-format on
