/* A quantised operand is a tensor of bytes less a zero point, and may be turned into floats and
 * scaled. Adding a shift s to the integers A gives unsigned bytes a, and adding t to B signed ones
 * b:
 *
 *     sum of A B  =  sum of a b  -  s * sum of B  -  t * sum of a
 *
 * The second sum is of weights, and so is made once, and t is mostly 0. Scales move out of the sum.
 * A word holds the elements k, k + n/4, k + 2n/4 and k + 3n/4 of an axis of n, so that packing
 * reads whole vectors. The order is the same in both operands, and the sum does not depend on it.
 */
#include "engine/compile/legal/bytes.h"

enum { LONGEST_DEPTH = 1 << 15 }; /* whose sum fits in int32 */

typedef struct {
    Node *integers; /* with the operand's shape */
    Node *shift;    /* the int32 scalar that takes them into [0, 255] */
    Node *scale;    /* NULL, or with the loop's shape, in which the depth is of size 1 */
} Quantised;

/* Zeros for padding leave the values in their range. */
static bool only_moves(const Node *x)
{
    return x->kind == NODE_RESHAPE || (x->kind == NODE_VIEW && !x->value.bits);
}

static Node *source_of(Node *x)
{
    enum { MOST_VIEWS = 16 }; /* which bounds the recursion below */
    for (int i = 0; i < MOST_VIEWS && only_moves(x); i++)
        x = x->in[0];
    return x;
}

/* The views from `moved` down to its source, of another source. */
static Node *moved_alike(Graph *g, const Node *moved, Node *source)
{
    return only_moves(moved)
               ? graph_rebuild(g, moved, (Node *[]){moved_alike(g, moved->in[0], source)})
               : source;
}

static bool is_call(const Node *x, Function function)
{
    return x->kind == NODE_MAP && x->function == function;
}

/* The one value that x has everywhere, or NULL. */
static Node *only_value(Graph *g, Node *x)
{
    while (x->kind == NODE_RESHAPE || (x->kind == NODE_VIEW && map_in_range(x->map[0])))
        x = x->in[0];
    if (is_call(x, FN_to_int32_int) && x->size > 1) {
        Node *narrow = only_value(g, x->in[0]);
        return narrow ? cast(g, narrow, DT_INT32) : NULL;
    }
    bool alike = x->data && dtype_words(x->dtype) == 1;
    for (int i = 1; alike && i < x->size; i++)
        alike = x->data[i].bits == x->data[0].bits;
    if (alike || x->kind == NODE_SPLAT)
        return splat(g, x->dtype, SCALAR, alike ? element_get(x->dtype, x->data, 0) : x->value);
    return x->size == 1 ? reshape(g, x, SCALAR) : NULL;
}

/* DT_UINT8 or DT_INT8 if x was widened from that. */
static DType widened_from(Node *x)
{
    x = source_of(x);
    return is_call(x, FN_to_int32_int) ? x->in[0]->dtype : x->dtype;
}

static Node *shift_of(Graph *g, Node *integers)
{
    Node *x = source_of(integers), *zero = fill(g, DT_INT32, SCALAR, 0);
    if (is_call(x, FN_subtract_int)) {
        zero = only_value(g, x->in[1]);
        x = x->in[0];
    }
    DType dtype = widened_from(x);
    if (!zero || (dtype != DT_UINT8 && dtype != DT_INT8))
        return NULL;
    bool fits = zero->kind == NODE_SPLAT ? zero->value.i >= DTYPES[dtype].least &&
                                               zero->value.i <= (int)DTYPES[dtype].greatest
                                         : widened_from(zero) == dtype;
    return fits ? offset(g, zero, -DTYPES[dtype].least) : NULL;
}

/* What a map reads, with size 1 along the loop axes that it does not use. */
static Node *read_through(Graph *g, Node *x, IndexMap map, int kept)
{
    for (int i = 0; i < kept; i++)
        map.loop.dim[i] = map_uses(&map, i) ? map.loop.dim[i] : 1;
    return view(g, x, &map);
}

/* NULL unless the scales are the same all along the depth. */
static Node *scale_of(Graph *g, const Contraction *c, int operand, Node *scales)
{
    Node *one = only_value(g, scales);
    if (one)
        return one;
    Node *read = read_through(g, moved_alike(g, c->in[operand], scales), c->map[operand], c->kept);
    if (read->kind != NODE_VIEW || !map_in_range(read->map[0]))
        return NULL;
    IndexMap map = *read->map[0];
    for (int i = c->kept; i < map.loop.rank; i++)
        if (map_uses(&map, i))
            return NULL;
    map.loop = shape_without(map.loop, c->shape.depth.axes);
    return view(g, read->in[0], &map);
}

