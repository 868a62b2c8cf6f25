/* Ops that pass values on, check them, or choose between branches. The reader has already inlined
 * functions. A value on a branch that is not taken is NULL. */
#include "engine/formats/tensorflow/graph_row.h"

enum { MOST_BRANCHES = 4096 };
enum { BY_TRUTH, BY_NUMBER };

static Node *pass_on(Graph *g, Lowering *l)
{
    (void)g;
    for (int i = 0; i < graph_node_of(l)->data_inputs; i++)
        PUSH(l->scope, l->outputs, l->in[i]);
    return NULL;
}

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

/* Which branch an input selects, or -1 if its value is still to be fetched. A condition with axes
 * is true unless it is empty, and a number out of range selects the last branch. */
static int branch_taken(Graph *g, Lowering *l, int input, int branches)
{
    Node *x = lowering_input(l, input);
    bool by_truth = row_of(l)->variant == BY_TRUTH;
    if (by_truth && x->shape.rank)
        return x->size > 0;
    require(l, x->size == 1, ERR_SHAPE_MISMATCH, "a branch is selected by one number, not %d",
            x->size);
    const Word *value = known_value(g, l->host, cast(g, x, by_truth ? DT_BOOL : DT_INT32));
    return !value ? -1 : value->i >= 0 && value->i < branches ? value->i : branches - 1;
}

static Node *switch_op(Graph *g, Lowering *l)
{
    int branches =
        row_of(l)->variant == BY_TRUTH ? 2 : node_int(l, "num_outs", graph_node_of(l)->branches);
    require(l, branches > 0 && branches <= MOST_BRANCHES, ERR_INVALID_MODEL,
            "there must be from 1 to %d branches", MOST_BRANCHES);
    int taken = branch_taken(g, l, 1, branches);
    for (int side = 0; side < branches; side++)
        PUSH(l->scope, l->outputs, side == taken ? l->in[0] : (Value){0});
    return NULL;
}

static Node *merge(Graph *g, Lowering *l)
{
    int count = graph_node_of(l)->data_inputs, taken = 0;
    require(l, count > 0, ERR_INVALID_MODEL, "an input is missing");
    while (taken < count - 1 && !l->in[taken].real)
        taken++;
    PUSH(l->scope, l->outputs, l->in[taken]);
    lowering_output(l, l->in[taken].real ? fill(g, DT_INT32, SCALAR, taken) : NULL);
    return NULL;
}

/* What is left of an If or a Case reads its selector, and then the results of each branch. */
static Node *choose(Graph *g, Lowering *l)
{
    const GraphNode *node = graph_node_of(l);
    bool runs = l->in[0].real;
    for (int i = node->data_inputs; i < l->node->input_count; i++)
        runs &= l->in[i].real != NULL;
    int count = (node->data_inputs - 1) / node->branches,
        taken = runs ? branch_taken(g, l, 0, node->branches) : -1;
    for (int i = 0; i < count; i++)
        PUSH(l->scope, l->outputs, taken < 0 ? (Value){0} : l->in[1 + taken * count + i]);
    return NULL;
}

// clang-format off
const GraphOp GRAPH_CONTROL_OPS[] = {
    /* These become weights and inputs, not nodes. */
    {"Const", 0, .reads = "dtype"},
    {"Placeholder", 0, .reads = "dtype shape"},

    {"Identity", 1, .lower = pass_on},
    {"IdentityN", ANY_INPUTS, .lower = pass_on},
    {"Snapshot", 1, .lower = pass_on},
    {"PlaceholderWithDefault", 1, .lower = pass_on},
    {"Print", ANY_INPUTS, .lower = pass_on_first},
    {"StopGradient", 1},
    {"PreventGradient", 1, .op = "StopGradient"},
    {"CheckNumerics", 1, OWN(check_numerics, {{"tensor", FLOAT}})},
    {"EnsureShape", 1, .lower = ensure_shape, .reads = "shape"},

    {"PartitionedCall", ANY_INPUTS, .lower = pass_on, .reads = "f"},
    {"If", ANY_INPUTS, .lower = choose, .variant = BY_TRUTH, .reads = "then_branch else_branch"},
    {"Case", ANY_INPUTS, .lower = choose, .variant = BY_NUMBER, .reads = "branches"},
    {"Switch", 2, .lower = switch_op, .variant = BY_TRUTH, .outputs = "output_false output_true"},
    {"_SwitchN", 2, .lower = switch_op, .variant = BY_NUMBER, .reads = "num_outs"},
    {"Merge", ANY_INPUTS, .lower = merge, .outputs = "output value_index"},
    {0},
};
// clang-format on
