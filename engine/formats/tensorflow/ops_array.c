/* Ops that make tensors, describe them, or move their elements by a fixed rule. */
#include "engine/formats/tensorflow/graph_row.h"
#include "engine/graph/sequence.h"
#include "engine/ops/attrs.h"
#include "engine/ops/tensorflow.h"

static Node *shapes(Graph *g, Lowering *l)
{
    DType dtype = dtype_part(node_dtype(l, "out_type", DT_INT32));
    for (int i = 0; i < graph_node_of(l)->data_inputs; i++) {
        const Shape *shape = &lowering_input(l, i)->shape;
        Tensor sizes = {DT_INT32, SHAPE(shape->rank), (Word *)shape->dim};
        lowering_output(l, cast(g, constant(g, &sizes), dtype));
    }
    return NULL;
}

static Node *size_op(Graph *g, Lowering *l)
{
    return fill(g, DT_INT32, SCALAR, lowering_input(l, 0)->size);
}

static Node *rank_op(Graph *g, Lowering *l)
{
    return fill(g, DT_INT32, SCALAR, lowering_input(l, 0)->shape.rank);
}

/* The length is worked out in the dtype, so that of 0, 0.3 and 0.1 is 3 in float32. */
static Node *range(Graph *g, Call *c)
{
    DType dtype = c->in[0]->dtype;
    Number given[3];
    for (int i = 0; i < 3; i++) {
        require(c, blame_input(c, i)->size == 1, ERR_SHAPE_MISMATCH,
                "a range takes single numbers");
        const Word *value = known_value(g, c->host, c->in[i]);
        if (!value)
            return NULL;
        given[i] = element_number(dtype, value, 0);
    }
    Number start = given[0], limit = given[1], delta = given[2];
    Number steps = dtype_is_integer(dtype) ? (limit - start) / delta
                   : dtype == DT_FLOAT64   ? ((double)limit - (double)start) / (double)delta
                                           : ((float)limit - (float)start) / (float)delta;
    /* A shape error, since the bounds often come from sizes. */
    require(c, isfinite(steps) && steps >= 0, ERR_SHAPE_MISMATCH,
            "steps of %Lg do not lead from %Lg to %Lg", delta, start, limit);
    Shape shape = SCALAR;
    shape_push(g, &shape, (int64_t)fminl(ceill(steps), INT32_MAX));
    Node *distance = scale(g, cast(g, positions(g, shape), dtype), delta);
    return offset(g, dtype_is_float(dtype) ? unfused(g, distance) : distance, start);
}

static Node *lin_space(Graph *g, Call *c)
{
    Node *start = input_of_rank(c, 0, 0, 0), *stop = input_of_rank(c, 1, 0, 0);
    int last = attr_at_least(c, "num", 1) - 1;
    Shape shape = SCALAR;
    shape_push(g, &shape, last + 1);
    Node *i = positions(g, shape),
         *step = divide(g, sub(g, stop, start), like(g, start, MAX(last, 1)));
    Node *y = add(g, start, unfused(g, mul(g, step, cast(g, i, start->dtype))));
    return last ? where(g, equal(g, i, like(g, i, last)), stop, y) : y;
}

static Node *one_hot(Graph *g, Lowering *l)
{
    Node *marks = first_of(row_apply(l, (ValueList){&(Value){lowering_input(l, 0)}, 1},
                                     WITH({"dtype", a_string("bool")})));
    if (!marks)
        return NULL;
    int last = marks->shape.rank - 1, axis = node_int(l, "axis", -1);
    require(l, axis >= -1 && axis <= last, ERR_INVALID_MODEL, "the axis %d does not exist", axis);
    lowering_input(l, 3);
    Value operands[] = {{move_axis(g, marks, last, axis < 0 ? last : axis)}, l->in[2], l->in[3]};
    l->outputs = lowering_call(l, "Select", operands, COUNT_OF(operands), NO_ATTRS);
    return NULL;
}

/* A narrow float takes only the bits that it holds, since rounding could reach 1. */
static Node *random_uniform(Graph *g, Lowering *l)
{
    Node *u = first_of(row_apply(l, row_operands(l), NO_ATTRS));
    DType dtype = node_dtype(l, "dtype", DT_FLOAT32);
    if (!u || !dtype_is_narrow(dtype))
        return u;
    double levels = dtype == DT_FLOAT16 ? 1024 : 128;
    return scale(g, apply(g, FN_floor, scale(g, u, levels)), 1 / levels);
}

