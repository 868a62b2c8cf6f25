/* Ops that pass values on, check them, or choose between branches. The reader has already inlined
 * functions. A value on a branch that is not taken is NULL.
 *
 * Where the choice differs between a loop's steps, every branch is computed. Each value then says
 * whether its branch is `taken`, and where branches meet, one of their values is selected. */
#include "engine/formats/tensorflow/graph_row.h"

enum { MOST_BRANCHES = 4096 };
enum { BY_TRUTH, BY_NUMBER };

static Node *pass_on_first(Graph *g, Lowering *l)
{
    (void)g;
    lowering_input(l, 0);
    PUSH(l->scope, l->outputs, l->in[0]);
    return NULL;
}

static Node *check_numerics(Graph *g, Call *c)
{
    return checked_that_not(g, c->host, c->in[0], logical_not(g, apply(g, FN_is_finite, c->in[0])),
                            "CheckNumerics met NaN or an infinity");
}

static Node *ensure_shape(Graph *g, Lowering *l)
{
    Shape wanted = graph_shape(l->scope, graph_node_of(l)->attrs, "shape");
    const Shape *shape = &lowering_input(l, 0)->shape;
    bool fits = wanted.rank < 0 || wanted.rank == shape->rank;
    for (int axis = 0; axis < wanted.rank; axis++)
        fits &= wanted.dim[axis] < 0 || wanted.dim[axis] == shape->dim[axis];
    require(l, fits || graph_node_of(l)->context->lenient, ERR_SHAPE_MISMATCH,
            "the shape must be %s, not %s", shape_text(l->scope, &wanted),
            shape_text(l->scope, shape));
    return pass_on_first(g, l);
}

/* The number of the branch that an input selects, as an int32 scalar. A condition with axes is true
 * unless it is empty, and a number out of range selects the last branch. */
static Node *branch_selected(Graph *g, Lowering *l, int input, int branches)
{
    Node *x = lowering_input(l, input);
    require(l, !l->in[input].array, ERR_INVALID_MODEL, "an array cannot select a branch");
    bool by_truth = row_of(l)->variant == BY_TRUTH;
    if (by_truth && x->shape.rank)
        return fill(g, DT_INT32, SCALAR, x->size > 0);
    require(l, x->size == 1, ERR_SHAPE_MISMATCH, "a branch is selected by one number, not %d",
            x->size);
    x = cast(g, reshape(g, by_truth ? cast(g, x, DT_BOOL) : x, SCALAR), DT_INT32);
    Node *last = like(g, x, branches - 1);
    return by_truth ? x : where(g, less(g, x, like(g, x, 0)), last, minimum(g, x, last));
}

/* As a constant, unless it differs between a loop's steps. It is -1 while a stage is pending. */
static Node *branch_taken(Graph *g, Lowering *l, int input, int branches)
{
    Node *selected = branch_selected(g, l, input, branches);
    if (selected->open)
        return selected;
    const Word *known = known_value(g, l->host, selected);
    return like(g, selected, known ? known->i : -1);
}

/* The value as it is on one side, given the result of branch_taken(). */
static Value on_side(Graph *g, Value value, Node *selected, int side)
{
    if (selected->open) {
        value.taken = both_taken(g, value.taken, equal(g, selected, like(g, selected, side)));
        return value;
    }
    return selected->value.i == side ? value : (Value){0};
}

/* Where two branches meet: the first's value if it has one, and else the second's. */
static Value either(Graph *g, Lowering *l, Value a, Value b)
{
    if (!a.real || !b.real || !a.taken)
        return a.real ? a : b;
    /* No selection can join these, so ask which is meant. That has the loop unrolled. */
    if (a.array != b.array || value_dtype(a) != value_dtype(b) ||
        !shape_equal(&a.real->shape, &b.real->shape)) {
        const Word *known = known_value(g, l->host, a.taken);
        return known && known->i ? a : b;
    }
    b.real = where(g, a.taken, a.real, b.real);
    b.imag = b.imag ? where(g, a.taken, a.imag, b.imag) : NULL;
    b.taken = b.taken ? logical_or(g, a.taken, b.taken) : NULL;
    return b;
}

