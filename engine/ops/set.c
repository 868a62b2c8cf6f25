/* Ops that pick out elements, so that their size depends on the data. */
#include "engine/graph/sequence.h"
#include "engine/ops/attrs.h"
#include "engine/ops/host.h"

#include <math.h>
#include <string.h>

/* Gives where each distinct row first stands, and each row's number among those. The two zeros are
 * equal, and a NaN is equal to nothing. */
static void find_distinct(StageCall *s)
{
    const Tensor *x = &s->in[0];
    int count = x->shape.dim[1], distinct = 0;
    size_t width = (size_t)x->shape.dim[2], words = width * dtype_words(x->dtype);
    Word *numbers = stage_list(s, count), *firsts = NEW(s->scope, Word, count);
    /* Each slot holds 1 + a row's number. That is small enough to stay in the cache. */
    size_t slots = 2 * (size_t)count + 1, bytes = words * sizeof(Word);
    int *seen = NEW(s->scope, int, slots);
    for (int i = 0; i < count; i++) {
        Word *row = x->data + (size_t)i * words;
        bool comparable = true;
        for (size_t j = 0; j < width && dtype_is_float(x->dtype); j++) {
            Number value = element_number(x->dtype, row, j);
            comparable &= !isnan(value);
            if (value == 0)
                element_set(x->dtype, row, j, (Scalar){0});
        }
        size_t slot = hash_bytes(row, bytes) % slots;
        while (comparable && seen[slot] &&
               memcmp(row, x->data + (size_t)firsts[seen[slot] - 1].i * words, bytes) != 0)
            slot = (slot + 1) % slots;
        if (comparable && seen[slot]) {
            numbers[i].i = seen[slot] - 1;
            continue;
        }
        firsts[distinct].i = i;
        numbers[i].i = distinct++;
        seen[slot] = comparable ? distinct : seen[slot];
    }
    PUSH(s->scope, *s->out, (Tensor){DT_INT32, SHAPE(distinct), firsts});
}

static Node *unique(Graph *g, Call *c)
{
    Node *x = input_of_rank(c, 0, 1, MAX_RANK);
    int axis = attr_axis(c, "axis", x->shape.rank);
    Node *rows = around(g, move_axis(g, x, axis, 0), 0, 1);
    Node *const *found = staged(c, (Stage){find_distinct, 2}, &rows, 1);
    if (!found)
        return NULL;
    output(c, take(g, x, found[1], axis));
    return found[0];
}

static void find_true(StageCall *s)
{
    const Tensor *x = &s->in[0];
    int size = (int)shape_size(&x->shape), rank = x->shape.rank, count = 0;
    for (int i = 0; i < size; i++)
        count += x->data[i].i;
    Word *coordinates = stage_output(s, SHAPE(count, rank));
    for (int i = 0; i < size; i++) {
        if (!x->data[i].i)
            continue;
        for (int axis = rank - 1, rest = i; axis >= 0; rest /= x->shape.dim[axis--])
            coordinates[axis].i = rest % x->shape.dim[axis];
        coordinates += rank;
    }
}

static Node *where_op(Graph *g, Call *c)
{
    Node *condition = cast(g, c->in[0], DT_BOOL);
    Node *const *found = staged(c, (Stage){find_true, 1}, &condition, 1);
    return found ? found[0] : NULL;
}

// clang-format off
const Op SET_OPS[] = {
    {"Unique", "The distinct slices along an axis in order of appearance, and each slice's index among them.", unique, {{"x", AS_IS}}, {{"axis", ATTR_INTS, OR_NUMBER(0)}}},
    {"Where", "The coordinates of the elements that are not zero, as [count, rank].", where_op, {{"condition", AS_IS}}},
    {0},
};
// clang-format on
