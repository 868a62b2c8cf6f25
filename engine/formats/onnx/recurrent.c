/* RNN, GRU and LSTM. */
#include "engine/ops/recurrent.h"
#include "engine/formats/onnx/activations.h"

enum { X, W, R, BIAS, LENGTHS, FIRST_H, FIRST_C, PEEPHOLES };

typedef struct {
    OnnxCall *c;
    int index, count, units;
} Direction;

static Node *activate(Graph *g, const RecurrentCell *cell, Node *x, CellActivation role)
{
    const Direction *direction = cell->context;
    OnnxCall *c = direction->c;
    if (onnx_attribute(c->node, "clip") && role != OF_MEMORY) {
        double limit = onnx_float(c, "clip", 0);
        require(c, limit > 0, ERR_INVALID_MODEL, "clip must be positive");
        x = clip(g, x, -limit, limit);
    }
    if (!onnx_attribute(c->node, "activations"))
        return apply(g, role == OF_GATE ? FN_sigmoid : FN_tanh, x);
    /* The attribute lists each direction's, in the order of the roles that the cell has. */
    int place = cell->kind == CELL_SIMPLE ? direction->index
                                          : direction->index * (cell->kind - 1) + (int)role;
    return onnx_named_activation(g, c, x, place);
}

static Node *multiply(Graph *g, const RecurrentCell *cell, Node *h, Node *kernel)
{
    (void)g;
    const Direction *direction = cell->context;
    return OP(direction->c->l, "MatMul", IN(h, kernel), NO_ATTRS);
}

/* Between the op's layout and that with the batch second. */
static Node *relaid(Graph *g, OnnxCall *c, Node *x)
{
    return onnx_int(c, "layout", 0) ? move_axis(g, x, 0, 1) : x;
}

/* This direction's part of an input, which has the given shape. NULL if the input is absent. */
static Node *part_of(Graph *g, const Direction *direction, int input, Shape shape)
{
    OnnxCall *c = direction->c;
    if (!c->x[input])
        return NULL;
    Shape wanted = shape_inserting(g, shape, 0, direction->count);
    Node *x = onnx_input(c, input, wanted.rank, wanted.rank);
    x = input == FIRST_H || input == FIRST_C ? relaid(g, c, x) : x;
    require(c, shape_equal(&x->shape, &wanted), ERR_SHAPE_MISMATCH,
            "input %d has shape %s, which does not fit the others", input,
            shape_text(c->scope, &c->x[input]->shape));
    return reshape(g, slice_axis(g, x, 0, direction->index, 1), shape);
}

/* Whether each time is within its sequence's length, as [time, batch, 1]. NULL if all are. */
static Node *within_lengths(Graph *g, OnnxCall *c, int steps, int batch)
{
    if (!c->x[LENGTHS])
        return NULL;
    Node *lengths = onnx_reshape(c, c->x[LENGTHS], SHAPE(batch, 1));
    return less(g, cast(g, iota(g, SHAPE(steps, 1, 1), 0), lengths->dtype), lengths);
}

/* Returns [time, batch, units]. */
static Node *run_direction(Graph *g, Direction *direction, Node *x, bool backwards, CellState *last)
{
    OnnxCall *c = direction->c;
    int steps = onnx_size(c, x->shape.dim[0], 1), batch = x->shape.dim[1], units = direction->units,
        width = onnx_size(c, (Number)c->variant * units, 1);
    Node *kernel = part_of(g, direction, W, SHAPE(width, x->shape.dim[2])),
         *bias = part_of(g, direction, BIAS, SHAPE(2 * width));
    RecurrentCell cell = {
        c->variant,
        units,
        multiply,
        activate,
        direction,
        .kernel = move_axis(g, part_of(g, direction, R, SHAPE(width, units)), 0, 1),
        .bias = bias ? slice_axis(g, bias, 0, width, width) : NULL,
        .places = {.input = 0, .output = 1, .forget = 2, .candidate = 3},
        .peepholes = part_of(g, direction, PEEPHOLES, SHAPE(3 * units)),
        .coupled = c->variant == CELL_LSTM && onnx_int(c, "input_forget", 0),
        .reset_after = c->variant == CELL_GRU && onnx_int(c, "linear_before_reset", 0)};

    Shape shape = SHAPE(batch, units);
    Node *zeros = fill(g, x->dtype, shape, 0);
    last->h = c->x[FIRST_H] ? part_of(g, direction, FIRST_H, shape) : zeros;
    last->c = c->x[FIRST_C]             ? part_of(g, direction, FIRST_C, shape)
              : c->variant == CELL_LSTM ? zeros
                                        : NULL;

    Axes reversed = backwards ? AXIS(0) : 0;
    Node *fed = OP(c->l, "MatMul", IN(reverse(g, x, reversed), kernel),
                   WITH({"transposeB", a_flag(true)})),
         *mask = within_lengths(g, c, steps, batch);
    Recurrence recurrence = {bias ? add(g, fed, slice_axis(g, bias, 0, 0, width)) : fed,
                             mask ? reverse(g, mask, reversed) : NULL, MASKED_IS_ZERO,
                             .traced = true};
    return reverse(g, recurrence_run(g, &cell, recurrence, last), reversed);
}

static Node *recurrent(Graph *g, OnnxCall *c)
{
    enum { FORWARD, REVERSE, BOTH };
    int direction = onnx_choice(c, "direction", "forward reverse bidirectional"),
        count = direction == BOTH ? 2 : 1;
    int units = onnx_input(c, R, 3, 3)->shape.dim[2];
    require(c, onnx_int(c, "hidden_size", units) == units, ERR_SHAPE_MISMATCH,
            "hidden_size is not that of the weights, %d", units);
    Node *x = relaid(g, c, onnx_input(c, X, 3, 3)), *y[2], *h[2], *memory[2];
    for (int i = 0; i < count; i++) {
        CellState last;
        y[i] =
            run_direction(g, &(Direction){c, i, count, units}, x, direction == REVERSE || i, &last);
        h[i] = last.h;
        memory[i] = last.c;
    }
    Node *all = lowering_op(c->l, "Pack", y, count, WITH({"axis", a_number(1)}));
    onnx_output(c, onnx_int(c, "layout", 0) ? move_axis(g, all, 2, 0) : all);
    onnx_output(c, relaid(g, c, lowering_op(c->l, "Pack", h, count, NO_ATTRS)));
    return c->variant == CELL_LSTM
               ? relaid(g, c, lowering_op(c->l, "Pack", memory, count, NO_ATTRS))
               : NULL;
}

#define COMMON                                                                                     \
    "activations activation_alpha activation_beta clip direction hidden_size layout "              \
    "output_sequence"

const OnnxOp ONNX_RECURRENT[] = {
    {"RNN", recurrent, "FFF?FiF", COMMON, CELL_SIMPLE},
    {"GRU", recurrent, "FFF?FiF", COMMON " linear_before_reset", CELL_GRU},
    {"LSTM", recurrent, "FFF?FiFFF", COMMON " input_forget", CELL_LSTM},
    {0},
};
