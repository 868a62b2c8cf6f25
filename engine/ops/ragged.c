/* Ops on ragged tensors: flat values, and for each ragged axis the splits at which its rows start.
 */
#include "engine/graph/sequence.h"
#include "engine/ops/attrs.h"
#include "engine/ops/host.h"

#include <math.h>

static int length_of(const Tensor *tensor)
{
    return (int)shape_size(&tensor->shape);
}

static void check_splits(StageCall *s, const Tensor *splits, int items)
{
    int count = length_of(splits);
    require(s, count > 0, ERR_INVALID_VALUE, "row splits must not be empty");
    for (int i = 0; i < count; i++)
        require(s,
                splits->data[i].i >= (i ? splits->data[i - 1].i : 0) && splits->data[i].i <= items,
                ERR_INVALID_VALUE, "row splits must rise from 0 to at most %d, but entry %d is %d",
                items, i, splits->data[i].i);
}

/* Writes the splits of these rows, and returns the list of the items in them. */
static Tensor expand_rows(StageCall *s, const Tensor *rows, const Tensor *splits)
{
    int count = length_of(rows);
    Word *ends = stage_list(s, count + 1);
    int64_t total = 0;
    for (int i = 0; i < count; i++) {
        int row = rows->data[i].i;
        require(s, row >= 0 && row < length_of(splits) - 1, ERR_INVALID_VALUE,
                "index %d is %d, which is not in [0, %d)", i, row, length_of(splits) - 1);
        total += splits->data[row + 1].i - splits->data[row].i;
        ends[i + 1].i = (int32_t)MIN(total, INT32_MAX);
    }
    Word *next = stage_list(s, total);
    for (int i = 0; i < count; i++)
        for (int item = splits->data[rows->data[i].i].i; item < splits->data[rows->data[i].i + 1].i;
             item++)
            (next++)->i = item;
    return s->out->at[--s->out->count];
}

/* Takes the indices and the splits. Gives the result's splits, then the values to take. */
static void gather_splits(StageCall *s)
{
    Tensor rows = s->in[0];
    for (int axis = 1; axis < rows.shape.rank; axis++) {
        int64_t count = shape_span(&rows.shape, 0, axis);
        Word *even = stage_list(s, count + 1);
        for (int i = 0; i <= count; i++)
            even[i].i = i * rows.shape.dim[axis];
    }
    for (int level = 1; level < s->inputs; level++) {
        check_splits(s, &s->in[level],
                     level + 1 < s->inputs ? length_of(&s->in[level + 1]) - 1 : (int)s->numbers[0]);
        rows = expand_rows(s, &rows, &s->in[level]);
    }
    PUSH(s->scope, *s->out, rows);
}

/* The first input, and then a list. */
static Node **stage_inputs(Call *c, Node *first, NodeList rest)
{
    Node **inputs = NEW(c->scope, Node *, rest.count + 1);
    for (int i = 0; i <= rest.count; i++)
        inputs[i] = i ? rest.at[i - 1] : first;
    return inputs;
}

static Node *ragged_gather(Graph *g, Call *c)
{
    Node *values = input_of_rank(c, 1, 1, MAX_RANK), *indices = c->in[2];
    bool one_row = indices->shape.rank == 0; /* which then has no splits of its own */
    indices = one_row ? reshape(g, indices, SHAPE(1)) : indices;
    int levels = indices->shape.rank - 1 + c->list[0].count;
    Stage stage = {gather_splits, levels + 1, {values->shape.dim[0]}};
    Node *const *found =
        staged(c, stage, stage_inputs(c, indices, c->list[0]), c->list[0].count + 1);
    if (!found)
        return NULL;
    for (int level = one_row; level < levels; level++)
        output(c, found[level]);
    return take(g, values, found[levels], 0);
}

static Number number_at(const Tensor *tensor, int i)
{
    return element_number(tensor->dtype, tensor->data, (size_t)i);
}

/* Gives the splits, and for each value its row and its place in that row. */
static void count_ranges(StageCall *s)
{
    int count = length_of(&s->in[0]);
    Word *splits = stage_list(s, count + 1);
    for (int i = 0; i < count; i++) {
        double steps =
            (double)((number_at(&s->in[1], i) - number_at(&s->in[0], i)) / number_at(&s->in[2], i));
        require(s, isfinite(steps), ERR_INVALID_VALUE,
                "row %d has a delta of 0, or bounds that are not finite", i);
        steps = s->in[0].dtype == DT_FLOAT32 ? (float)steps : steps;
        splits[i + 1].i = (int32_t)fmin(splits[i].i + fmax(ceil(steps), 0), INT32_MAX);
    }
    Word *rows = stage_list(s, splits[count].i), *places = stage_list(s, splits[count].i);
    for (int i = 0; i < count; i++) {
        for (int at = splits[i].i; at < splits[i + 1].i; at++) {
            rows[at].i = i;
            places[at].i = at - splits[i].i;
        }
    }
}

