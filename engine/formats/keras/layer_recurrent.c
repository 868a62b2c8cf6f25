/* Recurrent layers. Each cell is a loop over time, so a stack runs one cell after the other. */
#include "engine/formats/keras/layers.h"

enum { KERNEL, RECURRENT_KERNEL, BIAS };

typedef struct {
    LayerCall call; /* with the cell's options and weights */
    RecurrentCell cell;
    bool channels_first;
    Node *bias; /* of the input's product, if a GRU has one for each product */
} Stepper;

static Node *multiply(Graph *g, const RecurrentCell *cell, Node *h, Node *kernel)
{
    LayerCall *c = cell->context;
    return (c->rank ? convolve_in_place : times_kernel)(g, c, h, kernel);
}

static Node *activate_as_configured(Graph *g, const RecurrentCell *cell, Node *x,
                                    CellActivation role)
{
    return role == OF_GATE ? activate(g, cell->context, x, "recurrent_activation", "hard_sigmoid")
                           : activate(g, cell->context, x, "activation", "tanh");
}

static Stepper *stepper_for(Graph *g, const LayerCall *layer, const Cell *cell, Node **weights)
{
    Stepper *s = scope_copy(g->scope, &(Stepper){*layer}, sizeof *s);
    LayerCall *c = &s->call;
    c->config = cell->config;
    c->weights = weights;
    c->rank = cell->row->rank;
    s->channels_first = c->rank && channels_come_first(c);
    const Shape *kernel = &weight_with_rank(c, KERNEL, c->rank + 2)->shape,
                *recurrent = &weight_with_rank(c, RECURRENT_KERNEL, c->rank + 2)->shape;
    int gates = cell->row->variant, units = recurrent->dim[c->rank],
        width = recurrent->dim[c->rank + 1];
    require(c, width == (int64_t)gates * units && kernel->dim[c->rank + 1] == width,
            ERR_INVALID_MODEL, "kernels of shapes %s and %s do not make %d gates",
            shape_text(c->scope, kernel), shape_text(c->scope, recurrent), gates);
    s->cell = (RecurrentCell){gates,
                              units,
                              multiply,
                              activate_as_configured,
                              c,
                              weights[RECURRENT_KERNEL],
                              .places = {.input = 0, .forget = 1, .candidate = 2, .output = 3},
                              .reset_after = gates == CELL_GRU &&
                                             option_flag(c->config, "reset_after", false)};
    if (s->cell.reset_after && weights[BIAS]) {
        require(c, weights[BIAS]->size == 2LL * width, ERR_INVALID_MODEL,
                "with reset_after, the bias must have the shape [2, %d]", width);
        Node *both = reshape(g, weights[BIAS], SHAPE(2 * width));
        s->bias = slice_axis(g, both, 0, 0, width);
        s->cell.bias = slice_axis(g, both, 0, width, width);
    }
    return s;
}

/* A convolutional cell works with its channels last. They come from `axis` if the layer has them
 * first, and go back there. */
static Node *inward(Graph *g, const Stepper *s, Node *x, int axis)
{
    return s->channels_first && x->shape.rank > axis ? move_axis(g, x, axis, x->shape.rank - 1) : x;
}

static Node *outward(Graph *g, const Stepper *s, Node *y, int axis)
{
    return s->channels_first ? move_axis(g, y, y->shape.rank - 1, axis) : y;
}

/* [time, batch, ..., gates * units] */
static Node *from_input(Graph *g, Stepper *s, Node *x)
{
    LayerCall *c = &s->call;
    Node *kernel = c->weights[KERNEL], *y;
    x = inward(g, s, x, 2);
    require(c,
            x->shape.rank == c->rank + 3 && x->shape.dim[c->rank + 2] == kernel->shape.dim[c->rank],
            ERR_SHAPE_MISMATCH, "the input must have %d axes and %d channels, but its shape is %s",
            c->rank + 3, kernel->shape.dim[c->rank], shape_text(c->scope, &x->shape));
    require(c, x->shape.dim[1] > 0, ERR_SHAPE_MISMATCH, "a sequence cannot have 0 steps");
    x = move_axis(g, x, 1, 0);
    if (c->rank) {
        Shape frames = shape_inserting(g, shape_without(x->shape, AXIS(0) | AXIS(1)), 0,
                                       shape_span(&x->shape, 0, 2));
        y = convolve_as_configured(g, c, reshape(g, x, frames), kernel);
        Shape shape = shape_inserting(g, y->shape, 0, x->shape.dim[0]);
        shape.dim[1] = x->shape.dim[1];
        y = reshape(g, y, shape);
    } else {
        y = times_kernel(g, c, x, kernel);
    }
    return s->bias ? add(g, y, s->bias) : add_bias(g, c, y, BIAS);
}