/* Without a list of axes, all those of size 1. */
static Node *squeeze_op(Graph *g, Call *c)
{
    const Shape *shape = &c->in[0]->shape;
    Ints listed = attr_ints(c, "axes");
    Axes axes = 0;
    for (int axis = 0; axis < shape->rank; axis++)
        axes |= listed.count == 0 && shape->dim[axis] == 1 ? AXIS(axis) : 0;
    for (int i = 0; i < listed.count; i++) {
        int given = listed.at[i], axis = given < 0 ? given + shape->rank : given;
        require(c, axis >= 0 && axis < shape->rank && shape->dim[axis] == 1, ERR_SHAPE_MISMATCH,
                "axis %d of shape %s cannot be squeezed", given, shape_text(c->scope, shape));
        axes |= AXIS(axis);
    }
    return squeeze(g, c->in[0], axes);
}

/* Zeros pad each part of a complex tensor alike. */
static Node *pad_with_zeros(Graph *g, Lowering *l)
{
    (void)g;
    Node *real = lowering_input(l, 0), *parts[] = {real, l->in[0].imag};
    for (int i = 0; i < COUNT_OF(parts) && parts[i] && !l->host->pending; i++)
        parts[i] = first_of(row_apply(l, (ValueList){&(Value){parts[i]}, 1}, NO_ATTRS));
    if (!l->host->pending)
        PUSH(l->scope, l->outputs, (Value){parts[0], parts[1]});
    return NULL;
}

static Node *space_to_depth(Graph *g, Call *c)
{
    const int *size = input_of_rank(c, 0, 4, 4)->shape.dim;
    int block = attr_at_least(c, "blockSize", 1), rows = size[1] / block, columns = size[2] / block;
    require(c, rows * block == size[1] && columns * block == size[2], ERR_SHAPE_MISMATCH,
            "%d by %d pixels do not divide into blocks of %d", size[1], size[2], block);
    Shape shape = SHAPE(size[0], rows, columns);
    shape_push(g, &shape, shape_size(&SHAPE(block, block, size[3])));
    Node *blocks = reshape(g, c->in[0], SHAPE(size[0], rows, block, columns, block, size[3]));
    return reshape(g, move_axis(g, blocks, 2, 3), shape);
}

static Node *roll(Graph *g, Call *c)
{
    Node *x = c->in[0], *shifts = reshape(g, input_of_rank(c, 1, 0, 1), SHAPE(c->in[1]->size));
    Ints axes = attr_ints_of(c, "axis", shifts->size, -MAX_RANK);
    for (int i = 0; i < axes.count; i++) {
        int axis = checked_axis(c, axes.at[i], x->shape.rank), length = x->shape.dim[axis];
        Node *from = sub(g, positions(g, SHAPE(length)), slice_axis(g, shifts, 0, i, 1));
        x = take(g, x, apply2(g, FN_modulo, from, like(g, from, length)), axis);
    }
    return x;
}

static Node *reverse_sequence(Graph *g, Call *c)
{
    Node *x = c->in[0];
    int batch = attr_axis(c, "batch", x->shape.rank), time = attr_axis(c, "time", x->shape.rank);
    require(c, batch != time, ERR_INVALID_ATTR, "batch_dim and seq_dim must differ");
    int count = x->shape.dim[batch], steps = x->shape.dim[time];
    require(c, input_of_rank(c, 1, 1, 1)->size == count, ERR_SHAPE_MISMATCH,
            "there are %d lengths for %d sequences", c->in[1]->size, count);
    Node *lengths = reshape(g, checked_indices(g, c, 1, c->in[1], steps + 1), SHAPE(count, 1));
    Node *step = positions(g, SHAPE(steps));
    Node *from = where(g, less(g, step, lengths), sub(g, offset(g, lengths, -1), step), step);
    time += time < batch;
    x = move_axis(g, move_axis(g, x, batch, 0), time, 1);
    x = reshape(g, gather_rows(g, around(g, x, 1, 2), from), x->shape);
    return move_axis(g, move_axis(g, x, 1, time), 0, batch);
}

/* Each element's column minus its row. */
static Node *diagonal_numbers(Graph *g, Shape matrices)
{
    Shape shape = SHAPE(matrices.dim[matrices.rank - 2], matrices.dim[matrices.rank - 1]);
    return sub(g, iota(g, shape, 1), iota(g, shape, 0));
}

/* A negative count keeps that whole triangle. */
static Node *band_part(Graph *g, Call *c)
{
    Node *x = input_of_rank(c, 0, 2, MAX_RANK), *above = diagonal_numbers(g, x->shape);
    for (int i = 1; i <= 2; i++) {
        Node *count = input_of_rank(c, i, 0, 0), *distance = i == 1 ? neg(g, above) : above;
        x = only_if(
            g, logical_or(g, less(g, count, like(g, count, 0)), less_equal(g, distance, count)), x);
    }
    return x;
}

