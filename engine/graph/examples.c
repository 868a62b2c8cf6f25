/* The walk starts at the results and asks what their examples need. Take a batch of 8, of which
 * two examples are wanted:
 *
 *     y = relu(x w) + mean(x)      y [8, 5]     needs its share of relu(x w), and all of mean(x)
 *                                  x w [8, 5]   needs its share of x, and all of w
 *
 * So y is built again as [2, 5], over the old w and mean(x), and over two rows gathered from x.
 * Where a node does mix examples, as a running sum over the batch does, its share is gathered from
 * the old node in the same way. The result is thus right for every graph, and is cheap if little
 * is needed whole. A loop is rebuilt with a carry for each share of its old ones. */
#include "engine/graph/examples.h"

#include "engine/graph/loop.h"

#include <stdlib.h>

/* An axis that holds the batch, and how many of its indices in a row belong to one example. */
typedef struct {
    int axis, run; /* the axis is -1 if there is none */
} Cut;

static const Cut NO_CUT = {-1};

typedef struct {
    Share *share;
    Shares carries, kept;
    int id; /* of the copy */
} LoopCopy;

static Cut cut_of(const Shape *shape, int run, int batch)
{
    for (int axis = 0; axis < shape->rank; axis++) {
        int64_t after = shape_span(shape, axis + 1, shape->rank);
        if (run % after == 0 && after * shape->dim[axis] % ((int64_t)run * batch) == 0)
            return (Cut){axis, (int)(run / after)};
    }
    return NO_CUT;
}

static int run_of(const Shape *shape, int axis, Cut cut)
{
    return cut.run * (int)shape_span(shape, axis + 1, shape->rank);
}

/* Whether a loop axis and a source axis are the same index, and nothing else moves with either. */
static bool are_paired(const IndexMap *map, int loop_axis, int source_axis)
{
    bool paired =
        !map->offset[source_axis] && map->loop.dim[loop_axis] == map->source.dim[source_axis];
    for (int i = 0; i < map->loop.rank; i++)
        paired &= map->step[source_axis][i] == (i == loop_axis);
    for (int j = 0; j < map->source.rank; j++)
        paired &= map->step[j][loop_axis] == (j == source_axis);
    return paired;
}

static int source_axis_of(const IndexMap *map, int loop_axis)
{
    int axis = map->source.rank - 1;
    while (axis >= 0 && !are_paired(map, loop_axis, axis))
        axis--;
    return axis;
}

/* The loop axis of a node with index maps. In UNVIEW and CONTRACT the last map is the result's. */
static int loop_axis_of(const Node *node, int result_axis)
{
    const IndexMap *map = node->map[node->kind == NODE_CONTRACT ? 2 : 0];
    int axis = node->kind == NODE_VIEW ? result_axis : map->loop.rank - 1;
    while (node->kind != NODE_VIEW && axis >= 0 && !are_paired(map, axis, result_axis))
        axis--;
    return axis;
}

enum { MIXES = -1, WHOLE = 0 };

static int run_through_map(const Node *node, int input, Cut cut)
{
    int axis = loop_axis_of(node, cut.axis);
    if (axis >= 0 && node->kind != NODE_UNVIEW) {
        if (!map_uses(node->map[input], axis))
            return WHOLE;
        axis = source_axis_of(node->map[input], axis);
    }
    return axis < 0 ? MIXES : run_of(&node->in[input]->shape, axis, cut);
}

/* The run of the share of an input that this share needs, or else WHOLE or MIXES. */
static int run_of_input(const Examples *x, const Share *share, int input)
{
    const Node *node = share->node;
    const Shape *shape = &node->in[input]->shape;
    Cut cut = cut_of(&node->shape, share->run, x->batch);
    int last = node->shape.rank - 1;
    switch (node->kind) {
    case NODE_MARK:
        return x->keeps_marks && !node->open ? MIXES : share->run;
    case NODE_MAP:
    case NODE_SELECT:
    case NODE_DETACH:
    case NODE_STAND_IN:
    case NODE_RESHAPE:
    case NODE_LAST:
    case NODE_TRACE:
        return cut_of(shape, share->run, x->batch).axis < 0 ? MIXES : share->run;
    case NODE_VIEW:
    case NODE_UNVIEW:
    case NODE_CONTRACT:
        return run_through_map(node, input, cut);
    case NODE_GATHER:
        if (cut.axis == 1)
            return input == 1 ? cut.run : WHOLE;
        /* fall through */
    case NODE_SCATTER:
        if (cut.axis == last && input == 1)
            return WHOLE;
        /* fall through */
    case NODE_REDUCE:
    case NODE_CONCAT:
    case NODE_SCAN:
        if (cut.axis == last)
            return cut.run;
        /* fall through */
    default: /* Every primitive keeps apart whatever differs along its first axis. */
        return cut.axis == 0 ? run_of(shape, 0, cut) : MIXES;
    }
}