/* Which steps count, as [batch, time], or NULL for all. Further axes pick parts of the state, such
 * as pixels. A mask without a time axis belongs to an enclosing TimeDistributed. */
static Node *steps_that_count(LayerCall *c)
{
    if (!c->masks[0] || c->masks[0]->shape.rank < 2)
        return NULL;
    Node *mask = c->masks[0];
    const int *size = c->x[0]->shape.dim;
    require(c, mask->shape.dim[0] == size[0] && mask->shape.dim[1] == size[1], ERR_SHAPE_MISMATCH,
            "a mask of shape %s does not fit the input", shape_text(c->scope, &mask->shape));
    return mask;
}

static Node *initial(Graph *g, Stepper *s, Node *given, Shape shape)
{
    Node *zeros = outward(g, s, fill(g, s->call.x[0]->dtype, shape, 0), 1);
    require(&s->call, !given || shape_equal(&given->shape, &zeros->shape), ERR_SHAPE_MISMATCH,
            "an initial state must have the shape %s", shape_text(g->scope, &zeros->shape));
    return inward(g, s, given ? given : zeros, 1);
}

/* The mask with time first, and the axes of a state of this shape after that. */
static Node *mask_for_state(Graph *g, Stepper *s, Node *mask, Node *state)
{
    Shape shape = mask->shape,
          whole = shape_inserting(g, outward(g, s, state, 1)->shape, 1, shape.dim[1]);
    while (shape.rank < whole.rank)
        shape_push(g, &shape, 1);
    Shape joint = broadcast_shapes(g, shape, whole);
    require(&s->call, shape_equal(&joint, &whole), ERR_SHAPE_MISMATCH,
            "a mask of shape %s does not fit the state", shape_text(g->scope, &mask->shape));
    return move_axis(g, inward(g, s, reshape(g, cast(g, mask, DT_BOOL), shape), 2), 1, 0);
}

/* Returns the outputs in the order of the steps taken, or only the last. `states` holds the initial
 * ones or NULLs, and then the final ones. `how` lacks what is fed, and has its mask's batch first.
 */
static Node *run_cell(Graph *g, Stepper *s, Node *x, Recurrence how, Node **states)
{
    how.fed = from_input(g, s, x);
    Shape shape = shape_without(how.fed->shape, AXIS(0));
    shape.dim[shape.rank - 1] = s->cell.units;
    CellState state = {initial(g, s, states[0], shape),
                       s->cell.kind == CELL_LSTM ? initial(g, s, states[1], shape) : NULL};
    how.mask = how.mask ? mask_for_state(g, s, how.mask, state.h) : NULL;
    Node *y = recurrence_run(g, &s->cell, how, &state);
    states[0] = outward(g, s, state.h, 1);
    if (state.c)
        states[1] = outward(g, s, state.c, 1);
    return how.traced ? outward(g, s, move_axis(g, y, 0, 1), 2) : outward(g, s, y, 1);
}

/* `mask` is in the order of the steps taken. But when Keras unrolls a backward pass, it lays the
 * mask over the outputs in the order of the input. */
static Node *zeroed(Graph *g, const Pass *pass, Node *y, Node *mask)
{
    if (!option_flag(pass->config, "return_sequences", false))
        mask = squeeze(g, slice_axis(g, mask, 1, mask->shape.dim[1] - 1, 1), AXIS(1));
    else if (pass->backwards && option_flag(pass->config, "unroll", false))
        mask = reverse(g, mask, AXIS(1));
    return only_if(g, mask_over(g, mask, y), y);
}

