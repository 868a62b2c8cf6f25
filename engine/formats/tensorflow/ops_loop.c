/* While, which also stands for a loop of frames. The reader has put its condition and its body in
 * one subgraph, which takes (true, states...) and gives (the condition, next states...). */
#include "engine/formats/tensorflow/graph_row.h"
#include "engine/model/repeat.h"

#include <math.h>

/* The states follow the first input. */
static Value *lower_outputs(Graph *g, const Repeat *r, Node *index, const Value *states, int first,
                            int count)
{
    Value *in = NEW(g->scope, Value, 1 + r->states);
    in[0].real = fill(g, DT_BOOL, SCALAR, 1);
    for (int i = 0; i < r->states; i++) {
        in[1 + i] = states[i];
        in[1 + i].taken = NULL; /* since every step has a value for it */
    }
    return subgraph_lower(r->l, (SubgraphCall){r->body, index, in, r->captured}, first, count);
}

/* NULL if a stage is pending. A condition with axes is true unless it is empty. */
static Node *condition_of(Graph *g, const Repeat *r, Node *index, const Value *states)
{
    const Value *holds = lower_outputs(g, r, index, states, 0, 1);
    if (!holds)
        return NULL;
    require(g, !holds->array, ERR_INVALID_MODEL, "its condition must be a tensor");
    return holds->real->shape.rank ? fill(g, DT_BOOL, SCALAR, holds->real->size > 0)
                                   : cast(g, holds->real, DT_BOOL);
}

static RepeatStep take_step(Graph *g, const Repeat *r, Node *index, const Value *states)
{
    RepeatStep step = {lower_outputs(g, r, index, states, 1, r->states)};
    if (step.states && r->enters)
        step.goes_on = condition_of(g, r, index, step.states);
    return r->l->host->pending ? (RepeatStep){0} : step;
}

static Node *while_op(Graph *g, Lowering *l)
{
    const GraphNode *node = graph_node_of(l);
    Repeat r = {l,
                node->body,
                take_step,
                .first_input = 1,
                .first_output = 1,
                .starts = l->in,
                .captured = l->in + l->node->input_count - node->body->captured.count,
                .states = node->data_inputs,
                .most = INFINITY,
                .wanted = inputs_taken(l)};
    r.enters = condition_of(g, &r, fill(g, DT_INT32, SCALAR, 0), r.starts);
    const Value *results = r.enters ? repeat_lower(g, r) : NULL;
    for (int i = 0; results && i < r.states; i++)
        PUSH(l->scope, l->outputs,
             (Value){results[i].real, results[i].imag, results[i].items, results[i].array});
    return NULL;
}

static Node *loop_condition(Graph *g, Lowering *l)
{
    require(l, lowering_input(l, 0)->size == 1, ERR_SHAPE_MISMATCH, "a condition must be one bool");
    return reshape(g, l->in[0].real, SCALAR);
}

// clang-format off
const GraphOp GRAPH_LOOP_OPS[] = {
    {"While", ANY_INPUTS, .lower = while_op, .reads = "cond body", .takes_arrays = true},
    {"Enter", 1, .lower = pass_on, .reads = "frame_name is_constant", .takes_arrays = true},
    {"Exit", 1, .lower = pass_on, .takes_arrays = true},
    {"NextIteration", 1, .lower = pass_on, .takes_arrays = true},
    {"LoopCond", 1, .lower = loop_condition},
    {0},
};
// clang-format on
