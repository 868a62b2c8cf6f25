/* RNN, GRU and LSTM, as loops over time. What the input adds to the gates does not depend on the
 * state, so it is one product for all steps. */
#include "engine/formats/onnx/activations.h"

enum { SIMPLE = 1, GRU = 3, LSTM = 4 }; /* by their number of gates */
enum { X, W, R, BIAS, LENGTHS, FIRST_H, FIRST_C, PEEPHOLES };

typedef struct {
    Node *h, *c; /* only an LSTM has c */
} State;

/* One direction. */
typedef struct {
    OnnxCall *c;
    int index, count, units;
    Node *recurrent, *recurrent_bias, *peepholes;
} Cell;

static Node *gates_of(Graph *g, const Cell *cell, Node *all, int first, int count)
{
    return slice_axis(g, all, all->shape.rank - 1, first * cell->units, count * cell->units);
}

/* `role` counts among one direction's activations. */
static Node *activate(Graph *g, const Cell *cell, Node *x, int role)
{
    OnnxCall *c = cell->c;
    int roles = c->variant == SIMPLE ? 1 : c->variant - 1;
    if (onnx_attribute(c->node, "clip") && role < 2) { /* an LSTM's memory is not clipped */
        double limit = onnx_float(c, "clip", 0);
        require(c, limit > 0, ERR_INVALID_MODEL, "clip must be positive");
        x = clip(g, x, -limit, limit);
    }
    if (onnx_attribute(c->node, "activations"))
        return onnx_named_activation(g, c, x, cell->index * roles + role);
    return apply(g, role || roles == 1 ? FN_tanh : FN_sigmoid, x);
}

static Node *from_state(Graph *g, const Cell *cell, Node *h, int first, int count)
{
    Node *y =
        OP(cell->c->l, "MatMul", IN(h, gates_of(g, cell, cell->recurrent, first, count)), NO_ATTRS);
    return cell->recurrent_bias ? add(g, y, gates_of(g, cell, cell->recurrent_bias, first, count))
                                : y;
}

static Node *gate(Graph *g, const Cell *cell, Node *sums, int which, Node *seen)
{
    Node *x = gates_of(g, cell, sums, which, 1);
    return activate(
        g, cell,
        cell->peepholes ? add(g, x, mul(g, seen, gates_of(g, cell, cell->peepholes, which, 1))) : x,
        0);
}

static State lstm_step(Graph *g, const Cell *cell, Node *x, State state)
{
    enum { INPUT, OUTPUT, FORGET, CANDIDATE };
    Node *sums = add(g, x, from_state(g, cell, state.h, 0, LSTM));
    Node *candidate = activate(g, cell, gates_of(g, cell, sums, CANDIDATE, 1), 1);
    Node *admitted = gate(g, cell, sums, INPUT, state.c),
         *kept = onnx_int(cell->c, "input_forget", 0) ? sub(g, like(g, admitted, 1), admitted)
                                                      : gate(g, cell, sums, FORGET, state.c);
    Node *c = add(g, mul(g, kept, state.c), mul(g, admitted, candidate));
    return (State){mul(g, gate(g, cell, sums, OUTPUT, c), activate(g, cell, c, 2)), c};
}

static State gru_step(Graph *g, const Cell *cell, Node *x, State state)
{
    enum { UPDATE, RESET, CANDIDATE };
    bool reset_after = onnx_int(cell->c, "linear_before_reset", 0);
    Node *recalled = from_state(g, cell, state.h, 0, reset_after ? GRU : CANDIDATE);
    Node *sums =
        add(g, gates_of(g, cell, x, 0, CANDIDATE), gates_of(g, cell, recalled, 0, CANDIDATE));
    Node *reset = gate(g, cell, sums, RESET, NULL);
    Node *past = reset_after ? mul(g, reset, gates_of(g, cell, recalled, CANDIDATE, 1))
                             : from_state(g, cell, mul(g, reset, state.h), CANDIDATE, 1);
    Node *candidate = activate(g, cell, add(g, gates_of(g, cell, x, CANDIDATE, 1), past), 1);
    return (State){
        add(g, candidate, mul(g, gate(g, cell, sums, UPDATE, NULL), sub(g, state.h, candidate)))};
}

static State step(Graph *g, const Cell *cell, Node *x, State state)
{
    if (cell->c->variant == SIMPLE)
        return (State){activate(g, cell, add(g, x, from_state(g, cell, state.h, 0, 1)), 0)};
    return (cell->c->variant == GRU ? gru_step : lstm_step)(g, cell, x, state);
}

/* Between the op's layout and that with the batch second. */
static Node *relaid(Graph *g, OnnxCall *c, Node *x)
{
    return onnx_int(c, "layout", 0) ? move_axis(g, x, 0, 1) : x;
}