static int diagonal_number(Call *c)
{
    Ints k = attr_ints_of(c, "k", ANY_COUNT, -MAX_ELEMENTS);
    require(c, k.count == 1 || (k.count == 2 && k.at[0] == k.at[1]), ERR_UNSUPPORTED_MODEL,
            "a band of several diagonals is not supported");
    return MIN(k.at[0], MAX_ELEMENTS);
}

/* Also as the shape of that diagonal of each matrix. */
static Shape diagonal_shape(Graph *g, Call *c, Shape matrices, int k)
{
    int rows = matrices.dim[matrices.rank - 2], columns = matrices.dim[matrices.rank - 1];
    require(c, k == 0 || (k > -rows && k < columns), ERR_SHAPE_MISMATCH,
            "a matrix of %d by %d has no diagonal %d", rows, columns, k);
    Shape shape = shape_without(matrices, 3U << (matrices.rank - 2));
    shape_push(g, &shape, MIN(rows + MIN(k, 0), columns - MAX(k, 0)));
    return shape;
}

static Node *diagonal_of(Graph *g, Call *c, Node *x, int k)
{
    int rank = x->shape.rank, columns = x->shape.dim[rank - 1];
    Shape shape = diagonal_shape(g, c, x->shape, k);
    Node *flat = squeeze(g, around(g, x, rank - 2, rank), AXIS(2));
    IndexMap map = map_aligned(SHAPE(flat->shape.dim[0], shape.dim[rank - 2]), flat->shape);
    map.offset[1] = k >= 0 ? k : -k * columns;
    map.step[1][1] = columns + 1;
    return reshape(g, view(g, flat, &map), shape);
}

static Node *with_diagonal(Graph *g, Call *c, Node *x, Node *diagonal, int k)
{
    int rank = x->shape.rank;
    Shape shape = diagonal_shape(g, c, x->shape, k);
    require(c, shape_equal(&shape, &diagonal->shape), ERR_SHAPE_MISMATCH,
            "the diagonal must have shape %s, not %s", shape_text(c->scope, &shape),
            shape_text(c->scope, &diagonal->shape));
    /* From the main diagonal up, element i lies in row i. Below, it lies in column i. */
    diagonal = with_length(g, diagonal, x->shape.dim[k >= 0 ? rank - 2 : rank - 1]);
    diagonal =
        reshape(g, diagonal, shape_inserting(g, diagonal->shape, k >= 0 ? rank - 1 : rank - 2, 1));
    Node *numbers = diagonal_numbers(g, x->shape);
    return where(g, equal(g, numbers, like(g, numbers, k)), diagonal, x);
}

static Node *matrix_diag_part(Graph *g, Call *c)
{
    return diagonal_of(g, c, input_of_rank(c, 0, 2, MAX_RANK), diagonal_number(c));
}

static Node *matrix_set_diag(Graph *g, Call *c)
{
    return with_diagonal(g, c, input_of_rank(c, 0, 2, MAX_RANK), c->in[1], diagonal_number(c));
}

/* A size of -1 is the least that holds the diagonal. If both are, the matrix is square. */
static Node *matrix_diag(Graph *g, Call *c)
{
    Node *diagonal = input_of_rank(c, 0, 1, MAX_RANK), *padding = input_of_rank(c, 1, 0, 0);
    int last = diagonal->shape.rank - 1, k = diagonal_number(c);
    int64_t length = diagonal->shape.dim[last], rows = attr_at_least(c, "rows", -1),
            columns = attr_at_least(c, "columns", -1);
    bool square = rows < 0 && columns < 0;
    Shape shape = shape_without(diagonal->shape, AXIS(last));
    shape_push(g, &shape, rows >= 0 ? rows : length + (square || k < 0 ? MAX(k, -k) : 0));
    shape_push(g, &shape, columns >= 0 ? columns : length + (square || k > 0 ? MAX(k, -k) : 0));
    return with_diagonal(g, c, broadcast(g, padding, shape), diagonal, k);
}

/* The inverse of Diag. */
static Node *diag_part(Graph *g, Call *c)
{
    Node *x = input_of_rank(c, 0, 2, MAX_RANK);
    Axes first_half = AXIS(x->shape.rank / 2) - 1;
    Shape shape = shape_without(x->shape, ~first_half), rest = shape_without(x->shape, first_half);
    require(c, shape_equal(&shape, &rest), ERR_SHAPE_MISMATCH, "the halves of the shape %s differ",
            shape_text(c->scope, &x->shape));
    int size = (int)shape_size(&shape);
    return reshape(g, diagonal_of(g, c, reshape(g, x, SHAPE(size, size)), 0), shape);
}