static Node *ragged_range(Graph *g, Call *c)
{
    Shape shape = SHAPE(1);
    Node *in[3];
    for (int i = 0; i < 3; i++)
        shape = broadcast_shapes(g, shape, input_of_rank(c, i, 0, 1)->shape);
    for (int i = 0; i < 3; i++)
        in[i] = broadcast(g, c->in[i], shape);
    Node *const *found = staged(c, (Stage){count_ranges, 3}, in, 3);
    if (!found)
        return NULL;
    output(c, found[0]);
    return add(g, take(g, in[0], found[1], 0),
               mul(g, take(g, in[2], found[1], 0), cast(g, found[2], in[0]->dtype)));
}

static Tensor splits_of_row_ids(StageCall *s, const Tensor *ids, int rows)
{
    Word *splits = stage_list(s, (int64_t)rows + 1);
    for (int i = 0; i < length_of(ids); i++) {
        int row = ids->data[i].i;
        require(s, row >= (i ? ids->data[i - 1].i : 0) && row < rows, ERR_INVALID_VALUE,
                "row ids must rise from 0 to below %d, but entry %d is %d", rows, i, row);
        splits[row + 1].i++;
    }
    for (int row = 0; row < rows; row++)
        splits[row + 1].i += splits[row].i;
    return s->out->at[--s->out->count];
}

/* Size `axis` of the shape that was asked for, or `natural` where that is -1 or absent. */
static int asked_size(const Tensor *shape, int axis, int natural)
{
    return shape->shape.rank == 1 && axis < length_of(shape) && shape->data[axis].i >= 0
               ? shape->data[axis].i
               : natural;
}

/* Adds an axis to a grid of row numbers: the items of each row, padded with -1. */
static Tensor spread_rows(StageCall *s, const Tensor *grid, const Tensor *splits)
{
    int longest = 0, rows = length_of(splits) - 1;
    for (int row = 0; row < rows; row++)
        longest = MAX(longest, splits->data[row + 1].i - splits->data[row].i);
    Shape shape = grid->shape;
    int width = shape.dim[shape.rank++] = asked_size(&s->in[0], grid->shape.rank, longest);
    Word *next = stage_output(s, shape);
    for (int i = 0; i < length_of(grid); i++) {
        int row = grid->data[i].i, first = 0, count = 0;
        if (row >= 0 && row < rows) {
            first = splits->data[row].i;
            count = splits->data[row + 1].i - first;
        }
        for (int k = 0; k < width; k++)
            (next++)->i = k < count ? first + k : -1;
    }
    return s->out->at[--s->out->count];
}

enum { VALUE_COUNT, HAS_FIRST_SIZE, ROW_ID_LEVELS, INNER_RANK };

/* Takes the shape and the partitions. Gives the dense grid of value numbers, -1 for the default. */
static void lay_out(StageCall *s)
{
    int first = 1 + (int)s->numbers[HAS_FIRST_SIZE],
        rows = first == 1 ? length_of(&s->in[1]) - 1 : s->in[1].data[0].i;
    require(s, rows >= 0, ERR_INVALID_VALUE, "the first axis cannot have %d rows", rows);
    Word *numbers = stage_list(s, asked_size(&s->in[0], 0, rows));
    Tensor grid = s->out->at[--s->out->count];
    for (int i = 0; i < length_of(&grid); i++)
        numbers[i].i = i;
    for (int level = first; level < s->inputs; level++) {
        bool row_ids = (unsigned)s->numbers[ROW_ID_LEVELS] >> (level - 1) & 1;
        Tensor splits = row_ids ? splits_of_row_ids(s, &s->in[level], rows) : s->in[level];
        check_splits(s, &splits, level + 1 < s->inputs ? INT32_MAX : (int)s->numbers[VALUE_COUNT]);
        grid = spread_rows(s, &grid, &splits);
        rows = splits.data[length_of(&splits) - 1].i;
    }
    PUSH(s->scope, *s->out, grid);
    /* Sizes reach the next stage as shapes, so each inner axis gets an empty tensor that has its
     * size. */
    for (int axis = 0; axis < (int)s->numbers[INNER_RANK]; axis++) {
        int size = asked_size(&s->in[0], grid.shape.rank + axis, -1);
        stage_output(s, size < 0 ? SHAPE(0) : SHAPE(0, size));
    }
}