/* If x is scaled integers, which of the multiplication's inputs has those. Otherwise -1. */
static int integers_in(Graph *g, const Node *x)
{
    for (int i = 0; x->dtype == DT_FLOAT32 && is_call(x, FN_multiply) && i < 2; i++)
        if (is_call(x->in[i], FN_to_float32_int) && x->in[i]->in[0]->dtype == DT_INT32 &&
            shift_of(g, x->in[i]->in[0]))
            return i;
    return -1;
}

bool bytes_are_scaled_in(Graph *g, Node *x)
{
    return integers_in(g, source_of(x)) >= 0;
}

static bool recognise(Graph *g, const Contraction *c, int operand, Quantised *q)
{
    Node *x = c->in[operand], *source = source_of(x);
    int i = integers_in(g, source);
    *q = (Quantised){x->dtype == DT_INT32 ? x : NULL};
    if (i >= 0 && (q->scale = scale_of(g, c, operand, source->in[1 - i])))
        q->integers = moved_alike(g, x, source->in[i]->in[0]);
    return q->integers && (q->shift = shift_of(g, q->integers));
}

/* The source axis that a loop axis runs through, whole and alone, or -1. */
static int axis_paired_with(const IndexMap *map, int loop_axis)
{
    int found = -1;
    for (int j = 0; j < map->source.rank; j++) {
        if (!map->step[j][loop_axis])
            continue;
        bool plain = found < 0 && !map->offset[j] && map->divisor[j] == 1 &&
                     map->source.dim[j] == map->loop.dim[loop_axis];
        for (int i = 0; i < map->loop.rank; i++)
            plain &= map->step[j][i] == (i == loop_axis);
        if (!plain)
            return -1;
        found = j;
    }
    return found;
}

static Node *in_words(Graph *g, Node *bytes, IndexMap *map)
{
    static const Word places[] = {{.i = 1}, {.i = 1 << 8}, {.i = 1 << 16}, {.i = 1 << 24}};
    int last = map->loop.rank - 1, axis = axis_paired_with(map, last);
    int words = map->loop.dim[last] = map->source.dim[axis] = CEIL_DIV(map->loop.dim[last], 4);
    Node *x =
        around(g, apply2(g, FN_bitwise_and, bytes, like(g, bytes, UINT8_MAX)), axis, axis + 1);
    IndexMap padding = map_aligned(SHAPE(x->shape.dim[0], 4 * words, x->shape.dim[2]), x->shape);
    x = reshape(g, view(g, x, &padding), SHAPE(x->shape.dim[0], 4, words * x->shape.dim[2]));
    x = mul(g, x, constant(g, &(Tensor){DT_INT32, SHAPE(4, 1), (Word *)places}));
    return reshape(g, reduce_middle(g, FN_add, x), map->source);
}

static Node *unless_zero(Node *x)
{
    return x->kind == NODE_SPLAT && !x->value.bits ? NULL : x;
}

bool bytes_pack(Graph *g, Contraction *c, Corrections *corrections)
{
    Quantised q[2];
    Contraction packed = *c;
    int last = c->map[0].loop.rank - 1;
    if (last < c->kept || c->shape.depth.size > LONGEST_DEPTH)
        return false;
    for (int i = 0; i < 2; i++) {
        if (axis_paired_with(&c->map[i], last) < 0 || !recognise(g, c, i, &q[i]))
            return false;
        q[i].integers = product_pad(g, q[i].integers, &packed.map[i]);
        if (!map_in_range(&packed.map[i]))
            return false;
    }
    q[1].shift = offset(g, q[1].shift, INT8_MIN);
    Node *bytes[] = {add(g, q[0].integers, q[0].shift), add(g, q[1].integers, q[1].shift)};
    *corrections = (Corrections){{read_through(g, q[1].integers, packed.map[1], c->kept),
                                  read_through(g, bytes[0], packed.map[0], c->kept)},
                                 {unless_zero(q[0].shift), unless_zero(q[1].shift)},
                                 q[0].scale ? mul(g, q[0].scale, q[1].scale) : NULL};
    for (int i = 0; i < 2; i++)
        packed.in[i] = in_words(g, bytes[i], &packed.map[i]);
    packed.shape = product_shape(&packed.map[0], &packed.map[1], c->kept);
    *c = packed;
    return true;
}
