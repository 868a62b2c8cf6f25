#include "engine/graph/evaluate.h"

#include <assert.h>

enum { DEEPEST = 256, MOST_PASSES = 1 << 16, MOST_PASSES_PER_GRAPH = 1 << 23 };

static const Word UNKNOWN[1];

/* Where the map sends the point of its loop space with this number, or -1 for out of range. */
static int locate(const IndexMap *map, int number)
{
    int point[MAX_AXES], place = 0;
    for (int i = map->loop.rank - 1; i >= 0; number /= map->loop.dim[i--])
        point[i] = number % map->loop.dim[i];
    for (int j = 0; j < map->source.rank; j++) {
        int64_t index = map->offset[j];
        for (int i = 0; i < map->loop.rank; i++)
            index += (int64_t)map->step[j][i] * point[i];
        if (index < 0 || index >= map->source.dim[j])
            return -1;
        place = place * map->source.dim[j] + (int)index;
    }
    return place;
}

/* Element `place` of one of the node's inputs. */
static Scalar operand(const Node *node, const Word *const *in, int input, int place)
{
    return element_get(node->in[input]->dtype, in[input], (size_t)place);
}

static Scalar viewed(const Node *node, const Word *const *in, int input, int number)
{
    int place = locate(node->map[input], number);
    return place < 0 ? node->value : operand(node, in, input, place);
}

/* Of a node of three axes: where element (outer, middle, inner) lies. */
static int place_in(const Node *node, int outer, int middle, int inner)
{
    return (outer * node->shape.dim[1] + middle) * node->shape.dim[2] + inner;
}

/* The row that element `place` of `rows` is taken from or added to, in `whole`. -1 for none. */
static int indexed_place(const Node *whole, const Node *rows, const Word *indices, int place)
{
    int width = rows->shape.dim[2], row = place / width;
    return indices[row].bits < (uint32_t)whole->shape.dim[1]
               ? place_in(whole, row / rows->shape.dim[1], indices[row].i, place % width)
               : -1;
}

static Scalar combine(Function function, DType dtype, Scalar a, Scalar b)
{
    return function_evaluate(function_for(function, dtype), dtype, a, b);
}

/* The number of terms of a sum, or of elements of any other node. */
static int64_t term_count(const Node *node)
{
    if (node->kind == NODE_CONTRACT)
        return shape_size(&node->map[2]->loop);
    bool folds =
        node->kind == NODE_UNVIEW || node->kind == NODE_SCATTER || node->kind == NODE_REDUCE;
    return folds ? node->in[0]->size : node->size;
}

/* The result that term `number` goes into, or -1. */
static int place_of_term(const Node *node, const Word *const *in, int number)
{
    const int *size = node->in[0]->shape.dim;
    switch (node->kind) {
    case NODE_REDUCE:
        return number / (size[1] * size[2]) * size[2] + number % size[2];
    case NODE_SCATTER:
        return indexed_place(node, node->in[0], in[1], number);
    default:
        return locate(node->map[node->kind == NODE_CONTRACT ? 2 : 0], number);
    }
}

static Scalar term_of(const Node *node, const Word *const *in, int number)
{
    if (node->kind != NODE_CONTRACT)
        return operand(node, in, 0, number);
    return combine(FN_multiply, node->dtype, viewed(node, in, 0, number),
                   viewed(node, in, 1, number));
}

/* Floats are folded as doubles, to be as accurate as the devices' sums in rounds. */
static void fold(Scope *scope, const Node *node, const Word *const *in, Word *y)
{
    Function function = node->kind == NODE_REDUCE ? node->function : FN_add;
    bool widens = node->dtype == DT_FLOAT32;
    DType dtype = widens ? DT_FLOAT64 : node->dtype;
    Scalar *totals = NEW(scope, Scalar, node->size), identity = function_identity(function, dtype);
    for (int i = 0; i < node->size; i++)
        totals[i] = identity;
    for (int number = 0, count = (int)term_count(node); number < count; number++) {
        int place = place_of_term(node, in, number);
        if (place < 0)
            continue;
        Scalar term = term_of(node, in, number);
        totals[place] =
            combine(function, dtype, totals[place], widens ? (Scalar){.d = term.f} : term);
    }
    for (int i = 0; i < node->size; i++)
        element_set(node->dtype, y, (size_t)i,
                    widens ? (Scalar){.f = (float)totals[i].d} : totals[i]);
}

static void join(const Node *node, const Word *const *in, Word *y)
{
    for (size_t outer = 0; outer < (size_t)node->shape.dim[0]; outer++) {
        for (int piece = 0; piece < node->inputs; piece++) {
            size_t bytes = node_bytes(node->in[piece]) / (size_t)node->shape.dim[0];
            y = mempcpy(y, (const char *)in[piece] + outer * bytes, bytes);
        }
    }
}

