/* ONNX ops that repeat a body: Loop, Scan and SequenceMap.
 *
 * A body is first lowered once, over the carries of a LOOP. That fails if a shape or a branch in it
 * depends on the step, or if what it carries changes shape or is a sequence. It is then unrolled:
 * lowered again for each step, whose number is now a constant. */
#include "engine/formats/onnx/subgraph.h"
#include "engine/graph/evaluate.h"

#include <math.h>

/* The body of a Loop takes (step, true, states...) and gives (go on, states..., rows...). That of a
 * Scan takes (states..., rows...) and gives the same. */
typedef struct {
    OnnxCall *c;
    const Subgraph *body;
    bool is_loop;
    const Value *starts, *captured;
    int states, traces;
    NodeList scanned; /* whose rows the steps take */
    double most;      /* steps */
    Node *enters;     /* whether to take a first step. If NULL, the body has no say either. */
} Repeat;

typedef struct {
    Node *goes_on; /* NULL if it always does */
    Value *states, *rows;
} Step;

/* The op's results: the last states, then the traces. NULL if a stage is pending. */
typedef Value *Results;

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
static Value as_declared(Graph *g, const Subgraph *body, int input, Node *scalar)
{
    const Wire__Type *type = body->wire->input[input]->type;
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

/* It has no states if a stage is pending. */
static Step take_step(Graph *g, const Repeat *r, Node *index, const Value *states)
{
    ValueList in = {0};
    if (r->is_loop) {
        PUSH(g->scope, in, as_declared(g, r->body, 0, cast(g, index, DT_INT64)));
        PUSH(g->scope, in, as_declared(g, r->body, 1, fill(g, DT_BOOL, SCALAR, 1)));
    }
    for (int i = 0; i < r->states; i++)
        PUSH(g->scope, in, states[i]);
    for (int i = 0; i < r->scanned.count; i++)
        PUSH(g->scope, in, (Value){row_of(g, r->scanned.at[i], index)});
    Value *out = subgraph_lower(r->c, index, in.at, r->captured);
    if (!out)
        return (Step){0};
    Step step = {r->enters ? condition_of(r->c, out[0]) : NULL, out + r->is_loop,
                 out + r->is_loop + r->states};
    const Word *known = step.goes_on ? evaluate(g, step.goes_on) : NULL;
    step.goes_on = known && known->i ? NULL : step.goes_on;
    for (int i = 0; i < r->traces; i++)
        tensor_of(r->c, step.rows[i], "a scan output");
    return step;
}

static Results results_from(const Repeat *r, const Value *states)
{
    Results results = NEW(r->c->scope, Value, r->states + r->traces);
    for (int i = 0; i < r->states; i++)
        results[i] = states[i];
    return results;
}

/* The traces are empty, and only the body knows the shape of their rows. */
static Results without_steps(Graph *g, const Repeat *r)
{
    Results results = results_from(r, r->starts);
    if (!r->traces)
        return results;
    Step step = take_step(g, r, fill(g, DT_INT32, SCALAR, 0), r->starts);
    for (int i = 0; step.states && i < r->traces; i++) {
        const Node *row = step.rows[i].real;
        results[r->states + i].real = fill(g, row->dtype, shape_inserting(g, row->shape, 0, 0), 0);
    }
    return step.states ? results : NULL;
}

static Node *stacked(Graph *g, OnnxCall *c, NodeList rows)
{
    for (int i = 0; i < rows.count; i++) {
        require(c, rows.at[i]->dtype == rows.at[0]->dtype, ERR_DTYPE_MISMATCH,
                "an output changes its dtype between steps");
        rows.at[i] = reshape(g, rows.at[i], shape_inserting(g, rows.at[i]->shape, 0, 1));
    }
    return concat(g, rows.at, rows.count, 0);
}

/* A condition that depends on the data takes a stage for each step. */
static Results unrolled(Graph *g, const Repeat *r)
{
    const Value *states = r->starts;
    NodeList *rows = NEW(g->scope, NodeList, r->traces);
    Node *goes_on = r->enters;
    int taken = 0;
    for (; taken < r->most; taken++) {
        const Word *known = goes_on ? known_value(g, r->c->l->host, goes_on) : &(Word){.i = true};
        if (!known)
            return NULL;
        if (!known->i)
            break;
        checked_steps(g, taken + 1.0);
        Step step = take_step(g, r, fill(g, DT_INT32, SCALAR, taken), states);
        if (!step.states)
            return NULL;
        for (int i = 0; i < r->traces; i++)
            PUSH(g->scope, rows[i], step.rows[i].real);
        states = step.states;
        goes_on = step.goes_on;
    }
    if (taken == 0)
        return without_steps(g, r);
    Results results = results_from(r, states);
    for (int i = 0; i < r->traces; i++)
        results[r->states + i].real = stacked(g, r->c, rows[i]);
    return results;
}

/* TensorFlow's loops carry all that they read, such as weights and sizes. */
static bool stays_the_same(const Repeat *r, int state)
{
    return subgraph_copies(r->body, 2 * r->is_loop + state, r->is_loop + state);
}

/* Lowers the body over the loop's carries. The step has no states if it cannot be. */
static Step step_in_loop(Graph *g, const Repeat *r, Loop *loop)
{
    Value *carries = results_from(r, r->starts);
    for (int i = 0; i < r->states; i++) {
        if (stays_the_same(r, i))
            continue;
        if (carries[i].items || carries[i].imag)
            return (Step){0};
        carries[i].real = loop_carry(loop, carries[i].real);
    }
    Step step = take_step(g, r, loop_step(loop), carries);
    for (int i = 0; step.states && i < r->states; i++) {
        Node *carry = carries[i].real, *next = step.states[i].real;
        if (stays_the_same(r, i))
            continue;
        if (step.states[i].items || step.states[i].imag || next->dtype != carry->dtype ||
            !shape_equal(&next->shape, &carry->shape))
            return (Step){0};
        loop_set_next(loop, carry, next);
    }
    return step;
}

static Results close_loop(const Repeat *r, Loop *loop, Step step, int traces)
{
    int count = r->states + traces;
    Node **nodes = NEW(r->c->scope, Node *, count);
    for (int i = 0; i < count; i++)
        nodes[i] = step.states[i].real; /* the rows follow the states */
    host_end_loop(r->c->l->host, loop, (NodeList){nodes, r->states},
                  (NodeList){nodes + r->states, traces});
    Results results = results_from(r, step.states);
    for (int i = 0; i < count; i++)
        results[i].real = nodes[i];
    return results;
}

/* Gives the loop its end. Unless the model bounds its steps within the limit, reaching that fails
 * the request. */
static void set_end(Graph *g, const Repeat *r, Loop *loop, Node *goes_on)
{
    loop->steps = (int)fmin(r->most, g->max_steps ? g->max_steps : MAX_ELEMENTS);
    goes_on = logical_and(g, r->enters, goes_on);
    if (loop->steps < r->most) {
        Node *at_limit = equal(g, loop_step(loop), fill(g, DT_INT32, SCALAR, loop->steps - 1));
        goes_on = checked_that_not(g, r->c->l->host, goes_on, logical_and(g, goes_on, at_limit),
                                   scope_printf(g->scope,
                                                "%s: it passes the limit (--max-steps) of %d steps",
                                                g->scope->within.phrase, loop->steps));
    }
    loop->until = logical_not(g, goes_on);
}

/* Traces need the count for their shape. Without it, a gradient also sets aside memory for the
 * most steps that there could be, which may be too much. */
static bool needs_count(const Repeat *r, const Loop *loop)
{
    enum { MOST_SET_ASIDE = 48 << 20 };
    double bytes = 0;
    bool nested = false;
    for (int i = 0; i < loop->carries.count; i++) {
        bytes += (double)node_bytes(loop->carries.at[i]);
        nested |= loop->starts.at[i]->open != NULL;
    }
    double all = loop->steps * bytes,
           saved = all > LOOP_SAVED_BYTES ? 2 * sqrt(loop->steps) * bytes : all;
    return r->traces || (!nested && saved > MOST_SET_ASIDE);
}

static bool is_whole(const Node *x, void *unused)
{
    (void)unused;
    return !dtype_is_float(x->dtype);
}

/* Replaces the values that are in the table by constants. False if a stage is pending. */
static bool fetch(Graph *g, Host *host, const Table *wanted, const Value **values, int count)
{
    Value *fetched = scope_copy(g->scope, *values, (size_t)count * sizeof *fetched);
    *values = fetched;
    for (int i = 0; i < count; i++) {
        Node *x = fetched[i].real;
        if (!node_get(wanted, x) || x->open || x->size > LARGEST_EVALUATED)
            continue;
        const Word *data = known_value(g, host, x);
        if (!data)
            return false;
        fetched[i].real = constant(g, &(Tensor){x->dtype, x->shape, (Word *)data});
    }
    return true;
}

/* If the body was stuck on sizes that it computes from outer integers, such as a detector's boxes,
 * those are fetched first. That takes one stage, where each size in each step would take its own.
 */
static Results unrolled_instead(Graph *g, Repeat r)
{
    Host *host = r.c->l->host;
    NodeList sources =
        host->pending ? graph_walk(g, host->pending->inputs, is_whole, NULL) : (NodeList){0};
    Table wanted = {g->scope};
    for (int i = 0; i < sources.count; i++)
        node_put(&wanted, sources.at[i], sources.at[i]);
    host->pending = NULL;
    bool fetched = fetch(g, host, &wanted, &r.captured, r.body->captured.count) &&
                   fetch(g, host, &wanted, &r.starts, r.states);
    return fetched ? unrolled(g, &r) : NULL;
}

static Results repeated(Graph *g, Repeat r);

/* A stage runs the loop to count its steps. It is then built again, with that many. */
static Results counted_first(Graph *g, Repeat r, Loop *loop)
{
    Host *host = r.c->l->host;
    Node *steps = host_end_loop(host, loop, (NodeList){0}, (NodeList){0});
    const Word *count = known_value(g, host, only_if(g, r.enters, steps));
    if (!count)
        return NULL;
    r.most = count->i;
    r.enters = NULL;
    return repeated(g, r);
}

static Results repeated(Graph *g, Repeat r)
{
    Host *host = r.c->l->host;
    /* Inside another loop no stage can tell whether this one starts. It then takes a step anyway,
     * whose results are dropped if it should not have. */
    bool unsure = r.enters && r.enters->open;
    const Word *enters = r.enters && !unsure ? known_value(g, host, r.enters) : &(Word){.i = true};
    if (!enters)
        return NULL;
    r.enters = r.enters && !unsure ? like(g, r.enters, enters->i) : r.enters;
    if (!enters->i || r.most < 2)
        return unrolled(g, &r);

    int checks = host->checks.count, unseeded = host->unseeded;
    Loop loop = loop_begin(g, 1);
    Step step = step_in_loop(g, &r, &loop);
    if (host->pending && !host_is_stuck(host))
        return NULL;
    if (!step.states || (unsure && (!step.goes_on || host->checks.count > checks))) {
        host->checks.count = checks;
        return unrolled_instead(g, r);
    }
    if (!step.goes_on) {
        loop.steps = checked_steps(g, r.most);
        return close_loop(&r, &loop, step, r.traces);
    }
    set_end(g, &r, &loop, step.goes_on);
    if (needs_count(&r, &loop)) {
        host->unseeded = unseeded; /* so that both loops draw the same numbers */
        return counted_first(g, r, &loop);
    }
    Results results = close_loop(&r, &loop, step, 0);
    for (int i = 0; i < r.states; i++)
        results[i].real = where(g, r.enters, results[i].real, r.starts[i].real);
    return results;
}

static Repeat repeat_of(OnnxCall *c, bool is_loop, const Value *starts, int states, int scanned)
{
    const Subgraph *body = c->node->body;
    int inputs = 2 * is_loop + states + scanned, traces = body->outputs.count - is_loop - states;
    require(c, body->inputs.count == inputs && traces >= 0 && c->node->outputs <= states + traces,
            ERR_INVALID_MODEL, "a body with %d inputs and %d outputs does not fit it",
            body->inputs.count, body->outputs.count);
    for (int i = 0; i < states; i++)
        require(c, starts[i].real, ERR_INVALID_MODEL, "state %d has no first value", i);
    return (Repeat){c, body, is_loop, starts, c->l->in + c->count, states, traces};
}

static Node *loop_op(Graph *g, OnnxCall *c)
{
    Repeat r = repeat_of(c, true, c->l->in + MIN(c->count, 2), MAX(c->count - 2, 0), 0);
    r.most = (double)onnx_scalar(c, 0, INFINITY);
    r.enters = c->x[1]   ? condition_of(c, (Value){c->x[1]})
               : c->x[0] ? NULL
                         : fill(g, DT_BOOL, SCALAR, 1);
    Results results = repeated(g, r);
    for (int i = 0; results && i < r.states + r.traces; i++)
        onnx_output_value(c, results[i]);
    return NULL;
}

/* `in` holds the states, and then what is scanned. */
static Results scan(Graph *g, OnnxCall *c, const Value *in, int count)
{
    int scanned = onnx_size(c, onnx_int(c, "num_scan_inputs", 0), 1);
    require(c, scanned <= count, ERR_INVALID_MODEL, "num_scan_inputs passes its %d inputs", count);
    Repeat r = repeat_of(c, false, in, count - scanned, scanned);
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
        PUSH(c->scope, r.scanned, backwards[i] != 0 ? reverse(g, x, AXIS(0)) : x);
    }
    axes = onnx_list_of(c, NO_INPUT, "scan_output_axes", r.traces, 0);
    backwards = onnx_list_of(c, NO_INPUT, "scan_output_directions", r.traces, 0);
    Results results = repeated(g, r);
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
        Results results = scan(g, c, in.at, in.count);
        if (!results)
            return NULL;
        for (int i = 0; i < outputs; i++)
            PUSH(c->scope, examples[i], tensor_of(c, results[i], "an output"));
    }
    for (int i = 0; i < outputs; i++)
        onnx_output(c, stacked(g, c, examples[i]));
    return NULL;
}

static Node *scan_op(Graph *g, OnnxCall *c)
{
    if (c->opset < 9)
        return scan_each_example(g, c);
    Results results = scan(g, c, c->l->in, c->count);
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
        const Value *out =
            subgraph_lower(c, fill(g, DT_INT32, SCALAR, item), in, c->l->in + c->count);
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
