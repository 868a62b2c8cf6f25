#include "engine/plan/loop.h"

/* An int32 scalar that starts with this value. */
static Node *new_state(Planner *p, int32_t value)
{
    return planner_feed(
        p, (Feed){FEED_DATA, DT_INT32, scope_copy(&p->plan->scope, &value, sizeof value)}, SCALAR);
}

void loop_begin(Planner *p)
{
    const Iterate *loop = p->query->iterate;
    if (!loop)
        return;
    p->scope->at = path_key(p->scope, loop->path, "steps");
    require(p, loop->steps <= p->config->max_steps, ERR_LIMIT_EXCEEDED,
            "%.0f steps pass the limit (--max-steps) of %d", loop->steps, p->config->max_steps);
    require(p, loop->steps >= 1 && dtype_holds(DT_INT32, loop->steps), ERR_INVALID_REQUEST,
            "iterate needs steps, a whole number of at least 1");
    p->steps = (int)loop->steps;
    for (int i = 0; i < loop->carry.count; i++) {
        const Carried *entry = &loop->carry.at[i];
        const char *name = model_real_name(p->request->model, entry->name);
        p->scope->at = entry->next.path;
        require(p, !table_named(&p->carried, name), ERR_DUPLICATE, "\"%.80s\" is carried twice",
                entry->name);
        table_put(&p->carried, name, entry);
    }
    p->host.step = new_state(p, 0);
}

/* The copy keeps a next value from being another carried input, which is itself overwritten. */
static void carry(Planner *p, Node *state, Node *next)
{
    PUSH(p->scope, p->carries, (Carry){state, apply(p->g, FN_copy, next)});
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
    if (source->input->reread && !next.imag &&
        DTYPES[next.real->dtype].kind < DTYPES[start->dtype].kind)
        next.real = cast(p->g, next.real, start->dtype);
    require(p, value_dtype(next) == start->dtype, ERR_DTYPE_MISMATCH,
            "\"%.80s\" is %s, but its next value is %s", entry->name, dtype_name(start->dtype),
            dtype_name(value_dtype(next)));
    require(p, shape_equal(&next.real->shape, &start->shape), ERR_SHAPE_MISMATCH,
            "\"%.80s\" has shape %s, but its next value has %s", entry->name,
            shape_text(p->scope, &start->shape), shape_text(p->scope, &next.real->shape));
    carry(p, source->as[start->dtype], planner_stored(p, next));
}

/* By id, the nodes whose values in earlier steps reach `of` in the last one. */
static const bool *acting_earlier(Planner *p, Node *of)
{
    bool *earlier = NEW(p->scope, bool, p->g->nodes.count),
         *read = NEW(p->scope, bool, p->g->nodes.count);
    NodeList roots = {&of, 1};
    for (int round = 0; roots.count; round++) {
        NodeList sources = graph_reachable(p->g, roots.at, roots.count);
        for (int i = 0; i < sources.count; i++) {
            read[sources.at[i]->id] = true;
            earlier[sources.at[i]->id] |= round > 0;
        }
        roots = (NodeList){0};
        for (const Carry *c = p->carries.at; c < p->carries.at + p->carries.count; c++)
            if (dtype_is_float(c->state->dtype) && read[c->state->id] && !earlier[c->next->id])
                PUSH(p->scope, roots, c->next);
    }
    return earlier;
}

/* A derivative sees one step. If a wrt that stays fixed also reaches `of` through the earlier
 * steps, that would be only a part of its gradient. */