/* This direction's part of an input, which has the given shape. NULL if the input is absent. */
static Node *part_of(Graph *g, const Cell *cell, int input, Shape shape)
{
    OnnxCall *c = cell->c;
    if (!c->x[input])
        return NULL;
    Shape wanted = shape_inserting(g, shape, 0, cell->count);
    Node *x = onnx_input(c, input, wanted.rank, wanted.rank);
    x = input == FIRST_H || input == FIRST_C ? relaid(g, c, x) : x;
    require(c, shape_equal(&x->shape, &wanted), ERR_SHAPE_MISMATCH,
            "input %d has shape %s, which does not fit the others", input,
            shape_text(c->scope, &c->x[input]->shape));
    return reshape(g, slice_axis(g, x, 0, cell->index, 1), shape);
}

/* x is what the input adds at each time. Past the end of a sequence the state stays, and the output
 * is 0. Replaces the first state by the last. */
static Node *run_steps(Graph *g, const Cell *cell, Node *x, bool backwards, State *state)
{
    OnnxCall *c = cell->c;
    Loop loop = loop_begin(g, checked_steps(g, onnx_size(c, x->shape.dim[0], 1)));
    State now = {loop_carry(&loop, state->h), state->c ? loop_carry(&loop, state->c) : NULL};
    Node *time = backwards ? offset(g, neg(g, loop_step(&loop)), loop.steps - 1) : loop_step(&loop);
    State next = step(g, cell, row_at(g, x, time), now);
    Node *y = next.h;
    if (c->x[LENGTHS]) {
        Node *lengths = onnx_reshape(c, c->x[LENGTHS], SHAPE(x->shape.dim[1], 1)),
             *inside = less(g, cast(g, time, lengths->dtype), lengths);
        y = only_if(g, inside, y);
        next = (State){where(g, inside, next.h, now.h),
                       now.c ? where(g, inside, next.c, now.c) : NULL};
    }
    loop_set_next(&loop, now.h, next.h);
    if (now.c)
        loop_set_next(&loop, now.c, next.c);
    Node *lasts[] = {next.h, next.c};
    loop_end(&loop, (NodeList){lasts, now.c ? 2 : 1}, (NodeList){&y, 1});
    *state = (State){lasts[0], lasts[1]};
    return backwards ? reverse(g, y, AXIS(0)) : y;
}

/* Returns [time, batch, units]. */
static Node *run_direction(Graph *g, Cell *cell, Node *x, bool backwards, State *last)
{
    OnnxCall *c = cell->c;
    int batch = x->shape.dim[1], width = onnx_size(c, (Number)c->variant * cell->units, 1);
    Node *kernel = part_of(g, cell, W, SHAPE(width, x->shape.dim[2])),
         *bias = part_of(g, cell, BIAS, SHAPE(2 * width));
    cell->recurrent = move_axis(g, part_of(g, cell, R, SHAPE(width, cell->units)), 0, 1);
    cell->recurrent_bias = bias ? gates_of(g, cell, bias, c->variant, c->variant) : NULL;
    cell->peepholes = part_of(g, cell, PEEPHOLES, SHAPE(3 * cell->units));
    x = OP(c->l, "MatMul", IN(x, kernel), WITH({"transposeB", a_flag(true)}));
    x = bias ? add(g, x, gates_of(g, cell, bias, 0, c->variant)) : x;

    Shape shape = SHAPE(batch, cell->units);
    Node *zeros = fill(g, x->dtype, shape, 0);
    last->h = c->x[FIRST_H] ? part_of(g, cell, FIRST_H, shape) : zeros;
    last->c = c->x[FIRST_C] ? part_of(g, cell, FIRST_C, shape) : c->variant == LSTM ? zeros : NULL;
    return run_steps(g, cell, x, backwards, last);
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
        State last;
        y[i] = run_direction(g, &(Cell){c, i, count, units}, x, direction == REVERSE || i, &last);
        h[i] = last.h;
        memory[i] = last.c;
    }
    Node *all = lowering_op(c->l, "Pack", y, count, WITH({"axis", a_number(1)}));
    onnx_output(c, onnx_int(c, "layout", 0) ? move_axis(g, all, 2, 0) : all);
    onnx_output(c, relaid(g, c, lowering_op(c->l, "Pack", h, count, NO_ATTRS)));
    return c->variant == LSTM ? relaid(g, c, lowering_op(c->l, "Pack", memory, count, NO_ATTRS))
                              : NULL;
}

#define COMMON                                                                                     \
    "activations activation_alpha activation_beta clip direction hidden_size layout "              \
    "output_sequence"

const OnnxOp ONNX_RECURRENT[] = {
    {"RNN", recurrent, "FFF?FiF", COMMON, SIMPLE},
    {"GRU", recurrent, "FFF?FiF", COMMON " linear_before_reset", GRU},
    {"LSTM", recurrent, "FFF?FiFFF", COMMON " input_forget", LSTM},
    {0},
};