static Node *switch_op(Graph *g, Lowering *l)
{
    int branches =
        row_of(l)->variant == BY_TRUTH ? 2 : node_int(l, "num_outs", graph_node_of(l)->branches);
    require(l, branches > 0 && branches <= MOST_BRANCHES, ERR_INVALID_MODEL,
            "there must be from 1 to %d branches", MOST_BRANCHES);
    Node *selected = branch_taken(g, l, 1, branches);
    for (int side = 0; side < branches; side++)
        PUSH(l->scope, l->outputs, on_side(g, l->in[0], selected, side));
    return NULL;
}

static Node *merge(Graph *g, Lowering *l)
{
    int count = graph_node_of(l)->data_inputs;
    require(l, count > 0, ERR_INVALID_MODEL, "an input is missing");
    Value value = {0}, index = {0};
    for (int i = count - 1; i >= 0; i--) {
        if (!l->in[i].real)
            continue;
        value = either(g, l, l->in[i], value);
        index = either(g, l, (Value){fill(g, DT_INT32, SCALAR, i), .taken = l->in[i].taken}, index);
    }
    PUSH(l->scope, l->outputs, value);
    PUSH(l->scope, l->outputs, index);
    return NULL;
}

/* What is left of an If or a Case reads its selector, and then the results of each branch. */
static Node *choose(Graph *g, Lowering *l)
{
    const GraphNode *node = graph_node_of(l);
    bool runs = l->in[0].real;
    Node *taken = l->in[0].taken;
    for (int i = node->data_inputs; i < l->node->input_count; i++) {
        runs &= l->in[i].real != NULL;
        taken = both_taken(g, taken, l->in[i].taken);
    }
    Node *selected = runs ? branch_taken(g, l, 0, node->branches) : NULL;
    int count = (node->data_inputs - 1) / node->branches;
    for (int i = 0; i < count; i++) {
        Value value = {0};
        for (int side = 0; selected && side < node->branches; side++)
            value = either(g, l, on_side(g, l->in[1 + side * count + i], selected, side), value);
        value.taken = both_taken(g, value.taken, taken);
        PUSH(l->scope, l->outputs, value);
    }
    return NULL;
}

// clang-format off
const GraphOp GRAPH_CONTROL_OPS[] = {
    /* These become weights and inputs, not nodes. */
    {"Const", 0, .reads = "dtype"},
    {"Placeholder", 0, .reads = "dtype shape"},

    {"Identity", 1, .lower = pass_on, .takes_arrays = true},
    {"IdentityN", ANY_INPUTS, .lower = pass_on, .takes_arrays = true},
    {"Snapshot", 1, .lower = pass_on, .takes_arrays = true},
    {"PlaceholderWithDefault", 1, .lower = pass_on},
    {"Print", ANY_INPUTS, .lower = pass_on_first},
    {"StopGradient", 1},
    {"PreventGradient", 1, .op = "StopGradient"},
    {"CheckNumerics", 1, OWN(check_numerics, {{"tensor", FLOAT}})},
    {"EnsureShape", 1, .lower = ensure_shape, .reads = "shape"},

    {"PartitionedCall", ANY_INPUTS, .lower = pass_on, .reads = "f", .takes_arrays = true},
    {"If", ANY_INPUTS, .lower = choose, .variant = BY_TRUTH, .reads = "then_branch else_branch", .takes_arrays = true},
    {"Case", ANY_INPUTS, .lower = choose, .variant = BY_NUMBER, .reads = "branches", .takes_arrays = true},
    {"Switch", 2, .lower = switch_op, .variant = BY_TRUTH, .outputs = "output_false output_true", .takes_arrays = true},
    {"_SwitchN", 2, .lower = switch_op, .variant = BY_NUMBER, .reads = "num_outs", .takes_arrays = true},
    {"Merge", ANY_INPUTS, .lower = merge, .outputs = "output value_index", .takes_arrays = true},
    {0},
};
// clang-format on
