#include "engine/model/repeat.h"

#include "engine/graph/evaluate.h"
#include "engine/model/induction.h"
#include "engine/model/tensor_array.h"

#include <math.h>

/* The last states, then the traces. NULL if a stage is pending. */
typedef Value *Results;

/* Its `goes_on` is NULL too if that is known to be true. */
static RepeatStep take_step(Graph *g, const Repeat *r, Node *index, const Value *states)
{
    RepeatStep step = r->take_step(g, r, index, states);
    const Word *known = step.goes_on ? evaluate(g, step.goes_on) : NULL;
    step.goes_on = known && known->i ? NULL : step.goes_on;
    return step;
}

static Results results_from(const Repeat *r, const Value *states)
{
    Results results = NEW(r->l->scope, Value, r->states + r->traces);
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
    RepeatStep step = take_step(g, r, fill(g, DT_INT32, SCALAR, 0), r->starts);
    for (int i = 0; step.states && i < r->traces; i++) {
        const Node *row = step.rows[i].real;
        results[r->states + i].real = fill(g, row->dtype, shape_inserting(g, row->shape, 0, 0), 0);
    }
    return step.states ? results : NULL;
}

Node *repeat_stacked(Graph *g, NodeList rows)
{
    for (int i = 0; i < rows.count; i++) {
        require(g, rows.at[i]->dtype == rows.at[0]->dtype, ERR_DTYPE_MISMATCH,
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
        const Word *known = goes_on ? known_value(g, r->l->host, goes_on) : &(Word){.i = true};
        if (!known)
            return NULL;
        if (!known->i)
            break;
        checked_steps(g, taken + 1.0);
        RepeatStep step = take_step(g, r, fill(g, DT_INT32, SCALAR, taken), states);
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
        results[r->states + i].real = repeat_stacked(g, rows[i]);
    return results;
}

/* TensorFlow's loops carry all that they read, such as weights and sizes. */
static bool stays_the_same(const Repeat *r, int state)
{
    return subgraph_copies(r->body, r->first_input + state, r->first_output + state);
}

static Value array_in_loop(Graph *g, const Loop *loop, const TensorArray *start)
{
    TensorArray array = *start;
    /* A copy, which tells this state from another that starts as the same array. */
    array.in_loop.start = scope_copy(g->scope, start, sizeof *start);
    array.in_loop.step = loop_step(loop);
    return array_value(g, array);
}

static bool is_real_tensor(Value value)
{
    return !value.items && !value.imag;
}

/* Lowers the body over the loop's carries. The step has no states if it cannot be. */
static RepeatStep step_in_loop(Graph *g, const Repeat *r, Loop *loop)
{
    Value *carries = results_from(r, r->starts);
    for (int i = 0; i < r->states; i++) {
        if (stays_the_same(r, i))
            continue;
        if (is_real_tensor(carries[i]))
            carries[i].real = loop_carry(loop, carries[i].real);
        else if (carries[i].array && !carries[i].array->in_loop.step)
            carries[i] = array_in_loop(g, loop, carries[i].array);
        else
            return (RepeatStep){0};
    }
    RepeatStep step = take_step(g, r, loop_step(loop), carries);
    for (int i = 0; step.states && i < r->states; i++) {
        Value carry = carries[i], next = step.states[i];
        if (stays_the_same(r, i))
            continue;
        bool fits = carry.array
                        ? next.array && next.array->in_loop.start == carry.array->in_loop.start
                        : is_real_tensor(next) && next.real->dtype == carry.real->dtype &&
                              shape_equal(&next.real->shape, &carry.real->shape);
        if (!fits)
            return (RepeatStep){0};
        if (!carry.array)
            loop_set_next(loop, carry.real, next.real);
    }
    return step;
}

/* The array that the steps write for this state, or NULL. */
static const TensorArray *written_array(const Repeat *r, RepeatStep step, int state)
{
    const TensorArray *array = step.states[state].array;
    return array && array->in_loop.item && !stays_the_same(r, state) ? array : NULL;
}

/* The array after a loop whose steps wrote `items`, at the places that `indices` traces. A stage
 * fetches those, unless they follow from the step. */
static Value array_after(const Repeat *r, const Loop *loop, const TensorArray *written,
                         Node *indices, Node *items, Node *last_item)
{
    Graph *g = loop->g;
    Progression p;
    Places places;
    if (progression_of(loop, written->in_loop.place, &p) && p.steps >= loop->steps &&
        fabsl(p.stride) * loop->steps <= MAX_ELEMENTS) {
        places = p.stride != 0 ? (Places){loop->steps, (int)p.first, (int)p.stride}
                               : (Places){1, (int)p.first, 1};
        items = p.stride != 0 ? items : repeat_stacked(g, (NodeList){&last_item, 1});
    } else if (!places_of(g, r->l->host, indices, &places)) {
        return (Value){0};
    }
    TensorArray array = *written->in_loop.start;
    array.grows = written->grows;
    return array_value(g, array_with_rows(g, array, places, items));
}

static Results close_loop(const Repeat *r, Loop *loop, RepeatStep step)
{
    Scope *scope = r->l->scope;
    /* An array that is written has two traces after the loop's own: the places and the items. */
    NodeList lasts = {NEW(scope, Node *, r->states), r->states},
             traces = {NEW(scope, Node *, r->traces + 2 * r->states)};
    for (int i = 0; i < r->traces; i++)
        traces.at[traces.count++] = step.rows[i].real;
    for (int i = 0; i < r->states; i++) {
        const TensorArray *written = written_array(r, step, i);
        lasts.at[i] = written ? written->in_loop.item : step.states[i].real;
        if (written) {
            traces.at[traces.count++] = written->in_loop.place;
            traces.at[traces.count++] = written->in_loop.item;
        }
    }
    host_end_loop(r->l->host, loop, lasts, traces);
    Results results = results_from(r, r->starts);
    for (int i = 0; i < r->traces; i++)
        results[r->states + i].real = traces.at[i];
    for (int i = 0, next = r->traces; i < r->states && !r->l->host->pending; i++) {
        const TensorArray *written = written_array(r, step, i);
        if (written) {
            results[i] =
                array_after(r, loop, written, traces.at[next], traces.at[next + 1], lasts.at[i]);
            next += 2;
        } else if (!results[i].array) {
            results[i].real = lasts.at[i];
        }
    }
    return r->l->host->pending ? NULL : results;
}

/* Gives the loop its end. Unless the model bounds its steps within the limit, reaching that fails
 * the request. */
static void set_end(Graph *g, const Repeat *r, Loop *loop, Node *goes_on)
{
    loop->steps = (int)fmin(r->most, g->max_steps ? g->max_steps : MAX_ELEMENTS);
    goes_on = logical_and(g, r->enters, goes_on);
    goes_on = r->wanted ? logical_and(g, r->wanted, goes_on) : goes_on;
    if (loop->steps < r->most) {
        Node *at_limit = equal(g, loop_step(loop), fill(g, DT_INT32, SCALAR, loop->steps - 1));
        goes_on = checked_that_not(g, r->l->host, goes_on, logical_and(g, goes_on, at_limit),
                                   scope_printf(g->scope,
                                                "%s: it passes the limit (--max-steps) of %d steps",
                                                g->scope->within.phrase, loop->steps));
    }
    loop->until = logical_not(g, goes_on);
}

/* Traces need the count for their shape. Without it, a gradient also sets aside memory for the
 * most steps that there could be, which may be too much. */
static bool needs_count(const Repeat *r, const Loop *loop, RepeatStep step)
{
    enum { MOST_SET_ASIDE = 48 << 20 };
    for (int i = 0; i < r->states; i++)
        if (written_array(r, step, i))
            return true;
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
 * those are fetched first, and so are those that `condition` reads. That takes one stage, where
 * each step would take its own.
 */
static Results unrolled_instead(Graph *g, Repeat r, Node *condition)
{
    Host *host = r.l->host;
    NodeList roots = {0};
    for (int i = 0; host->pending && i < host->pending->inputs.count; i++)
        PUSH(g->scope, roots, host->pending->inputs.at[i]);
    if (condition)
        PUSH(g->scope, roots, condition);
    NodeList sources = graph_walk(g, roots, is_whole, NULL);
    Table wanted = {g->scope};
    for (int i = 0; i < sources.count; i++)
        node_put(&wanted, sources.at[i], sources.at[i]);
    host->pending = NULL;
    bool fetched = fetch(g, host, &wanted, &r.captured, r.body->captured.count) &&
                   fetch(g, host, &wanted, &r.starts, r.states);
    return fetched ? unrolled(g, &r) : NULL;
}

/* A stage runs the loop to count its steps. It is then built again, with that many. */
static Results counted_first(Graph *g, Repeat r, Loop *loop)
{
    Host *host = r.l->host;
    Node *steps = host_end_loop(host, loop, (NodeList){0}, (NodeList){0});
    const Word *count = known_value(g, host, only_if(g, r.enters, steps));
    if (!count)
        return NULL;
    r.most = count->i;
    r.enters = NULL;
    return repeat_lower(g, r);
}

Value *repeat_lower(Graph *g, Repeat r)
{
    Host *host = r.l->host;
    /* Inside another loop no stage can tell whether this one starts. It then takes a step anyway,
     * whose results are dropped if it should not have. */
    bool unsure = r.enters && r.enters->open;
    const Word *enters = r.enters && !unsure ? known_value(g, host, r.enters) : &(Word){.i = true};
    if (!enters)
        return NULL;
    Node *condition = r.enters;
    r.enters = r.enters && !unsure ? like(g, r.enters, enters->i) : r.enters;
    if (!enters->i || r.most < 2)
        return unrolled(g, &r);

    int checks = host->checks.count, unseeded = host->unseeded;
    Loop loop = loop_begin(g, 1);
    RepeatStep step = step_in_loop(g, &r, &loop);
    if (host->pending && !host_is_stuck(host))
        return NULL;
    if (!step.states || (unsure && (!step.goes_on || host->checks.count > checks))) {
        host->checks.count = checks;
        return unrolled_instead(g, r, condition);
    }
    StepBound bound = step.goes_on ? step_bound(&loop, step.goes_on) : (StepBound){INFINITY, true};
    r.most = fmin(r.most, bound.steps);
    if (bound.exact && !unsure) {
        loop.steps = checked_steps(g, r.most);
        return close_loop(&r, &loop, step);
    }
    set_end(g, &r, &loop, step.goes_on);
    if (needs_count(&r, &loop, step)) {
        host->unseeded = unseeded; /* so that both loops draw the same numbers */
        return counted_first(g, r, &loop);
    }
    Results results = close_loop(&r, &loop, step);
    for (int i = 0; results && i < r.states; i++)
        results[i].real = where(g, r.enters, results[i].real, r.starts[i].real);
    return results;
}
