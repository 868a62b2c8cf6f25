/* Take u = tanh(u w) for n steps, with the cotangent dy on the last u. The first loop gets a trace
 * of its carry, and the second runs t from n - 1 down to 0, with d starting as dy:
 *
 *     u = saved[t]      p = u w      dp = d * tanh'(p)      d = dp w'
 *
 * The last d is the cotangent of u's start. That of w is the sum of u' dp over the steps. Rather
 * than add a whole matrix at each step, the loop traces u and dp, and one product follows it.
 * Products such as p are saved too, while there is room.
 *
 * All of that is ordinary nodes, so it can be differentiated again. */
#include "engine/graph/reversal.h"

#include "engine/graph/loop.h"

typedef struct {
    int carry;         /* of the forward loop */
    Cotangent carried; /* by the backward loop. Only a careful plan gives it a mask. */
} Adjoint;

struct Reversal {
    Graph *g;
    Node *forward_node;
    Loop forward, backward;
    Node *last, *index; /* the forward loop's last step, and the one that is being undone */
    LIST(Adjoint) adjoints;
    double room; /* bytes that traces may still take */
};

/* By id, the active nodes of the body that the results depend on, in any step. */
static Table find_needed(const Reversal *r, Flows results, const Table *active)
{
    Scope *scope = r->g->scope;
    Table needed = {scope}, nexts = {scope};
    NodeList waiting = {0};
    for (int i = 0; i < r->forward.carries.count; i++)
        node_put(&nexts, r->forward.carries.at[i], r->forward.nexts.at[i]);
    for (int i = 0; i < results.count; i++)
        PUSH(scope, waiting, results.at[i].node->in[1]);
    while (waiting.count) {
        Node *node = waiting.at[--waiting.count];
        if (!node_varies_with(node, r->forward.id) || !node_get(active, node) ||
            node_get(&needed, node))
            continue;
        node_put(&needed, node, node);
        for (int i = 0; i < node->inputs; i++)
            PUSH(scope, waiting, node->in[i]);
        if (node_get(&nexts, node))
            PUSH(scope, waiting, node_get(&nexts, node));
    }
    return needed;
}

/* A zero cotangent in which no element counts. */
static Cotangent nothing_like(Graph *g, const Node *x)
{
    return (Cotangent){like(g, x, 0), fill(g, DT_BOOL, x->shape, 0), true};
}

/* `unclaimed` has the LAST results by the id of their node. That of a next value starts its carry's
 * adjoint. */
static void add_adjoint(Reversal *r, int carry, Table *unclaimed, Flows *seeds)
{
    Graph *g = r->g;
    Node *next = r->forward.nexts.at[carry];
    Flow *result = node_get(unclaimed, next);
    Cotangent start = result ? result->cotangent : nothing_like(g, next);
    Cotangent carried = {loop_carry(&r->backward, cotangent_settled(g, start)), NULL, true};
    if (g->careful)
        carried.mask = loop_carry(&r->backward, cotangent_mask(g, start));
    node_put(unclaimed, next, NULL);
    PUSH(g->scope, r->adjoints, (Adjoint){carry, carried});
    PUSH(g->scope, *seeds, (Flow){next, carried});
}

static Cotangent in_this_step(const Reversal *r, Flow result)
{
    Graph *g = r->g;
    Cotangent c = result.cotangent;
    if (result.node->kind == NODE_TRACE)
        return (Cotangent){row_at(g, cotangent_settled(g, c), r->index),
                           c.mask && g->careful ? row_at(g, c.mask, r->index) : NULL, true};
    Node *is_last = is_zero(g, loop_step(&r->backward));
    return (Cotangent){c.value, logical_and(g, cotangent_mask(g, c), is_last), false};
}

