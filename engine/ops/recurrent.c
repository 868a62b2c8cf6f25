#include "engine/ops/recurrent.h"

#include "engine/ops/host.h"

static Node *gates_of(Graph *g, const RecurrentCell *cell, Node *all, int first, int count)
{
    return slice_axis(g, all, all->shape.rank - 1, first * cell->units, count * cell->units);
}

/* What h adds to some of the gates. */
static Node *from_state(Graph *g, const RecurrentCell *cell, Node *h, int first, int count)
{
    Node *y = cell->multiply(g, cell, h, gates_of(g, cell, cell->kernel, first, count));
    return cell->bias ? add(g, y, gates_of(g, cell, cell->bias, first, count)) : y;
}

static Node *gate(Graph *g, const RecurrentCell *cell, Node *sums, int place, Node *memory)
{
    Node *x = gates_of(g, cell, sums, place, 1);
    if (cell->peepholes)
        x = add(g, x, mul(g, memory, gates_of(g, cell, cell->peepholes, place, 1)));
    return cell->activate(g, cell, x, OF_GATE);
}

static CellState lstm_step(Graph *g, const RecurrentCell *cell, Node *fed, CellState state)
{
    Node *sums = add(g, fed, from_state(g, cell, state.h, 0, CELL_LSTM));
    Node *candidate =
        cell->activate(g, cell, gates_of(g, cell, sums, cell->places.candidate, 1), OF_CANDIDATE);
    Node *admitted = gate(g, cell, sums, cell->places.input, state.c);
    Node *kept = cell->coupled ? sub(g, like(g, admitted, 1), admitted)
                               : gate(g, cell, sums, cell->places.forget, state.c);
    Node *c = add(g, mul(g, kept, state.c), mul(g, admitted, candidate));
    Node *shown = gate(g, cell, sums, cell->places.output, c);
    return (CellState){mul(g, shown, cell->activate(g, cell, c, OF_MEMORY)), c};
}

static CellState gru_step(Graph *g, const RecurrentCell *cell, Node *fed, CellState state)
{
    enum { UPDATE, RESET, CANDIDATE };
    Node *recalled = from_state(g, cell, state.h, 0, cell->reset_after ? CELL_GRU : CANDIDATE);
    Node *sums =
        add(g, gates_of(g, cell, fed, 0, CANDIDATE), gates_of(g, cell, recalled, 0, CANDIDATE));
    Node *update = gate(g, cell, sums, UPDATE, NULL), *reset = gate(g, cell, sums, RESET, NULL);
    Node *past = cell->reset_after ? mul(g, reset, gates_of(g, cell, recalled, CANDIDATE, 1))
                                   : from_state(g, cell, mul(g, reset, state.h), CANDIDATE, 1);
    Node *candidate =
        cell->activate(g, cell, add(g, gates_of(g, cell, fed, CANDIDATE, 1), past), OF_CANDIDATE);
    return (CellState){add(g, candidate, mul(g, update, sub(g, state.h, candidate)))};
}

static CellState cell_step(Graph *g, const RecurrentCell *cell, Node *fed, CellState state)
{
    if (cell->kind != CELL_SIMPLE)
        return (cell->kind == CELL_GRU ? gru_step : lstm_step)(g, cell, fed, state);
    Node *sums = add(g, fed, from_state(g, cell, state.h, 0, CELL_SIMPLE));
    return (CellState){cell->activate(g, cell, sums, OF_CANDIDATE)};
}

/* `computed` is the h that the step makes, and `before` the one that it started from. */
static Node *masked_output(Loop *loop, MaskedOutput masked, Node *counts, Node *computed,
                           Node *before)
{
    Graph *g = loop->g;
    if (masked == MASKED_IS_COMPUTED)
        return computed;
    /* Once any step has counted, the output before is the state. */
    Node *h = where(g, counts, computed, before);
    return masked == MASKED_IS_STATE
               ? h
               : only_if(g, masked == MASKED_REPEATS ? loop_fold(loop, FN_maximum, counts) : counts,
                         h);
}

Node *recurrence_run(Graph *g, const RecurrentCell *cell, Recurrence recurrence, CellState *state)
{
    Loop loop = loop_begin(g, checked_steps(g, recurrence.fed->shape.dim[0]));
    CellState now = {loop_carry(&loop, state->h), state->c ? loop_carry(&loop, state->c) : NULL};
    CellState next = cell_step(g, cell, row_at(g, recurrence.fed, loop_step(&loop)), now);
    Node *y = next.h;
    if (recurrence.mask) {
        Node *counts = row_at(g, recurrence.mask, loop_step(&loop));
        y = masked_output(&loop, recurrence.masked, counts, next.h, now.h);
        next.h = where(g, counts, next.h, now.h);
        next.c = now.c ? where(g, counts, next.c, now.c) : NULL;
    }
    loop_set_next(&loop, now.h, next.h);
    if (now.c)
        loop_set_next(&loop, now.c, next.c);
    Node *lasts[] = {recurrence.traced ? next.h : y, next.h, next.c};
    loop_end(&loop, (NodeList){lasts, now.c ? 3 : 2}, (NodeList){&y, recurrence.traced});
    *state = (CellState){lasts[1], lasts[2]};
    return recurrence.traced ? y : lasts[0];
}
