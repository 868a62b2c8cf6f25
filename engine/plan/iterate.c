#include "engine/plan/iterate.h"

#include <assert.h>

void iterate_begin(Planner *p)
{
    const Iterate *loop = p->query->iterate;
    if (!loop)
        return;
    p->scope->at = path_key(p->scope, loop->path, "steps");
    require(p, loop->steps >= 1 && checked_steps(p->g, loop->steps) == loop->steps,
            ERR_INVALID_REQUEST, "iterate needs steps, a whole number of at least 1");
    p->loop = loop_begin(p->g, (int)loop->steps);
    for (int i = 0; i < loop->carry.count; i++) {
        const Carried *entry = &loop->carry.at[i];
        const char *name = model_real_name(p->request->model, entry->name);
        p->scope->at = entry->next.path;
        require(p, !table_named(&p->carried, name), ERR_DUPLICATE, "\"%.80s\" is carried twice",
                entry->name);
        table_put(&p->carried, name, entry);
    }
    p->host.step = host_step_in(&p->host, &p->loop);
}

static void resolve_carry(Planner *p, const Carried *entry)
{
    const Source *source =
        table_named(&p->sources, model_real_name(p->request->model, entry->name));
    p->scope->at = entry->next.path;
    require(p, source, ERR_UNKNOWN_NAME,
            "only an input or a weight can be carried, and none is named \"%.80s\"", entry->name);
    const Tensor *start = &(Tensor){source->feed.dtype, source->input->tensor.shape, NULL};
    Value next = planner_value(p, entry->next);
    if (!next.real)
        return;
    if (source->input->reread && !next.imag &&
        DTYPES[next.real->dtype].kind < DTYPES[start->dtype].kind)
        next.real = cast(p->g, next.real, start->dtype);
    require(p, value_dtype(next) == start->dtype, ERR_DTYPE_MISMATCH,
            "\"%.80s\" is %s, but its next value is %s", entry->name, dtype_name(start->dtype),
            dtype_name(value_dtype(next)));
    require(p, shape_equal(&next.real->shape, &start->shape), ERR_SHAPE_MISMATCH,
            "\"%.80s\" has shape %s, but its next value has %s", entry->name,
            shape_text(p->scope, &start->shape), shape_text(p->scope, &next.real->shape));
    Node *carry = source->as[start->dtype];
    loop_set_next(&p->loop, carry, reshape(p->g, planner_stored(p, next), carry->shape));
}

/* Whether x reaches `of` by way of an earlier step. */
static bool acts_earlier(Planner *p, Node *of, Node *x)
{
    Table reached = {p->scope}, later = {p->scope};
    Node *roots[] = {loop_node(&p->loop), of};
    NodeList order = graph_reachable(p->g, roots, COUNT_OF(roots));
    node_put(&reached, x, x);
    find_dependents(p->g, order, &reached, true);
    for (int i = 0; i < p->loop.carries.count; i++)
        if (node_get(&reached, p->loop.nexts.at[i]))
            node_put(&later, p->loop.carries.at[i], x);
    find_dependents(p->g, order, &later, true);
    return node_get(&later, of);
}

/* The gradients that pass through the steps, in place of those within the last. */
typedef struct {
    LIST(Argument) arguments; /* of a Grad */
    LIST(int) results;        /* the place of each wrt's */
} Total;

static Argument argument_for(Planner *p, const NodeInput *spec)
{
    if (spec->literal && !(spec->name && network_defines(p->network, spec->name)))
        return (Argument){spec->input, spec->path, spec->literal};
    return (Argument){spec->input, spec->path,
                      .value = planner_value(p, (TensorName){spec->name, spec->path})};
}

static Total find_total_gradients(Planner *p)
{
    const NodeSpec *block = p->query->gradients;
    Total total = {0};
    int result = 0;
    while (result < p->results.count && p->results.at[result].section != SECTION_GRADIENTS)
        result++;
    for (int i = 0; block && p->loop.steps > 1 && i < block->inputs.count; i++) {
        const NodeInput *spec = &block->inputs.at[i];
        Argument argument = argument_for(p, spec);
        if (spec->input == DERIVATIVE_WRT) {
            const Source *source =
                table_named(&p->sources, model_real_name(p->request->model, spec->name));
            Node *of = total.arguments.count ? total.arguments.at[0].value.real : NULL;
            result++;
            if ((source && source->carried) || !of || !acts_earlier(p, of, argument.value.real))
                continue;
            assert(argument.value.real);
            require(p, !argument.value.real->open, ERR_INVALID_REQUEST,
                    "\"%.80s\" differs between the loop's steps and acts through them all; for the "
                    "derivative within the last step, use a Grad node",
                    spec->name);
            PUSH(p->scope, total.results, result - 1);
        }
        PUSH(p->scope, total.arguments, argument);
    }
    return total;
}

static void resolve_until(Planner *p, TensorName name)
{
    Node *done = p->loop.until = planner_value(p, name).real;
    require(p, !done || done->dtype == DT_BOOL, ERR_DTYPE_MISMATCH, "until must be bool, not %s",
            dtype_name(done->dtype));
    require(p, !done || done->size == 1, ERR_SHAPE_MISMATCH,
            "until must be a scalar, but its shape is %s", shape_text(p->scope, &done->shape));
}

static void report_traces(Planner *p)
{
    int first = p->results.count;
    planner_report(p, SECTION_TRACE, p->query->iterate->trace, NULL);
    p->scope->at = path_key(p->scope, p->query->iterate->path, "trace");
    for (int i = first; i < p->results.count; i++) {
        Shape *shape = &p->results.at[i].tensor.shape;
        require(p, shape->rank < MAX_RANK, ERR_SHAPE_MISMATCH,
                "a traced tensor may have at most %d axes", MAX_RANK - 1);
        *shape = shape_inserting(p->g, *shape, 0, p->loop.steps);
    }
}

Node *iterate_end(Planner *p)
{
    const Iterate *loop = p->query->iterate;
    if (!loop)
        return NULL;
    for (int i = 0; i < loop->carry.count; i++)
        resolve_carry(p, &loop->carry.at[i]);
    if (loop->until.name)
        resolve_until(p, loop->until);
    int untraced = p->nodes.count;
    report_traces(p);
    if (p->host.pending)
        return NULL;

    Total total = find_total_gradients(p);
    NodeList lasts = {0};
    for (int i = 0; i < untraced; i++)
        PUSH(p->scope, lasts, p->nodes.at[i]);
    for (int i = 0; i < total.arguments.count; i++)
        if (total.arguments.at[i].value.real)
            PUSH(p->scope, lasts, total.arguments.at[i].value.real);
    p->scope->at = path_key(p->scope, loop->path, "trace");
    Node *steps = host_end_loop(&p->host, &p->loop, lasts,
                                (NodeList){p->nodes.at + untraced, p->nodes.count - untraced});
    assert(lasts.at || !(untraced || total.arguments.count));
    int taken = 0;
    for (; taken < untraced; taken++)
        p->nodes.at[taken] = lasts.at[taken];
    for (int i = 0; i < total.arguments.count; i++)
        if (total.arguments.at[i].value.real)
            total.arguments.at[i].value.real = lasts.at[taken++];
    if (total.results.count) {
        ValueList gradients =
            op_call(p->g, &p->host, p->query->gradients, total.arguments.at, total.arguments.count);
        for (int i = 0; i < gradients.count; i++)
            p->nodes.at[total.results.at[i]] = gradients.at[i].real;
    }
    return steps;
}