Reversal *reversal_begin(Graph *g, Node *loop, Flows results, const Table *active, Flows *seeds)
{
    Reversal *r = NEW(g->scope, Reversal, 1);
    *r = (Reversal){g, loop, loop_of(g, loop), loop_begin(g, loop->value.i),
                    .room = LOOP_SAVED_BYTES};
    r->last = r->forward.until ? loop_last(g, loop, loop_step(&r->forward))
                               : fill(g, DT_INT32, SCALAR, r->forward.steps - 1);
    r->index = sub(g, r->last, loop_step(&r->backward));
    r->backward.until = r->forward.until ? is_zero(g, r->index) : NULL;

    Table needed = find_needed(r, results, active), unclaimed = {g->scope};
    for (int i = 0; i < results.count; i++)
        if (results.at[i].node->kind == NODE_LAST)
            node_put(&unclaimed, results.at[i].node->in[1], &results.at[i]);
    for (int i = 0; i < r->forward.carries.count; i++)
        if (node_get(&needed, r->forward.carries.at[i]))
            add_adjoint(r, i, &unclaimed, seeds);
    for (int i = 0; i < results.count; i++) {
        Flow result = results.at[i];
        if (result.node->kind == NODE_TRACE || node_get(&unclaimed, result.node->in[1]))
            PUSH(g->scope, *seeds, (Flow){result.node->in[1], in_this_step(r, result)});
    }
    return r;
}

/* Takes room for a trace of so many bytes a step, if there is enough. */
static bool take_room(Reversal *r, size_t bytes)
{
    double all = (double)bytes * r->forward.steps;
    if (all > r->room)
        return false;
    r->room -= all;
    return true;
}

/* Makes the nodes read the forward loop's values from its traces. */
static void read_saved(Reversal *r, NodeList nodes)
{
    Graph *g = r->g;
    Table replaced = {g->scope};
    node_put(&replaced, loop_step(&r->forward), r->index);
    NodeList saved = {0};
    for (int i = 1; i < r->forward.carries.count; i++) {
        PUSH(g->scope, saved, r->forward.carries.at[i]);
        take_room(r, node_bytes(r->forward.carries.at[i]));
    }
    NodeList body = loop_body(g, r->forward.nexts, r->forward.id);
    for (int i = 0; i < body.count; i++) {
        Node *x = body.at[i];
        if (x->kind == NODE_CONTRACT && !node_is_nested_in(x, r->forward_node) &&
            take_room(r, node_bytes(x)))
            PUSH(g->scope, saved, x);
    }
    for (int i = 0; i < saved.count; i++)
        node_put(&replaced, saved.at[i],
                 row_at(g, loop_trace(g, r->forward_node, saved.at[i]), r->index));
    replace_in_body(g, nodes, r->forward.id, &replaced);
}

/* A sum over the steps. Its `deferred` terms are made after the loop, from traces of their inputs.
 */
typedef struct {
    NodeList deferred;
    Node *running; /* the total of the others, or NULL */
} Total;

/* Adding such a term in each step would cost far more than making its inputs does. */
static bool is_deferred(Reversal *r, const Node *term)
{
    if (term->kind == NODE_SCATTER)
        return (int64_t)term->in[0]->size * r->forward.steps <= 2 * (int64_t)term->size ||
               (term->in[0]->size < term->size / 2 && take_room(r, node_bytes(term->in[0])));
    return term->kind == NODE_CONTRACT && !r->forward.until &&
           term->map[0]->loop.rank < MAX_AXES - 2 &&
           term->in[0]->size / 2 + term->in[1]->size / 2 < term->size &&
           take_room(r, node_bytes(term->in[0]) + node_bytes(term->in[1]));
}

static Total begin_total(Reversal *r, Node *x)
{
    enum { MOST_TERMS = 32 };
    Graph *g = r->g;
    Total total = {0};
    NodeList terms = {0};
    Node *others = NULL;
    PUSH(g->scope, r->backward.kept, x);
    PUSH(g->scope, terms, x);
    for (int i = 0; i < terms.count; i++) {
        Node *term = terms.at[i];
        bool adds = term->kind == NODE_MAP && term->function == function_for(FN_add, x->dtype);
        if (adds && terms.count < 2 * MOST_TERMS) {
            PUSH(g->scope, terms, term->in[0]);
            PUSH(g->scope, terms, term->in[1]);
        } else if (is_deferred(r, term)) {
            PUSH(g->scope, total.deferred, term);
        } else {
            others = others ? add(g, others, term) : term;
        }
    }
    if (others)
        total.running = loop_fold(&r->backward, FN_add, total.deferred.count ? others : x);
    return total;
}

