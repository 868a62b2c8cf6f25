/* Take a wave, whose step makes `next` from u and `before`, and then hands u on to `before` and
 * `next` on to u. The three are a chain, and share a ring of three rows. No value moves between
 * steps. The names do:
 *
 *     step 0    before  u       next
 *     step 1    next    before  u
 *     step 2    u       next    before
 *
 * If one of them is traced, the ring has a row for every step and never wraps, so the trace is a
 * part of it. Any other traced value is a chain of one. A row that the body reads from a tensor
 * outside is likewise left where it is.
 *
 * A value is copied only if no kernel of the body writes it, if a second carry takes it too, if
 * carries go round in a circle, or if the device cannot address rows of its size. */
#include "engine/compile/passes/rings.h"

#include "engine/graph/loop.h"

typedef struct {
    Rings *rings;
    Loop loop;
    const Node *node;
    Table takers; /* by node: the carry that has it as its next value, in place */
    Table traces; /* by node: one of its traces */
    Updates updates;
} Layer;

Lodging rings_lodging(const Rings *rings, const Node *node)
{
    Lodging lodging = rings->lodgings[node->id];
    return lodging.host ? lodging : (Lodging){node, node};
}

static int add_cursor(const Layer *l, LoopCursor cursor)
{
    PUSH(l->rings->home, l->rings->program->cursors, cursor);
    return l->rings->program->cursors.count;
}

static bool is_written_here(const Layer *l, const Node *node)
{
    return fusion_loop_of(l->rings->fusion, node) == l->node &&
           fusion_is_written(l->rings->fusion, node);
}

static bool is_lodged(const Layer *l, const Node *node)
{
    return l->rings->lodgings[node->id].host;
}

/* `head` is written in each step: by a kernel, or if it is NULL by a copy, whose place this
 * returns. The carry `first`, which may be NULL, takes it. */
static Lodging lodge_chain(Layer *l, Node *head, Node *first)
{
    Rings *r = l->rings;
    NodeList chain = {0};
    PUSH(r->g->scope, chain, head);
    bool traced = head && node_get(&l->traces, head);
    for (Node *carry = first; carry && (chain.count == 1 || carry != first);
         carry = node_get(&l->takers, carry)) {
        PUSH(r->g->scope, chain, carry);
        traced |= node_get(&l->traces, carry) != NULL;
    }
    const Node *host = first ? first : head;
    size_t bytes = node_bytes(host);
    traced &= target_addresses_rows(r->target, bytes);
    size_t stride = traced ? bytes : ROUND_UP(bytes, (size_t)r->target->alignment);
    stride += traced ? 0 : memory_skew(r->target, stride);
    int rows = chain.count + (traced ? l->loop.steps - 1 : 0);
    memory_reserve(r->memory, host, (size_t)rows * stride);
    Lodging lodging = {0};
    for (int row = 0; row < chain.count; row++) {
        const Node *node = chain.at[chain.count - 1 - row];
        lodging = (Lodging){host, host, 0, add_cursor(l, (LoopCursor){stride, rows, row, 1})};
        const Node *trace = node && traced ? node_get(&l->traces, node) : NULL;
        if (node)
            r->lodgings[node->id] = lodging;
        if (trace)
            r->lodgings[trace->id] = (Lodging){host, trace, (size_t)row * stride};
    }
    return lodging;
}

static void lodge_carries(Layer *l)
{
    const Loop *loop = &l->loop;
    Table fixed = {l->takers.scope};
    for (int i = 0; i < loop->carries.count; i++)
        if (storage_of(loop->nexts.at[i]) == loop->carries.at[i])
            node_put(&fixed, loop->carries.at[i], l);
    for (int i = 0; i < loop->carries.count; i++) {
        Node *next = storage_of(loop->nexts.at[i]);
        bool moves =
            next->kind == NODE_CARRY && next->loop_id == loop->id && !node_get(&fixed, next);
        if ((moves || is_written_here(l, next)) && !node_get(&l->takers, next))
            node_put(&l->takers, next, loop->carries.at[i]);
    }
    /* What the first round leaves out lies on a circle. */
    for (int round = 0; round < 2; round++) {
        for (int i = 0; i < loop->carries.count; i++) {
            Node *carry = loop->carries.at[i], *next = storage_of(loop->nexts.at[i]);
            bool in_place = node_get(&l->takers, next) == carry;
            if (is_lodged(l, carry) || node_get(&fixed, carry))
                continue;
            if (in_place && next->kind != NODE_CARRY) {
                lodge_chain(l, next, carry);
            } else if (!in_place || round) {
                Update update = {next, lodge_chain(l, NULL, carry)};
                PUSH(l->takers.scope, l->updates, update);
            }
        }
    }
}

static void lodge_trace(Layer *l, const Node *trace)
{
    Node *x = storage_of(trace->in[1]);
    size_t bytes = node_bytes(x);
    if (!is_lodged(l, x) && is_written_here(l, x) && target_addresses_rows(l->rings->target, bytes))
        lodge_chain(l, x, NULL);
    if (is_lodged(l, trace))
        return;
    Update update = {x, {trace, trace, 0, add_cursor(l, (LoopCursor){bytes, l->loop.steps, 0, 1})}};
    PUSH(l->takers.scope, l->updates, update);
}

static void lodge_row(const Layer *l, const Node *row)
{
    RowWalk walk = loop_row_walk(l->node, row);
    Lodging lodging = rings_lodging(l->rings, storage_of(row->in[0]));
    lodging.cursor = add_cursor(l, (LoopCursor){node_bytes(row), row->in[0]->shape.dim[1],
                                                walk.first, walk.direction, lodging.cursor});
    l->rings->lodgings[row->id] = lodging;
}

Updates rings_lay_out(Rings *rings, const Group *loop)
{
    Scope *scope = rings->g->scope;
    Layer l = {rings, loop_of(rings->g, loop->anchor), loop->anchor, {scope}, {scope}};
    const NodeList *results = &loop->members;
    for (int i = 0; i < results->count; i++)
        if (results->at[i]->kind == NODE_TRACE)
            node_put(&l.traces, storage_of(results->at[i]->in[1]), results->at[i]);
    lodge_carries(&l);
    for (int i = 0; i < results->count; i++)
        if (results->at[i]->kind == NODE_TRACE)
            lodge_trace(&l, results->at[i]);
    for (int i = 0; i < loop->rows.count; i++)
        lodge_row(&l, loop->rows.at[i]);
    return l.updates;
}