/* Whether a StridedSlice takes one index or all along each axis that it lists, as x[:, i] does. */
static bool only_indexes(Lowering *l, int axes)
{
    int shrunk = node_int(l, "shrink_axis_mask", 0),
        whole = node_int(l, "begin_mask", 0) & node_int(l, "end_mask", 0);
    return axes <= lowering_input(l, 0)->shape.rank && !l->in[0].imag &&
           !node_int(l, "ellipsis_mask", 0) && !node_int(l, "new_axis_mask", 0) &&
           (~(unsigned)(shrunk | whole) & (AXIS(axes) - 1)) == 0;
}

/* Indices that differ between a loop's steps are looked up, so that the loop need not be unrolled.
 * What is left is the same slice with every index 0. */
static Node *strided_slice(Graph *g, Lowering *l)
{
    enum { SLICED, BEGIN, END, INPUTS = 4 };
    Node *begin = graph_node_of(l)->data_inputs == INPUTS ? lowering_input(l, BEGIN) : NULL;
    if (!begin || !begin->open || begin->shape.rank != 1 || !only_indexes(l, begin->size))
        return as_written(g, l);
    Value *in = scope_copy(l->scope, l->in, (size_t)l->node->input_count * sizeof *in);
    Node **x = &in[SLICED].real;
    for (int axis = 0; axis < begin->size; axis++) {
        if (!((unsigned)node_int(l, "shrink_axis_mask", 0) & AXIS(axis)))
            continue;
        Node *index = cast(g, slice_axis(g, begin, 0, axis, 1), DT_INT32);
        index = where(g, less(g, index, like(g, index, 0)), offset(g, index, (*x)->shape.dim[axis]),
                      index);
        *x = OP(l, "GatherV2", IN(*x, index), WITH({"axis", a_number(axis)}));
    }
    in[BEGIN].real = like(g, begin, 0);
    in[END].real = like(g, begin, 1);
    l->in = in;
    return as_written(g, l);
}

// clang-format off
#define SHAPE_FROM(i) {{"shape", FROM_INPUT(i)}}
#define DIAGONAL {"k", ATTR_INTS}
/* "align" places the shorter diagonals of a band. */
#define ONE_DIAGONAL .reads = "align"

