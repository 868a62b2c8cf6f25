/* The Loop op. Its body's nodes join the network in a block of their own, between nodes that are
 * made here. For a loop "sim" that carries u and scans f:
 *
 *     begin                                             opens the block
 *     u = carry(start)    f = row(forcing)              named in the block
 *     ... the body ...
 *     next(u_next)    trace(u)    until(done)           note their inputs
 *     sim = end                                         gives the last u, its trace, and the steps
 *     sim/u = sim:0    sim/trace/u = sim:1    sim/steps = sim:2 */
#include "engine/ops/network.h"

#include <assert.h>

enum { DEEPEST = 16 };

typedef struct {
    Value carry, next;
    /* What a literal start is made like, once its next value has shown that it differs. */
    const Node *model;
} Carry;

typedef struct {
    Network *network;
    Scope *scope;
    const NodeSpec *node;
    const LoopSpec *spec;
    Block *outer, *body;
    bool lazy;
    Loop loop;
    Carry *carries;
    Value *traces;
    int *rows; /* of each scanned tensor */
    bool again;
} State;

/* One of the nodes that are made here. */
typedef struct {
    Op op;
    State *state;
    int index;
} Part;

static const Part *part_of(const Call *c)
{
    return (const Part *)c->op;
}

static Node *begin(Graph *g, Call *c)
{
    State *s = part_of(c)->state;
    s->loop = loop_begin(g, 0);
    s->again = false;
    return host_step_in(c->host, &s->loop);
}

static Node *carry(Graph *g, Call *c)
{
    State *s = part_of(c)->state;
    Carry *own = &s->carries[part_of(c)->index];
    Value start = input_value(c, 0);
    if (own->model)
        start.real = broadcast(g,
                               literal_node(g, s->spec->carries.at[part_of(c)->index].start.literal,
                                            own->model->dtype),
                               own->model->shape);
    own->carry = (Value){loop_carry(&s->loop, start.real),
                         start.imag ? loop_carry(&s->loop, start.imag) : NULL};
    own->next = start;
    return output_value(c, own->carry);
}

static Node *row(Graph *g, Call *c)
{
    State *s = part_of(c)->state;
    Node *x = input_of_rank(c, 0, 1, MAX_RANK);
    s->rows[part_of(c)->index] = x->shape.dim[0];
    return row_at(g, x, loop_step(&s->loop));
}

/* A literal has no dtype of its own, and a plain number stands for that value throughout. */
static bool can_become(const NodeInput *start, const Carry *own, Value next)
{
    const Literal *literal = start->name ? NULL : start->literal;
    return literal && !own->model && !next.imag && literal_fits(literal, next.real->dtype) &&
           (literal->shape.rank == 0 || shape_equal(&literal->shape, &next.real->shape));
}

static Node *next(Graph *g, Call *c)
{
    State *s = part_of(c)->state;
    const LoopCarry *spec = &s->spec->carries.at[part_of(c)->index];
    Carry *own = &s->carries[part_of(c)->index];
    Value carry = own->carry, value = input_value(c, 0);
    if (!spec->next.name && literal_fits(spec->next.literal, carry.real->dtype))
        value.real = literal_node(g, spec->next.literal, carry.real->dtype);
    bool same_dtype = value_dtype(value) == value_dtype(carry),
         same_shape = shape_equal(&value.real->shape, &carry.real->shape);
    if (!(same_dtype && same_shape) && can_become(&spec->start, own, value)) {
        own->model = value.real;
        s->again = true;
    }
    if (s->again)
        return value.real;
    blame_input(c, 0);
    require(c, same_dtype, ERR_DTYPE_MISMATCH, "\"%.80s\" starts as %s, but its next value is %s",
            spec->name, dtype_name(value_dtype(carry)), dtype_name(value_dtype(value)));
    require(c, same_shape, ERR_SHAPE_MISMATCH,
            "\"%.80s\" starts with shape %s, but its next value has %s", spec->name,
            shape_text(c->scope, &carry.real->shape), shape_text(c->scope, &value.real->shape));
    loop_set_next(&s->loop, carry.real, value.real);
    if (carry.imag)
        loop_set_next(&s->loop, carry.imag, value.imag);
    own->next = s->loop.steps ? value : own->next;
    return value.real;
}