static Share *share_of(Examples *x, Node *node, int run)
{
    TableEntry *entry = table_entry(&x->by_node, (int[]){node->id, run}, 2 * sizeof(int));
    if (!entry->value) {
        entry->value = scope_copy(x->g->scope, &(Share){node, run}, sizeof(Share));
        PUSH(x->g->scope, x->all, entry->value);
    }
    return entry->value;
}

static LoopCopy *copy_of(const Examples *x, int loop_id)
{
    return table_get(&x->loops, &loop_id, sizeof loop_id);
}

static bool is_in_copied_loop(const Examples *x, const Node *node)
{
    for (int i = 0; node->open && i < node->open->count; i++)
        if (copy_of(x, node->open->ids[i]))
            return true;
    return false;
}

/* The count of the steps stays the first carry. */
static LoopCopy *begin_copy(Examples *x, Node *loop)
{
    LoopCopy *copy = NEW(x->g->scope, LoopCopy, 1);
    table_entry(&x->loops, &loop->loop_id, sizeof loop->loop_id)->value = copy;
    for (int i = 0; i < loop->carry_count; i++)
        node_put(&x->carries, loop->in[i], &loop->in[i]);
    if (loop->carry_count)
        share_of(x, loop->in[0], WHOLE);
    copy->share = share_of(x, loop, WHOLE);
    copy->share->rebuilt = true;
    copy->share->in = NEW(x->g->scope, Share *, 1);
    copy->share->in[0] = share_of(x, loop->in[3 * loop->carry_count], WHOLE);
    return copy;
}

/* Its inputs are its start and its next value. */
static void follow_carry(Examples *x, Share *share)
{
    LoopCopy *copy = copy_of(x, share->node->loop_id);
    Node *const *place = node_get(&x->carries, share->node);
    for (int i = 0; i < 2; i++)
        share->in[i] = share_of(x, place[(i + 1) * copy->share->node->carry_count], share->run);
    PUSH(x->g->scope, copy->carries, share);
}

static bool can_rebuild(const Examples *x, const Share *share)
{
    const Node *node = share->node;
    if (share->run == WHOLE || node->kind == NODE_CARRY)
        return is_in_copied_loop(x, node);
    for (int i = node_is_loop_result(node); i < node->inputs; i++)
        if (!node->in[i]->size || run_of_input(x, share, i) == MIXES)
            return false;
    return node->inputs || node->kind == NODE_SPLAT;
}

static void follow(Examples *x, Share *share)
{
    Node *node = share->node;
    share->in = NEW(x->g->scope, Share *, MAX(node->inputs, 2));
    if (!(share->rebuilt = can_rebuild(x, share))) {
        share->in[0] = share_of(x, node, WHOLE);
        return;
    }
    if (node->kind == NODE_CARRY)
        follow_carry(x, share);
    LoopCopy *copy = NULL;
    if (node_is_loop_result(node)) {
        copy = copy_of(x, node->loop_id);
        copy = copy ? copy : begin_copy(x, node->in[0]);
        share->in[0] = copy->share;
    }
    for (int i = copy != NULL; i < node->inputs; i++)
        share->in[i] = share_of(x, node->in[i], share->run ? run_of_input(x, share, i) : WHOLE);
    if (copy)
        PUSH(x->g->scope, copy->kept, share->in[1]);
}

static int by_age(const void *a, const void *b)
{
    const Share *first = *(Share *const *)a, *second = *(Share *const *)b;
    return first->node != second->node ? first->node->id - second->node->id
                                       : first->run - second->run;
}

static Examples *sorted_by_age(Examples *x)
{
    if (x->all.at)
        qsort(x->all.at, (size_t)x->all.count, sizeof(Share *), by_age);
    return x;
}

Examples *examples_find(Graph *g, NodeList roots, int batch, bool keeps_marks)
{
    Examples *x = NEW(g->scope, Examples, 1);
    *x = (Examples){g, batch, keeps_marks, .by_node = {g->scope}, {g->scope}, {g->scope}};
    for (int i = 0; i < roots.count; i++)
        PUSH(g->scope, x->roots, share_of(x, roots.at[i], roots.at[i]->size / batch));
    for (int i = 0; i < x->all.count; i++)
        if (x->all.at[i]->node->kind != NODE_LOOP)
            follow(x, x->all.at[i]);
    return sorted_by_age(x);
}

