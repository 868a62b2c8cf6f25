/* ONNX ops that repeat a body: Loop, Scan and SequenceMap. */
#include "engine/model/repeat.h"
#include "engine/formats/onnx/call.h"

#include <math.h>

/* The body of a Loop takes (step, true, states...) and gives (go on, states..., rows...). That of a
 * Scan takes (states..., rows...) and gives the same. */
typedef struct {
    OnnxCall *c;
    bool is_loop;
    NodeList scanned; /* whose rows the steps take */
} Form;

static Node *tensor_of(OnnxCall *c, Value value, const char *what)
{
    require(c, value.real && !value.items && !value.imag, ERR_INVALID_MODEL,
            "%s must be a real tensor", what);
    return value.real;
}

static Node *condition_of(OnnxCall *c, Value value)
{
    Node *x = tensor_of(c, value, "a condition");
    require(c, x->size == 1 && x->dtype == DT_BOOL, ERR_INVALID_MODEL,
            "a condition must be one bool");
    return reshape(c->l->g, x, SCALAR);
}

/* Some exporters declare the step and the condition as lists of one. */
static Value as_declared(Graph *g, const OnnxCall *c, int input, Node *scalar)
{
    const Wire__Type *type = c->node->body_wire->input[input]->type;
    bool listed =
        type && type->tensor_type && type->tensor_type->shape && type->tensor_type->shape->n_dim;
    return (Value){reshape(g, scalar, listed ? SHAPE(1) : SCALAR)};
}

static Node *row_of(Graph *g, Node *x, Node *index)
{
    return index->kind == NODE_SPLAT && x->shape.dim[0]
               ? squeeze(g, slice_axis(g, x, 0, index->value.i, 1), AXIS(0))
               : row_at(g, x, index);
}

static Value *lower_body(OnnxCall *c, Node *step, const Value *in, const Value *captured)
{
    const Subgraph *body = c->node->body;
    return subgraph_lower(c->l, (SubgraphCall){body, step, in, captured}, 0, body->outputs.count);
}

static RepeatStep take_step(Graph *g, const Repeat *r, Node *index, const Value *states)
{
    const Form *form = r->context;
    OnnxCall *c = form->c;
    ValueList in = {0};
    if (form->is_loop) {
        PUSH(g->scope, in, as_declared(g, c, 0, cast(g, index, DT_INT64)));
        PUSH(g->scope, in, as_declared(g, c, 1, fill(g, DT_BOOL, SCALAR, 1)));
    }
    for (int i = 0; i < r->states; i++)
        PUSH(g->scope, in, states[i]);
    for (int i = 0; i < form->scanned.count; i++)
        PUSH(g->scope, in, (Value){row_of(g, form->scanned.at[i], index)});
    Value *out = lower_body(c, index, in.at, r->captured);
    if (!out)
        return (RepeatStep){0};
    RepeatStep step = {out + form->is_loop, r->enters ? condition_of(c, out[0]) : NULL,
                       out + form->is_loop + r->states};
    for (int i = 0; i < r->traces; i++)
        tensor_of(c, step.rows[i], "a scan output");
    return step;
}

static Repeat repeat_of(const Form *form, const Value *starts, int states, int scanned)
{
    OnnxCall *c = form->c;
    bool is_loop = form->is_loop;
    const Subgraph *body = c->node->body;
    int inputs = 2 * is_loop + states + scanned, traces = body->outputs.count - is_loop - states;
    require(c, body->inputs.count == inputs && traces >= 0 && c->node->outputs <= states + traces,
            ERR_INVALID_MODEL, "a body with %d inputs and %d outputs does not fit it",
            body->inputs.count, body->outputs.count);
    for (int i = 0; i < states; i++)
        require(c, starts[i].real, ERR_INVALID_MODEL, "state %d has no first value", i);
    return (Repeat){c->l,    body,   take_step,           form,   2 * is_loop,
                    is_loop, starts, c->l->in + c->count, states, traces};
}

static Node *loop_op(Graph *g, OnnxCall *c)
{
    Form form = {c, .is_loop = true};
    Repeat r = repeat_of(&form, c->l->in + MIN(c->count, 2), MAX(c->count - 2, 0), 0);
    r.most = (double)onnx_scalar(c, 0, INFINITY);
    r.enters = c->x[1]   ? condition_of(c, (Value){c->x[1]})
               : c->x[0] ? NULL
                         : fill(g, DT_BOOL, SCALAR, 1);
    Value *results = repeat_lower(g, r);
    for (int i = 0; results && i < r.states + r.traces; i++)
        onnx_output_value(c, results[i]);
    return NULL;
}