static Node *trace(Graph *g, Call *c)
{
    (void)g;
    input_of_rank(c, 0, 0, MAX_RANK - 1);
    part_of(c)->state->traces[part_of(c)->index] = input_value(c, 0);
    return c->in[0];
}

static Node *until(Graph *g, Call *c)
{
    (void)g;
    Node *done = blame_input(c, 0);
    require(c, done->dtype == DT_BOOL, ERR_DTYPE_MISMATCH, "until must be bool, not %s",
            dtype_name(done->dtype));
    require(c, done->size == 1, ERR_SHAPE_MISMATCH, "until must be a scalar, but its shape is %s",
            shape_text(c->scope, &done->shape));
    return part_of(c)->state->loop.until = done;
}

static Node *count_steps(Graph *g, Call *c)
{
    State *s = part_of(c)->state;
    const LoopSpec *spec = s->spec;
    double steps = spec->has_steps ? spec->steps : s->rows[0];
    for (int i = 0; i < spec->scans.count; i++) {
        c->scope->at = spec->scans.at[i].start.path;
        require(c, spec->has_steps ? s->rows[i] >= steps : s->rows[i] == steps, ERR_SHAPE_MISMATCH,
                "\"%.80s\" has %d rows, and the loop takes %.0f steps", spec->scans.at[i].name,
                s->rows[i], steps);
    }
    c->scope->at = path_key(c->scope, path_key(c->scope, s->node->path, "attrs"), "steps");
    s->loop.steps = checked_steps(g, steps);
    return fill(g, DT_INT32, SCALAR, steps);
}

static void push_parts(Scope *scope, NodeList *nodes, Value value)
{
    PUSH(scope, *nodes, value.real);
    if (value.imag)
        PUSH(scope, *nodes, value.imag);
}

static void output_like(Call *c, Value like_this, NodeList *nodes)
{
    assert(nodes->at);
    Node *real = *nodes->at++;
    output_value(c, (Value){real, like_this.imag ? *nodes->at++ : NULL});
}

static Node *end(Graph *g, Call *c)
{
    State *s = part_of(c)->state;
    if (s->again) {
        network_lower_again(s->network, s->body);
        return NULL;
    }
    NodeList lasts = {0}, traces = {0};
    for (int i = 0; i < s->spec->carries.count; i++)
        push_parts(c->scope, &lasts, s->carries[i].next);
    for (int i = 0; i < s->spec->trace.count; i++)
        push_parts(c->scope, &traces, s->traces[i]);
    Node *steps = s->loop.steps ? host_end_loop(c->host, &s->loop, lasts, traces)
                                : fill(g, DT_INT32, SCALAR, 0);
    for (int i = 0; i < traces.count; i++) {
        Node *x = traces.at[i];
        traces.at[i] = s->loop.steps ? trace_until(g, x, steps)
                                     : fill(g, x->dtype, shape_inserting(g, x->shape, 0, 0), 0);
    }
    for (int i = 0; i < s->spec->carries.count; i++)
        output_like(c, s->carries[i].next, &lasts);
    for (int i = 0; i < s->spec->trace.count; i++)
        output_like(c, s->traces[i], &traces);
    return steps;
}

/* A node with one input or none. */
static NodeSpec *part(State *s, Node *(*lower)(Graph *, Call *), int index, const char *name,
                      const NodeInput *input)
{
    Part *made = NEW(s->scope, Part, 1);
    *made = (Part){{"Loop", .lower = lower}, s, index};
    NodeSpec *spec = NEW(s->scope, NodeSpec, 1);
    *spec = (NodeSpec){name, &made->op, .path = input ? input->path : s->node->path,
                       .doubles = s->node->doubles};
    if (input) {
        made->op.inputs[0] = (InputSpec){"a value", lower == row ? EACH_PART : COMPLEX};
        PUSH(s->scope, spec->inputs, *input);
    }
    return spec;
}

static Definition *add_in_body(State *s, const NodeSpec *spec)
{
    return network_add_in_block(s->network, spec, s->body, s->body, s->lazy);
}

/* The numbers that enter a step may have been written without a dtype, and be meant as indices. */
static Definition *add_entering(State *s, Node *(*lower)(Graph *, Call *), int index,
                                const LoopCarry *spec)
{
    Definition *definition = network_add_in_block(
        s->network, part(s, lower, index, spec->name, &spec->start), s->body, s->outer, s->lazy);
    definition_allow_casts(s->network, definition);
    return definition;
}