static Node *summed_scatter(const Reversal *r, Node *loop, const Node *term)
{
    Graph *g = r->g;
    Node *rows = loop_trace(g, loop, term->in[0]), *index = term->in[1];
    int steps = r->forward.steps, length = term->shape.dim[1];
    if (index->size == 1 && length == steps && !r->forward.until) { /* as in a scan over rows */
        index = reshape(g, index, SCALAR);
        if (index == r->index || index == loop_step(&r->backward))
            return reshape(g, reverse(g, rows, index == r->index ? AXIS(0) : 0), term->shape);
    }
    rows = around(g, move_axis(g, trace_until(g, rows, offset(g, r->last, 1)), 0, 1), 1, 3);
    Node *indices = move_axis(g, loop_trace(g, loop, term->in[1]), 0, 1);
    return scatter_rows(g, rows, reshape(g, indices, shape_without(rows->shape, AXIS(2))), length);
}

static Node *summed_contract(const Reversal *r, Node *loop, const Node *term)
{
    Graph *g = r->g;
    IndexMap map[3];
    for (int i = 0; i < 3; i++)
        map[i] = map_with_leading_axis(g, term->map[i], r->forward.steps, i < 2);
    return contract(g, loop_trace(g, loop, term->in[0]), &map[0], loop_trace(g, loop, term->in[1]),
                    &map[1], &map[2]);
}

static Node *end_total(const Reversal *r, Node *loop, Total total)
{
    Node *all = total.running ? loop_last(r->g, loop, total.running) : NULL;
    for (int i = 0; i < total.deferred.count; i++) {
        const Node *term = total.deferred.at[i];
        Node *part = (term->kind == NODE_SCATTER ? summed_scatter : summed_contract)(r, loop, term);
        all = all ? add(r->g, all, part) : part;
    }
    return all;
}

/* Lists the adjoints' next cotangents, and then those of the nodes outside. */
static Flows flows_of_step(const Reversal *r, Flows reached)
{
    Graph *g = r->g;
    Table by_node = {g->scope};
    Flows flows = {0};
    for (int i = 0; i < reached.count; i++)
        node_put(&by_node, reached.at[i].node, &reached.at[i].cotangent);
    for (int i = 0; i < r->adjoints.count; i++) {
        int carry = r->adjoints.at[i].carry;
        const Cotangent *c = node_get(&by_node, r->forward.carries.at[carry]);
        Node *start = r->forward.starts.at[carry];
        PUSH(g->scope, flows, (Flow){start, c ? *c : nothing_like(g, start)});
    }
    for (int i = 0; i < reached.count; i++)
        if (!node_varies_with(reached.at[i].node, r->forward.id))
            PUSH(g->scope, flows, reached.at[i]);
    return flows;
}

Flows reversal_end(Reversal *r, Flows reached)
{
    Graph *g = r->g;
    Flows flows = flows_of_step(r, reached);
    int count = flows.count, adjoints = r->adjoints.count;
    Node **values = NEW(g->scope, Node *, 2 * count), **masks = values + count;
    for (int i = 0; i < count; i++) {
        values[i] = cotangent_settled(g, flows.at[i].cotangent);
        masks[i] = cotangent_mask(g, flows.at[i].cotangent);
    }
    read_saved(r, (NodeList){values, g->careful ? 2 * count : count});

    for (int i = 0; i < adjoints; i++) {
        loop_set_next(&r->backward, r->adjoints.at[i].carried.value, values[i]);
        if (g->careful)
            loop_set_next(&r->backward, r->adjoints.at[i].carried.mask, masks[i]);
    }
    Total *totals = NEW(g->scope, Total, 2 * count), *uses = totals + count;
    for (int i = adjoints; i < count; i++) {
        totals[i] = begin_total(r, values[i]);
        if (g->careful)
            uses[i] = begin_total(r, cast(g, masks[i], DT_INT32));
    }

    Node *loop = loop_node(&r->backward);
    for (int i = 0; i < count; i++) {
        Cotangent *c = &flows.at[i].cotangent;
        *c = (Cotangent){i < adjoints ? loop_last(g, loop, values[i])
                                      : end_total(r, loop, totals[i]),
                         NULL, true};
        if (g->careful)
            c->mask = i < adjoints ? loop_last(g, loop, masks[i])
                                   : is_positive(g, end_total(r, loop, uses[i]));
    }
    return flows;
}