const GraphOp GRAPH_ARRAY_OPS[] = {
    {"Shape", 1, .lower = shapes, .reads = "out_type"},
    {"ShapeN", ANY_INPUTS, .lower = shapes, .reads = "out_type"},
    {"Size", 1, .lower = size_op, .results = {TYPE_IN("out_type", DT_INT32)}},
    {"Rank", 1, .lower = rank_op},
    {"BroadcastArgs", 2, .results = {TYPE_IN("T", DT_INT32)}},

    {"ZerosLike", 1}, {"OnesLike", 1},
    {"Fill", 2, SHAPE_FROM(0), "BroadcastTo"},
    {"Range", 3, OWN(range, {{"start", NUMBER}, {"limit", NUMBER}, {"delta", NUMBER}})},
    {"LinSpace", 3, {{"num", FROM_INPUT(2)}}, OWN(lin_space, {{"start", FLOAT}, {"stop", FLOAT}}, {{"num", ATTR_INT}})},
    {"OneHot", 4, {{"depth", FROM_INPUT(1)}}, .lower = one_hot, .reads = "axis"},
    {"RandomUniform", 1, SHAPE_FROM(0), .lower = random_uniform, .results = {TYPE_IN("dtype", DT_FLOAT32)}},
    {"RandomStandardNormal", 1, SHAPE_FROM(0), .results = {TYPE_IN("dtype", DT_FLOAT32)}},
    {"Multinomial", 2, {{"numSamples", FROM_INPUT(1)}}, .results = {TYPE_IN("output_dtype", DT_INT64)}},

    {"Reshape", 2, SHAPE_FROM(1)},
    {"BroadcastTo", 2, SHAPE_FROM(1)},
    {"Squeeze", 1, {{"axes", FROM_ATTR("squeeze_dims")}}, OWN(squeeze_op, {{"input", EACH_PART}}, {{"axes", ATTR_INTS, MAY_BE_ABSENT}})},
    {"ExpandDims", 2, {{"dim", FROM_INPUT(1)}}},
    {"Transpose", 2, {{"perm", FROM_INPUT(1)}}},
    {"Tile", 2, {{"reps", FROM_INPUT(1)}}},
    {"ReverseV2", 2, {{"dims", FROM_INPUT(1)}}, "Reverse"},
    {"ReverseSequence", 2, {{"batch", FROM_ATTR("batch_dim")}, {"time", FROM_ATTR("seq_dim")}},
     OWN(reverse_sequence, {{"input", EACH_PART}, {"seq_lengths", INDEX}}, {{"batch", ATTR_INTS, OR_NUMBER(0)}, {"time", ATTR_INTS}})},
    {"Roll", 3, {{"axis", FROM_INPUT(2)}}, OWN(roll, {{"input", EACH_PART}, {"shift", INDEX}}, {{"axis", ATTR_INTS}})},

    {"Slice", 3, {{"begin", FROM_INPUT(1)}, {"size", FROM_INPUT(2)}}},
    {"StridedSlice", 4, {{"begin", FROM_INPUT(1)}, {"end", FROM_INPUT(2)}, {"strides", FROM_INPUT(3)},
        {"beginMask", FROM_ATTR("begin_mask")}, {"endMask", FROM_ATTR("end_mask")},
        {"ellipsisMask", FROM_ATTR("ellipsis_mask")}, {"newAxisMask", FROM_ATTR("new_axis_mask")},
        {"shrinkAxisMask", FROM_ATTR("shrink_axis_mask")}}, .lower = strided_slice},
    {"ConcatV2", ANY_INPUTS, {{"axis", FROM_INPUT(-1)}}, "Concat"},
    {"Concat", ANY_INPUTS, {{"axis", FROM_INPUT(0)}}},
    {"Pack", ANY_INPUTS, {{"axis", FROM_ATTR("axis")}}},
    {"Unpack", 1, {{"axis", FROM_ATTR("axis")}}},
    {"Split", 2, {{"axis", FROM_INPUT(0)}, {"numOrSizeSplits", FROM_ATTR("num_split")}}},
    /* "num_split" repeats the number of sizes. */
    {"SplitV", 3, {{"numOrSizeSplits", FROM_INPUT(1)}, {"axis", FROM_INPUT(2)}}, .reads = "num_split"},

    {"Pad", 2, {{"paddings", FROM_INPUT(1)}}, .lower = pad_with_zeros},
    {"PadV2", 3, {{"paddings", FROM_INPUT(1)}, {"constantValue", FROM_INPUT(2)}}},
    {"MirrorPad", 2, {{"paddings", FROM_INPUT(1)}, {"mode", FROM_ATTR("mode"), .filter = lower_case}}},
    {"SpaceToBatchND", 3, {{"blockShape", FROM_INPUT(1)}, {"paddings", FROM_INPUT(2)}}},
    {"BatchToSpaceND", 3, {{"blockShape", FROM_INPUT(1)}, {"crops", FROM_INPUT(2)}}},
    {"DepthToSpace", 1, {{"blockSize", FROM_ATTR("block_size")}, {"dataFormat", FROM_ATTR("data_format")}}},
    {"SpaceToDepth", 1, {{"blockSize", FROM_ATTR("block_size")}}, .lower = channels_last, .reads = "data_format",
     OWN(space_to_depth, {{"input", EACH_PART}}, {{"blockSize", ATTR_INT}})},

    {"Diag", 1},
    {"DiagPart", 1, OWN(diag_part, {{"input", EACH_PART}})},
    {"MatrixBandPart", 3, OWN(band_part, {{"input", EACH_PART}, {"num_lower", INDEX}, {"num_upper", INDEX}})},
    {"MatrixDiagV3", 5, {{"k", FROM_INPUT(1)}, {"rows", FROM_INPUT(2)}, {"columns", FROM_INPUT(3)}}, ONE_DIAGONAL,
     OWN(matrix_diag, {{"diagonal", PROMOTED | EACH_PART}, {"padding_value", PROMOTED | EACH_PART}}, {DIAGONAL, {"rows", ATTR_INT}, {"columns", ATTR_INT}})},
    {"MatrixDiagPartV3", 3, {{"k", FROM_INPUT(1)}}, ONE_DIAGONAL,
     OWN(matrix_diag_part, {{"input", EACH_PART}, {"padding_value", COMPLEX}}, {DIAGONAL})},
    {"MatrixSetDiagV3", 3, {{"k", FROM_INPUT(2)}}, ONE_DIAGONAL,
     OWN(matrix_set_diag, {{"input", PROMOTED | EACH_PART}, {"diagonal", PROMOTED | EACH_PART}}, {DIAGONAL})},
    {0},
};
// clang-format on
