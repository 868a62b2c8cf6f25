#include "engine/ops/host.h"

#include "engine/graph/evaluate.h"

enum { MAX_STAGE_ELEMENTS = 1 << 26 };

static Node *add_check(Graph *g, Host *host, Node *x, Node *values, Check check)
{
    Node *ordered = reshape(g, offset(g, values, INT32_MIN), SHAPE(values->size));
    check.guard = mark(g, x);
    check.greatest = reshape(g, reduce(g, FN_maximum, ordered, AXIS(0)), SCALAR);
    check.path = g->scope->at;
    const Word *known = evaluate(g, check.greatest);
    if (!known || (known->bits ^ 0x80000000U) >= (uint32_t)MAX(check.limit, 1))
        PUSH(g->scope, host->checks, check);
    return check.guard;
}

Node *checked_indices(Graph *g, Call *c, int input, Node *indices, int limit)
{
    blame_input(c, input);
    const char *subject =
        scope_printf(c->scope, "%s of %s", c->op->inputs[input].name, c->op->name);
    require(c, limit > 0 || indices->size == 0, ERR_INVALID_VALUE, "%s points into an empty axis",
            subject);
    return add_check(g, c->host, indices, indices, (Check){.limit = limit, .subject = subject});
}

Node *checked_that_not(Graph *g, Host *host, Node *x, Node *wrong, const char *message)
{
    return add_check(g, host, x, cast(g, wrong, DT_INT32),
                     (Check){.limit = 1, .subject = message, .exact = true});
}

Node *checked_cast(Graph *g, Host *host, Node *x, DType dtype)
{
    Node *converted = cast(g, x, dtype);
    if (dtype_is_float(dtype))
        return converted;
    /* From there on, a whole number may have been rounded. */
    Node *exact =
        less(g, apply(g, FN_abs, x), like(g, x, x->dtype == DT_FLOAT64 ? 0x1p53 : 0x1p24));
    Node *held = equal(g, cast(g, converted, x->dtype), x);
    return checked_that_not(g, host, converted, logical_not(g, logical_and(g, held, exact)),
                            scope_printf(g->scope,
                                         "a value in a loop is used as %s, which cannot hold it",
                                         dtype_name(dtype)));
}

int checked_steps(Graph *g, double steps)
{
    int most = g->max_steps ? g->max_steps : MAX_ELEMENTS;
    require(g, steps <= most, ERR_LIMIT_EXCEEDED, "%.0f steps pass the limit (--max-steps) of %d",
            steps, most);
    return (int)steps;
}

Node *host_step_in(const Host *host, const Loop *loop)
{
    Node *outer = host->step;
    return outer->open ? apply2(loop->g, FN_scramble, loop_step(loop), outer) : loop_step(loop);
}

Node *host_end_loop(Host *host, Loop *loop, NodeList lasts, NodeList traces)
{
    Scope *scope = loop->g->scope;
    LIST(Node **) places = {0};
    for (int i = 0; i < lasts.count; i++)
        PUSH(scope, places, &lasts.at[i]);
    for (int i = 0; i < host->checks.count; i++) {
        Check *check = &host->checks.at[i];
        if (node_varies_with(check->greatest, loop->id)) {
            check->greatest = loop_fold(loop, FN_maximum, check->greatest);
            PUSH(scope, places, &check->greatest);
        }
    }
    NodeList all = {NEW(scope, Node *, places.count), places.count};
    for (int i = 0; i < places.count; i++)
        all.at[i] = *places.at[i];
    Node *steps = loop_end(loop, all, traces);
    for (int i = 0; i < places.count; i++)
        *places.at[i] = all.at[i];
    return steps;
}

static bool any_in_loop(Node *const *nodes, int count)
{
    for (int i = 0; i < count; i++)
        if (nodes[i]->open)
            return true;
    return false;
}

bool host_is_stuck(const Host *host)
{
    return host->pending && any_in_loop(host->pending->inputs.at, host->pending->inputs.count);
}

Node *const *staged(Call *c, Stage stage, Node *const *inputs, int count)
{
    Host *host = c->host;
    c->scope->at = c->path;
    if (host->answers_used < host->answers.count && !any_in_loop(inputs, count)) {
        for (int i = 0; i < count; i++)
            PUSH(c->scope, host->decisive, inputs[i]);
        host->answers_used += stage.outputs;
        return host->answers.at + host->answers_used - stage.outputs;
    }
    for (int i = 0; i < count; i++)
        PUSH(c->scope, stage.inputs, inputs[i]);
    stage.path = c->path;
    host->pending = scope_copy(c->scope, &stage, sizeof stage);
    return NULL;
}

static void reveal(StageCall *s)
{
    PUSH(s->scope, *s->out, s->in[0]);
}

const Word *known_value(Graph *g, Host *host, Node *x)
{
    const Word *value = evaluate(g, x);
    if (value || host->pending)
        return value;
    require(g, x->size <= LARGEST_EVALUATED, ERR_LIMIT_EXCEEDED,
            "a tensor that decides a shape may have at most %d elements", LARGEST_EVALUATED);
    Call call = {.scope = g->scope, .host = host, .path = g->scope->at};
    Node *const *found = staged(&call, (Stage){reveal, 1, .keyed = true}, &x, 1);
    return found ? evaluate(g, found[0]) : NULL;
}

Word *stage_output(StageCall *s, Shape shape)
{
    require(s, shape_size(&shape) <= MAX_STAGE_ELEMENTS, ERR_LIMIT_EXCEEDED,
            "a result whose size depends on the data would pass the limit of %d elements",
            MAX_STAGE_ELEMENTS);
    Tensor tensor = {DT_INT32, shape, NEW(s->scope, Word, shape_size(&shape))};
    PUSH(s->scope, *s->out, tensor);
    return tensor.data;
}

Word *stage_list(StageCall *s, int64_t length)
{
    return stage_output(s, SHAPE((int)MIN(length, INT32_MAX)));
}