static void add_parts(State *s, Definition *whole)
{
    Network *network = s->network;
    const LoopSpec *spec = s->spec;
    Definition *counted = add_in_body(s, part(s, count_steps, 0, NULL, NULL));
    definition_await(network, whole, counted);
    for (int i = 0; i < spec->scans.count; i++)
        definition_await(network, counted, add_entering(s, row, i, &spec->scans.at[i]));
    for (int i = 0; i < spec->carries.count; i++) {
        Definition *carried = add_entering(s, carry, i, &spec->carries.at[i]),
                   *update = add_in_body(s, part(s, next, i, NULL, &spec->carries.at[i].next));
        definition_await(network, update, counted);
        definition_await(network, update, carried);
        definition_await(network, whole, update);
    }
    for (int i = 0; i < spec->trace.count; i++) {
        NodeInput traced = {0, spec->trace.at[i].name, .path = spec->trace.at[i].path};
        definition_await(network, whole, add_in_body(s, part(s, trace, i, NULL, &traced)));
    }
    NodeInput done = {0, spec->until.name, .path = spec->until.path};
    if (done.name)
        definition_await(network, whole, add_in_body(s, part(s, until, 0, NULL, &done)));
}

/* A request may replace a result of a stored model's loop, as it may any node. */
static void add_result(State *s, int output, const char *kind, const char *what)
{
    const NodeSpec *loop = s->node;
    NodeSpec *spec = NEW(s->scope, NodeSpec, 1);
    *spec = (NodeSpec){scope_printf(s->scope, "%s/%s%s", loop->name, kind, what), IDENTITY_OP,
                       .path = loop->path};
    PUSH(s->scope, spec->inputs,
         (NodeInput){0, scope_printf(s->scope, "%s:%d", loop->name, output), .path = loop->path});
    if (s->outer || !s->lazy || !network_defines(s->network, spec->name))
        network_add_in_block(s->network, spec, s->outer, s->outer, true);
}

static Definition *define_loop(Network *network, const NodeSpec *node, Block *outer, bool lazy)
{
    Scope *scope = network_scope(network);
    const LoopSpec *spec = node->loop;
    scope->at = node->path;
    require_in(scope, spec && (spec->has_steps || spec->scans.count), ERR_INVALID_ATTR,
               "Loop needs the attr \"steps\", or a tensor to scan");
    require_in(scope, block_depth(outer) < DEEPEST, ERR_LIMIT_EXCEEDED,
               "loops nest past the limit of %d", DEEPEST);
    State *s = NEW(scope, State, 1);
    *s = (State){network,
                 scope,
                 node,
                 spec,
                 outer,
                 .lazy = lazy,
                 .carries = NEW(scope, Carry, spec->carries.count),
                 .traces = NEW(scope, Value, spec->trace.count),
                 .rows = NEW(scope, int, spec->scans.count)};
    s->body = network_open_block(network, outer, part(s, begin, 0, NULL, NULL));
    Definition *whole =
        network_add_in_block(network, part(s, end, 0, node->name, NULL), outer, outer, lazy);
    add_parts(s, whole);
    for (int i = 0; i < spec->body.count; i++) {
        NodeSpec *inner = scope_copy(scope, &spec->body.at[i], sizeof *inner);
        inner->doubles = node->doubles;
        add_in_body(s, inner);
    }
    int outputs = 0;
    for (int i = 0; i < spec->carries.count; i++)
        add_result(s, outputs++, "", spec->carries.at[i].name);
    for (int i = 0; i < spec->trace.count; i++)
        add_result(s, outputs++, "trace/", spec->trace.at[i].name);
    add_result(s, outputs, "", "steps");
    return whole;
}

// clang-format off
const Op LOOP_OPS[] = {
    {"Loop", "Runs the body repeatedly. Gives NAME/CARRIED, NAME/trace/TRACED and NAME/steps.",
     .attrs = {{"body", ATTR_NODES, MAY_BE_ABSENT}, {"carry", ATTR_CARRIES, MAY_BE_ABSENT}, {"scan", ATTR_OPERANDS, MAY_BE_ABSENT},
               {"steps", ATTR_INT, MAY_BE_ABSENT}, {"trace", ATTR_STRINGS, MAY_BE_ABSENT}, {"until", ATTR_STRING, MAY_BE_ABSENT}},
     .define = define_loop},
    {0},
};
// clang-format on