/* `in` holds the states, and then what is scanned. Returns what repeat_lower() does. */
static Value *scan(Graph *g, OnnxCall *c, const Value *in, int count)
{
    int scanned = onnx_size(c, onnx_int(c, "num_scan_inputs", 0), 1);
    require(c, scanned <= count, ERR_INVALID_MODEL, "num_scan_inputs passes its %d inputs", count);
    Form form = {c};
    Repeat r = repeat_of(&form, in, count - scanned, scanned);
    const Number *axes = onnx_list_of(c, NO_INPUT, "scan_input_axes", scanned, 0),
                 *backwards = onnx_list_of(c, NO_INPUT,
                                           c->opset < 9 ? "directions" : "scan_input_directions",
                                           scanned, 0);
    for (int i = 0; i < scanned; i++) {
        Node *x = tensor_of(c, in[r.states + i], "a scan input");
        x = move_axis(g, x, onnx_axis(c, axes[i], x->shape.rank), 0);
        require(c, !i || x->shape.dim[0] == r.most, ERR_SHAPE_MISMATCH,
                "the scan inputs have %.0f and %d rows", r.most, x->shape.dim[0]);
        r.most = x->shape.dim[0];
        PUSH(c->scope, form.scanned, backwards[i] != 0 ? reverse(g, x, AXIS(0)) : x);
    }
    axes = onnx_list_of(c, NO_INPUT, "scan_output_axes", r.traces, 0);
    backwards = onnx_list_of(c, NO_INPUT, "scan_output_directions", r.traces, 0);
    Value *results = repeat_lower(g, r);
    for (int i = 0; results && i < r.traces; i++) {
        Node **y = &results[r.states + i].real;
        *y = move_axis(g, backwards[i] != 0 ? reverse(g, *y, AXIS(0)) : *y, 0,
                       onnx_axis(c, axes[i], (*y)->shape.rank));
    }
    return results;
}

/* In opset 8 everything has a batch axis, and the first input would give each example a length. */
static Node *scan_each_example(Graph *g, OnnxCall *c)
{
    require(c, c->count > 1 && !c->l->in[0].real, ERR_UNSUPPORTED_MODEL,
            "sequence_lens is not supported");
    int outputs = c->node->body->outputs.count, batch = 1;
    NodeList *examples = NEW(c->scope, NodeList, outputs);
    for (int example = 0; example < batch; example++) {
        ValueList in = {0};
        for (int i = 1; i < c->count; i++) {
            Node *x = tensor_of(c, c->l->in[i], "an input");
            batch = i == 1 ? x->shape.dim[0] : batch;
            require(c, x->shape.rank && batch && x->shape.dim[0] == batch, ERR_SHAPE_MISMATCH,
                    "the inputs must share a batch axis that is not empty");
            PUSH(c->scope, in, (Value){row_of(g, x, fill(g, DT_INT32, SCALAR, example))});
        }
        Value *results = scan(g, c, in.at, in.count);
        if (!results)
            return NULL;
        for (int i = 0; i < outputs; i++)
            PUSH(c->scope, examples[i], tensor_of(c, results[i], "an output"));
    }
    for (int i = 0; i < outputs; i++)
        onnx_output(c, repeat_stacked(g, examples[i]));
    return NULL;
}

static Node *scan_op(Graph *g, OnnxCall *c)
{
    if (c->opset < 9)
        return scan_each_example(g, c);
    Value *results = scan(g, c, c->l->in, c->count);
    for (int i = 0; results && i < c->node->body->outputs.count; i++)
        onnx_output_value(c, results[i]);
    return NULL;
}

/* An input that is a tensor is the same for all items. */
static Node *sequence_map(Graph *g, OnnxCall *c)
{
    const Subgraph *body = c->node->body;
    require(c, body->inputs.count == c->count, ERR_INVALID_MODEL, "its body has %d inputs, not %d",
            body->inputs.count, c->count);
    int length = c->l->in[0].items->count;
    NodeList *mapped = NEW(c->scope, NodeList, body->outputs.count);
    Value *in = NEW(c->scope, Value, c->count);
    for (int item = 0; item < length; item++) {
        for (int i = 0; i < c->count; i++) {
            const NodeList *items = c->l->in[i].items;
            require(c, !items || items->count == length, ERR_SHAPE_MISMATCH,
                    "the sequences have %d and %d items", length, items->count);
            in[i].real = items ? items->at[item] : tensor_of(c, c->l->in[i], "an input");
        }
        const Value *out = lower_body(c, fill(g, DT_INT32, SCALAR, item), in, c->l->in + c->count);
        if (!out)
            return NULL;
        for (int i = 0; i < body->outputs.count; i++)
            PUSH(c->scope, mapped[i], tensor_of(c, out[i], "an item"));
    }
    for (int i = 0; i < body->outputs.count; i++)
        onnx_output_value(c, onnx_sequence(g, &mapped[i]));
    return NULL;
}

// clang-format off
const OnnxOp ONNX_REPEAT[] = {
    {"Loop", loop_op, "?kbv*", "body"},
    {"Scan", scan_op, "?v*", "body num_scan_inputs directions scan_input_axes scan_input_directions scan_output_axes scan_output_directions"},
    {"SequenceMap", sequence_map, "s?v*", "body"},
    {0},
};
// clang-format on