static Scalar scanned(const Node *node, const Word *const *in, const Word *y, int place)
{
    int width = node->shape.dim[2];
    Scalar a = operand(node, in, 0, place), b = operand(node, in, 1, place);
    bool switched = node->in[0]->dtype == DT_BOOL;
    if (place / width % node->shape.dim[1] == 0 || (switched && !a.i))
        return b;
    Scalar before = element_get(node->dtype, y, (size_t)(place - width));
    return combine(FN_add, node->dtype,
                   switched ? before : combine(FN_multiply, node->dtype, a, before), b);
}

static int64_t key_at(const Node *node, const Word *const *in, int place)
{
    Scalar key = operand(node, in, 0, place);
    return node->in[0]->dtype == DT_INT64 ? key.l : key.i;
}

/* The place of the least key that comes after the one picked last. */
static int next_least(const Node *node, const Word *const *in, const Word *y, int place)
{
    int length = node->in[0]->shape.dim[1], count = node->shape.dim[1], best = -1;
    int row = place / count * length, last = place % count ? y[place - 1].i : -1;
    int64_t picked = last < 0 ? 0 : key_at(node, in, row + last);
    for (int i = 0; i < length; i++) {
        int64_t key = key_at(node, in, row + i);
        bool left = last < 0 || key > picked || (key == picked && i > last);
        best = left && (best < 0 || key < key_at(node, in, row + best)) ? i : best;
    }
    return best;
}

/* Element i, given the elements of y before it. */
static Scalar element(const Node *node, const Word *const *in, const Word *y, int i)
{
    switch (node->kind) {
    case NODE_IOTA:
        return (Scalar){.i = i};
    case NODE_MAP:
        return function_evaluate(node->function, node->in[0]->dtype, operand(node, in, 0, i),
                                 operand(node, in, node->inputs - 1, i));
    case NODE_SELECT:
        return operand(node, in, in[0][i].i ? 1 : 2, i);
    case NODE_VIEW:
        return viewed(node, in, 0, i);
    case NODE_GATHER: {
        int place = indexed_place(node->in[0], node, in[1], i);
        return place < 0 ? (Scalar){0} : operand(node, in, 0, place);
    }
    case NODE_SCAN:
        return scanned(node, in, y, i);
    case NODE_ARGSORT:
        return (Scalar){.i = next_least(node, in, y, i)};
    default:
        assert(node->kind == NODE_SPLAT);
        return node->value;
    }
}

const Word *evaluate_node(Scope *scope, const Node *node, const Word *const *in)
{
    NodeKind kind = node->kind;
    if (kind == NODE_CONSTANT)
        return node->data;
    if (kind == NODE_RESHAPE || kind == NODE_MARK || kind == NODE_DETACH || kind == NODE_STAND_IN)
        return in[0];
    Word *y = scope_alloc(scope, node_bytes(node));
    if (kind == NODE_REDUCE || kind == NODE_UNVIEW || kind == NODE_SCATTER || kind == NODE_CONTRACT)
        fold(scope, node, in, y);
    else if (kind == NODE_CONCAT)
        join(node, in, y);
    else
        for (int i = 0; i < node->size; i++)
            element_set(node->dtype, y, (size_t)i, element(node, in, y, i));
    return y;
}

int64_t evaluate_cost(const Node *node)
{
    return node->kind == NODE_ARGSORT ? (int64_t)node->size * node->in[0]->shape.dim[1]
                                      : MAX(term_count(node), node->size);
}

static const Word *evaluate_within(Graph *g, const Node *node, int depth)
{
    const Word *data = table_get(&g->evaluated, &node->id, sizeof node->id);
    int64_t cost = evaluate_cost(node);
    if (data || node->kind == NODE_INPUT || node->kind == NODE_LINALG || node->loop_id ||
        node->size > LARGEST_EVALUATED || cost > MOST_PASSES || depth > DEEPEST)
        return data ? data : UNKNOWN;
    const Word **in = NEW(g->scope, const Word *, node->inputs);
    /* The result of an earlier stage is always evaluated, even past the budget for folding. */
    bool known = node->data || cost <= 1 || g->evaluated_passes <= MOST_PASSES_PER_GRAPH;
    for (int i = 0; i < node->inputs && known; i++)
        known = (in[i] = evaluate_within(g, node->in[i], depth + 1)) != UNKNOWN;
    g->evaluated_passes += known ? cost : 0;
    data = known ? evaluate_node(g->scope, node, in) : UNKNOWN;
    table_entry(&g->evaluated, &node->id, sizeof node->id)->value = (void *)data;
    return data;
}

const Word *evaluate(Graph *g, const Node *x)
{
    const Word *data = evaluate_within(g, x, 0);
    return data == UNKNOWN ? NULL : data;
}