Examples *examples_find_unshared(Graph *g, Node *root, int axis, NodeList order, Table *whole)
{
    Examples *x = NEW(g->scope, Examples, 1);
    *x = (Examples){g, root->shape.dim[axis], true, .by_node = {g->scope}, {g->scope}, {g->scope}};
    PUSH(g->scope, x->roots, share_of(x, root, run_of(&root->shape, axis, (Cut){axis, 1})));
    Table wanted = {whole->scope}; /* a node's only share so far */
    for (int n = order.count - 1, seen = 0; n >= 0; n--) {
        for (; seen < x->all.count; seen++) {
            Share *share = x->all.at[seen];
            bool clashes = !share->run || node_get(&wanted, share->node);
            node_put(clashes ? whole : &wanted, share->node, share);
        }
        Node *node = order.at[n];
        Share *share = node_get(&wanted, node);
        if (share && !node_get(whole, node))
            follow(x, share);
        bool is_whole = share ? !share->rebuilt : node_get(whole, node) && node->id < root->id;
        for (int i = 0; is_whole && i < node->inputs; i++)
            node_put(whole, node->in[i], node);
    }
    for (int i = 0; i < x->all.count; i++) {
        Share *share = x->all.at[i];
        if (!share->in)
            *(share->in = NEW(g->scope, Share *, 1)) = share_of(x, share->node, WHOLE);
    }
    return sorted_by_age(x);
}

static void shrink(const Examples *x, Shape *shape, int axis, int size)
{
    if (axis >= 0)
        shape->dim[axis] = shape->dim[axis] / x->batch * size;
}

static Node *build_loop(const Examples *x, const Share *share)
{
    const LoopCopy *copy = copy_of(x, share->node->loop_id);
    Loop loop = {x->g, copy->id, share->node->value.i, .until = share->in[0]->built};
    for (int i = 0; i < copy->carries.count; i++) {
        const Share *carry = copy->carries.at[i];
        PUSH(x->g->scope, loop.carries, carry->built);
        PUSH(x->g->scope, loop.starts, carry->in[0]->built);
        PUSH(x->g->scope, loop.nexts, carry->in[1]->built);
    }
    for (int i = 0; i < copy->kept.count; i++)
        if (copy->kept.at[i]->node->id < share->node->id)
            PUSH(x->g->scope, loop.kept, copy->kept.at[i]->built);
    return loop_node(&loop);
}

static Node *build_mapped(const Examples *x, const Node *node, Node *const *in, int result_axis,
                          int size)
{
    int axis = loop_axis_of(node, result_axis);
    IndexMap map[3];
    for (int i = 0; i < (node->kind == NODE_CONTRACT ? 3 : 1); i++) {
        map[i] = *node->map[i];
        shrink(x, &map[i].source, source_axis_of(node->map[i], axis), size);
        shrink(x, &map[i].loop, axis, size);
    }
    return node->kind == NODE_CONTRACT ? contract(x->g, in[0], &map[0], in[1], &map[1], &map[2])
           : node->kind == NODE_VIEW   ? view_filled(x->g, in[0], map, node->value)
                                       : unview(x->g, in[0], map);
}

static Node *build(const Examples *x, const Share *share, Node *numbers)
{
    Graph *g = x->g;
    Node smaller = *share->node, **in = NEW(g->scope, Node *, smaller.inputs);
    int axis = share->run ? cut_of(&smaller.shape, share->run, x->batch).axis : -1;
    shrink(x, &smaller.shape, axis, numbers->size);
    if (!share->rebuilt && share->run) {
        int outer = smaller.size / share->run / x->batch;
        Node *whole = reshape(g, share->in[0]->built, SHAPE(outer, x->batch, share->run));
        Node *rows =
            numbers->kind == NODE_SPLAT && numbers->size == 1
                ? slice_axis(g, whole, 1, numbers->value.i, 1)
                : gather_rows(g, whole, broadcast(g, numbers, SHAPE(outer, numbers->size)));
        return reshape(g, rows, smaller.shape);
    }
    if (!share->rebuilt)
        return share->node;
    if (smaller.kind == NODE_LOOP)
        return build_loop(x, share);
    for (int i = 0; i < smaller.inputs; i++)
        in[i] = share->in[i]->built;
    if (smaller.kind == NODE_CARRY) {
        smaller.loop_id = copy_of(x, smaller.loop_id)->id;
        smaller.mark_id = g->nodes.count;
    }
    return node_is_loop_result(&smaller)
               ? (smaller.kind == NODE_LAST ? loop_last : loop_trace)(g, in[0], in[1])
           : smaller.map[0] && share->run ? build_mapped(x, share->node, in, axis, numbers->size)
                                          : graph_rebuild(g, &smaller, in);
}

Node **examples_build(Examples *x, Node *numbers)
{
    Graph *g = x->g;
    const char *origin = g->origin;
    for (int i = 0; i < x->all.count; i++)
        if (x->all.at[i]->node->kind == NODE_LOOP)
            copy_of(x, x->all.at[i]->node->loop_id)->id = ++g->loops;
    for (int i = 0; i < x->all.count; i++) {
        g->origin = x->all.at[i]->node->origin;
        x->all.at[i]->built = build(x, x->all.at[i], numbers);
    }
    g->origin = origin;
    Node **roots = NEW(g->scope, Node *, x->roots.count);
    for (int i = 0; i < x->roots.count; i++)
        roots[i] = x->roots.at[i]->built;
    return roots;
}