static Node *run_pass(Graph *g, LayerCall *c, const Pass *pass, Node **weights, Node **states)
{
    Node *x = input_with_rank(c, 3, MAX_RANK), *mask = steps_that_count(c);
    if (pass->backwards) {
        x = reverse(g, x, AXIS(1));
        mask = mask ? reverse(g, mask, AXIS(1)) : NULL;
    }
    for (int i = 0, before = 0; i < pass->cells.count; i++, weights += WEIGHTS_PER_CELL) {
        Stepper *s = stepper_for(g, c, &pass->cells.at[i], weights);
        int own = s->cell.kind == CELL_LSTM ? 2 : 1;
        /* TensorFlow.js lists the states of the last cell first. */
        int first = c->layer->writer == BY_TFJS ? pass->states - before - own : before;
        /* Only the last cell's output is masked. At a masked step it repeats the one before, which
         * at the start is zero in Keras and the state in TensorFlow.js. */
        Recurrence how = {.mask = mask, MASKED_IS_COMPUTED, .traced = true};
        if (i + 1 == pass->cells.count) {
            how.masked = c->layer->writer == BY_TFJS ? MASKED_IS_STATE : MASKED_REPEATS;
            how.traced = option_flag(pass->config, "return_sequences", false);
        }
        x = run_cell(g, s, x, how, states + first);
        before += own;
    }
    return mask && pass->zeroes_masked ? zeroed(g, pass, x, mask) : x;
}

/* The inputs after the first are the initial states; the loader has checked their number. */
static Node **initial_states(LayerCall *c, int count)
{
    Node **states = NEW(c->scope, Node *, count);
    for (int i = 1; i < c->count; i++)
        states[i - 1] = c->x[i];
    return states;
}

static Node *output_states(LayerCall *c, Node **states, int count)
{
    for (int i = 0; i < count; i++)
        lowering_output(c->l, states[i]);
    return NULL;
}

Node *layer_recurrent(Graph *g, LayerCall *c)
{
    const Pass *pass = c->layer->passes.at;
    Node **states = initial_states(c, pass->states);
    lowering_output(c->l, run_pass(g, c, pass, c->weights, states));
    return output_states(c, states, pass->states);
}

/* An absent merge_mode means "concat", but a null one keeps the directions apart. */
bool directions_stay_apart(const cJSON *config)
{
    return cJSON_IsNull(cJSON_GetObjectItemCaseSensitive(config, "merge_mode")) ||
           cJSON_IsNull(cJSON_GetObjectItemCaseSensitive(config, "mergeMode"));
}

Node *layer_bidirectional(Graph *g, LayerCall *c)
{
    enum { CONCAT, SUM, PRODUCT, AVERAGE };
    static const char *const modes[] = {"concat", "sum", "mul", "ave", NULL};
    const Pass *forward = c->layer->passes.at, *backward = forward + 1;
    Node **states = initial_states(c, forward->states + backward->states);
    Node *a = run_pass(g, c, forward, c->weights, states);
    Node *b = run_pass(g, c, backward, c->weights + WEIGHTS_PER_CELL * forward->cells.count,
                       states + forward->states);
    b = option_flag(backward->config, "return_sequences", false) ? reverse(g, b, AXIS(1)) : b;
    int mode = option_choice(c, "merge_mode", modes);
    if (directions_stay_apart(c->config)) {
        lowering_output(c->l, a);
        lowering_output(c->l, b);
    } else {
        lowering_output(c->l, mode == CONCAT    ? concat(g, IN(a, b), a->shape.rank - 1)
                              : mode == PRODUCT ? mul(g, a, b)
                                                : scale(g, add(g, a, b), mode == SUM ? 1 : 0.5));
    }
    return output_states(c, states, forward->states + backward->states);
}

/* One step is enough to learn the state's shape. */
Node *layer_zero_state(Graph *g, LayerCall *c)
{
    Node *x = input_with_rank(c, 3, MAX_RANK);
    c->x[0] = slice_axis(g, x, 1, 0, MIN(x->shape.dim[1], 1));
    c->layer->row->function(g, c);
    Node *state = c->l->outputs.at[c->layer->state].real;
    c->l->outputs.count = 0;
    return like(g, state, 0);
}