static void refuse_partial_gradients(Planner *p)
{
    const NodeSpec *block = p->query->gradients;
    const NodeInput *of = block ? block->inputs.at : NULL;
    if (!of || of->literal || p->steps == 1 || !p->carries.count)
        return;
    const bool *earlier =
        acting_earlier(p, planner_value(p, (TensorName){of->name, of->path}).real);
    for (const NodeInput *wrt = of; wrt < of + block->inputs.count; wrt++) {
        if (wrt->input != DERIVATIVE_WRT)
            continue;
        const Source *source =
            table_named(&p->sources, model_real_name(p->request->model, wrt->name));
        Node *x = planner_value(p, (TensorName){wrt->name, wrt->path}).real;
        require(p, (source && source->carried) || !earlier[x->id], ERR_INVALID_REQUEST,
                "\"%.80s\" also acts through the loop's earlier steps, which gradients does not "
                "follow; for the derivative within the last step, use a Grad node",
                wrt->name);
    }
}

void loop_resolve(Planner *p)
{
    const Iterate *loop = p->query->iterate;
    if (!loop)
        return;
    for (int i = 0; i < loop->carry.count; i++)
        resolve_carry(p, &loop->carry.at[i]);
    refuse_partial_gradients(p);
    planner_report(p, SECTION_TRACE, loop->trace, NULL);
    if (loop->until.name) {
        p->done = planner_value(p, loop->until).real;
        require(p, p->done->dtype == DT_BOOL, ERR_DTYPE_MISMATCH, "until must be bool, not %s",
                dtype_name(p->done->dtype));
        require(p, p->done->size == 1, ERR_SHAPE_MISMATCH,
                "until must be a scalar, but its shape is %s",
                shape_text(p->scope, &p->done->shape));
    }
    carry(p, p->host.step, offset(p->g, p->host.step, 1));
}

Node *loop_accumulate(Planner *p, Node *greatest)
{
    if (!p->steps)
        return greatest;
    Node *before = new_state(p, INT32_MIN);
    greatest = maximum(p->g, before, greatest);
    carry(p, before, greatest);
    return greatest;
}

void loop_add_nodes(Planner *p)
{
    for (int i = 0; i < p->carries.count; i++) {
        PUSH(p->scope, p->nodes, p->carries.at[i].state);
        PUSH(p->scope, p->nodes, p->carries.at[i].next);
    }
    if (p->done)
        PUSH(p->scope, p->nodes, p->done);
}

void loop_take_nodes(Planner *p)
{
    if (p->done)
        p->done = p->nodes.at[--p->nodes.count];
    for (int i = p->carries.count - 1; i >= 0; i--) {
        p->carries.at[i].next = p->nodes.at[--p->nodes.count];
        p->carries.at[i].state = p->nodes.at[--p->nodes.count];
    }
}

void loop_finish(Planner *p, const Target *target)
{
    if (!p->steps)
        return;
    Program *program = &p->plan->program;
    Loop *loop = &program->loop;
    Scope *home = &p->plan->scope;
    Span *spans = program->results.at;
    loop->steps = p->steps;
    if (p->done)
        loop->until = spans[--program->results.count];
    for (int i = 0; i < p->carries.count; i++) {
        program->results.count -= 2;
        const Span *pair = &spans[program->results.count];
        PUSH(home, loop->carries, (Copy){pair[1], pair[0].offset, 0});
    }
    for (int i = 0; i < p->results.count; i++) {
        if (p->results.at[i].section != SECTION_TRACE)
            continue;
        Shape *shape = &p->results.at[i].tensor.shape;
        p->scope->at = path_key(p->scope, p->query->iterate->path, "trace");
        require(p, shape->rank < MAX_RANK, ERR_SHAPE_MISMATCH,
                "a traced tensor may have at most %d axes", MAX_RANK - 1);
        *shape = shape_inserting(p->g, *shape, 0, p->steps);
        require(p, shape_size(shape) <= MAX_ELEMENTS, ERR_LIMIT_EXCEEDED,
                "a trace would pass the limit of %d elements", MAX_ELEMENTS);
        PUSH(home, loop->traces, (Copy){spans[i], program->bytes, spans[i].bytes, SIZE_MAX});
        spans[i] = (Span){program->bytes, spans[i].bytes * (size_t)p->steps};
        program->bytes += ROUND_UP(spans[i].bytes, (size_t)target->alignment);
    }
}