static Stage layout_stage(Call *c, const Node *values)
{
    enum { ROW_SPLITS, VALUE_ROWIDS, FIRST_DIM_SIZE };
    static const char *const names[] = {"ROW_SPLITS", "VALUE_ROWIDS", "FIRST_DIM_SIZE"};
    const AttrValue *types = attr(c, "rowPartitionTypes");
    NodeList partitions = c->list[3];
    require(c, types->count == partitions.count && partitions.count <= MAX_RANK, ERR_INVALID_ATTR,
            "rowPartitionTypes must have one entry for each of at most %d rowPartitionTensors",
            MAX_RANK);
    Stage stage = {lay_out,
                   values->shape.rank,
                   {[VALUE_COUNT] = values->shape.dim[0], [INNER_RANK] = values->shape.rank - 1}};
    int level = 0;
    for (int type = 0; type < types->count; type++) {
        int kind = name_index(c->scope, types->strings[type], names, COUNT_OF(names),
                              "rowPartitionTypes", "value");
        require(c,
                level ? kind != FIRST_DIM_SIZE
                      : kind == ROW_SPLITS || (kind == FIRST_DIM_SIZE && partitions.count > 1 &&
                                               partitions.at[0]->size == 1),
                ERR_INVALID_ATTR,
                "the partitions must start with ROW_SPLITS, or with one FIRST_DIM_SIZE and go on");
        stage.numbers[HAS_FIRST_SIZE] += kind == FIRST_DIM_SIZE;
        stage.numbers[ROW_ID_LEVELS] += (kind == VALUE_ROWIDS) << level++;
    }
    return stage;
}

static Node *ragged_to_tensor(Graph *g, Call *c)
{
    Node *values = input_of_rank(c, 1, 1, MAX_RANK), *shape = input_of_rank(c, 0, 0, 1);
    Stage stage = layout_stage(c, values);
    int rank = c->list[3].count - (int)stage.numbers[HAS_FIRST_SIZE] + values->shape.rank;
    blame_input(c, 0);
    require(c, shape->shape.rank == 0 || shape->size == 0 || shape->size == rank,
            ERR_SHAPE_MISMATCH, "shape has %d sizes, but the ragged tensor has %d axes",
            shape->size, rank);
    Node *const *found = staged(c, stage, stage_inputs(c, shape, c->list[3]), c->list[3].count + 1);
    if (!found)
        return NULL;
    Node *grid = found[0];
    Shape column = grid->shape;
    for (int axis = 1; axis < values->shape.rank; axis++) {
        require(
            c, found[axis]->shape.rank == 1 || found[axis]->shape.dim[1] == values->shape.dim[axis],
            ERR_SHAPE_MISMATCH, "shape asks for %d where axis %d of values has %d",
            found[axis]->shape.dim[1], axis, values->shape.dim[axis]);
        shape_push(g, &column, 1);
    }
    Node *taken = take(g, values, grid, 0),
         *absent = reshape(g, less(g, grid, like(g, grid, 0)), column);
    return where(g, absent, broadcast(g, blame_input(c, 2), taken->shape), taken);
}

// clang-format off
const Op RAGGED_OPS[] = {
    {"RaggedGather", "Rows of a ragged tensor. Outputs: the splits of each ragged axis, then the values.", ragged_gather,
     {{"paramsNestedSplits", INDEX | MANY}, {"paramsDenseValues", AS_IS}, {"indices", INDEX}}, {{"outputRaggedRank", ATTR_INT, MAY_BE_ABSENT}}},
    {"RaggedRange", "A Range for each row. Outputs: splits and values.", ragged_range, {{"starts", NUMBER}, {"limits", NUMBER}, {"deltas", NUMBER}}},
    {"RaggedTensorToTensor", "Pads or cuts a ragged tensor to a shape, in which -1 fits the data.", ragged_to_tensor,
     {{"shape", INDEX}, {"values", PROMOTED}, {"defaultValue", PROMOTED}, {"rowPartitionTensors", INDEX | MANY}}, {{"rowPartitionTypes", ATTR_STRINGS}}},
    {0},
};
// clang-format on
