/* "iterate". The body is compiled once, like any graph. Between steps the device copies each
 * carried value over its input, and each traced value to its place in a stack. */
#include "engine/ops/attrs.h"
#include "engine/plan/planner.h"

void loop_read(Planner *p, const cJSON *iterate, const Path *path)
{
    enum { STEPS, CARRY, TRACE, UNTIL };
    static const char *const names[] = {"steps", "carry", "trace", "until"};
    const cJSON *fields[COUNT_OF(names)], *entry;
    json_members(p->scope, iterate, path, names, COUNT_OF(names), "iterate", "field", fields);
    p->scope->at = path_key(p->scope, path, "steps");
    double steps = cJSON_IsNumber(fields[STEPS]) ? fields[STEPS]->valuedouble : 0;
    require(p, steps <= p->config->max_steps, ERR_LIMIT_EXCEEDED,
            "%.0f steps pass the limit (--max-steps) of %d", steps, p->config->max_steps);
    require(p, steps >= 1 && dtype_holds(DT_INT32, steps), ERR_INVALID_REQUEST,
            "iterate needs steps, a whole number of at least 1");
    p->steps = (int)steps;
    p->loop_path = path;
    p->carry = fields[CARRY];
    p->trace = fields[TRACE];
    p->until = fields[UNTIL];

    const Path *carry_path = p->scope->at = path_key(p->scope, path, "carry");
    require(p, !p->carry || cJSON_IsObject(p->carry), ERR_INVALID_REQUEST,
            "carry must be an object that maps inputs to their next values");
    cJSON_ArrayForEach (entry, p->carry) {
        const char *name = model_real_name(p->request->model, entry->string);
        p->scope->at = path_key(p->scope, carry_path, entry->string);
        require(p, !table_named(&p->carried, name), ERR_DUPLICATE, "\"%.80s\" is carried twice",
                entry->string);
        table_put(&p->carried, name, p->scope->at);
    }
    p->host.step = planner_state(p, 0);
}

/* The copy keeps a next value from being another carried input, which is itself overwritten. */
static void carry(Planner *p, Node *state, Node *next)
{
    PUSH(p->scope, p->carries, (Carry){state, apply(p->g, FN_copy, next)});
}

static void resolve_carry(Planner *p, const cJSON *entry)
{
    const char *carried = model_real_name(p->request->model, entry->string);
    const Source *source = table_named(&p->sources, carried);
    p->scope->at = table_named(&p->carried, carried);
    require(p, source, ERR_UNKNOWN_NAME,
            "only an input or a weight can be carried, and none is named \"%.80s\"", entry->string);
    const Tensor *start = &(Tensor){source->dtype, source->input->tensor.shape, NULL};
    const char *name =
        json_string(p->scope, entry, source->carried, "a carried input's next value");
    Value next = planner_value(p, name, source->carried);
    if (source->input->reread && !next.imag && next.real->dtype < start->dtype)
        next.real = cast(p->g, next.real, start->dtype);
    require(p, value_dtype(next) == start->dtype, ERR_DTYPE_MISMATCH,
            "\"%.80s\" is %s, but its next value is %s", entry->string, dtype_name(start->dtype),
            dtype_name(value_dtype(next)));
    require(p, shape_equal(&next.real->shape, &start->shape), ERR_SHAPE_MISMATCH,
            "\"%.80s\" has shape %s, but its next value has %s", entry->string,
            shape_text(p->scope, &start->shape), shape_text(p->scope, &next.real->shape));
    require(p, source->feed.dtype == source->dtype, ERR_DTYPE_MISMATCH,
            "to be carried, \"%.80s\" must be given as %s", entry->string,
            dtype_name(source->dtype));
    carry(p, source->as[start->dtype], planner_stored(p, next));
}

void loop_resolve(Planner *p)
{
    const cJSON *entry;
    cJSON_ArrayForEach (entry, p->carry)
        resolve_carry(p, entry);
    if (p->trace)
        planner_report(p, SECTION_TRACE, p->trace, path_key(p->scope, p->loop_path, "trace"), NULL);
    if (p->until) {
        const Path *path = path_key(p->scope, p->loop_path, "until");
        p->done = planner_value(p, json_string(p->scope, p->until, path, "until"), path).real;
        require(p, p->done->dtype == DT_BOOL, ERR_DTYPE_MISMATCH, "until must be bool, not %s",
                dtype_name(p->done->dtype));
        require(p, p->done->size == 1, ERR_SHAPE_MISMATCH,
                "until must be a scalar, but its shape is %s",
                shape_text(p->scope, &p->done->shape));
    }
    if (p->steps)
        carry(p, p->host.step, offset(p->g, p->host.step, 1));
}

Node *loop_accumulate(Planner *p, Node *greatest)
{
    if (!p->steps)
        return greatest;
    Node *before = planner_state(p, INT32_MIN);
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
        p->scope->at = path_key(p->scope, p->loop_path, "trace");
        require(p, shape->rank < MAX_RANK, ERR_SHAPE_MISMATCH,
                "a traced tensor may have at most %d axes", MAX_RANK - 1);
        *shape = shape_inserting(p->g, *shape, 0, p->steps);
        require(p, shape_size(shape) <= MAX_ELEMENTS, ERR_LIMIT_EXCEEDED,
                "a trace would pass the limit of %d elements", MAX_ELEMENTS);
        PUSH(home, loop->traces, (Copy){spans[i], program->bytes, spans[i].bytes});
        spans[i] = (Span){program->bytes, spans[i].bytes * (size_t)p->steps};
        program->bytes += ROUND_UP(spans[i].bytes, (size_t)target->alignment);
    }
}
