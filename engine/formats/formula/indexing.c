/* Integers, slices and None make one view. Arrays then broadcast together and make one gather:
 *
 *     x[1:, i, j]   with x of [4, 5, 6]      view [3, 5, 6], as [3, 30], taken at 6 i + j
 *
 * A mask stands for the arrays of its coordinates, so its size depends on the data. */
#include "engine/formats/formula/indexing.h"

#include "engine/graph/sequence.h"

#include <stdlib.h>

typedef struct {
    int first, step, count;
} Progression;

static int slice_end(Evaluation *e, const Item *slice, int part, int length, int step)
{
    const Item *end = slice->items.at[part];
    int least = step > 0 ? 0 : -1;
    if (end->kind == ITEM_NONE)
        return (step > 0) == (part == 0) ? least : length + least;
    int index = item_int(e, end, "the end of a slice");
    return MAX(least, MIN(index + (index < 0 ? length : 0), length + least));
}

static Progression slice_of(Evaluation *e, const Item *slice, int length)
{
    bool has_step = slice->items.count == 3 && slice->items.at[2]->kind != ITEM_NONE;
    int step = has_step ? item_int(e, slice->items.at[2], "the step of a slice") : 1;
    require(e, step, ERR_INVALID_ATTR, "the step of a slice must not be 0");
    int first = slice_end(e, slice, 0, length, step), last = slice_end(e, slice, 1, length, step);
    int count = (int)CEIL_DIV(MAX(step > 0 ? last - first : first - last, 0), llabs(step));
    return (Progression){count ? first : 0, count > 1 ? step : 1, count};
}

static int place_of(Evaluation *e, const Item *index, int axis, int length)
{
    int place = item_int(e, index, "an index");
    require(e, place >= -length && place < length, ERR_SHAPE_MISMATCH,
            "index %.0Lf is outside axis %d, of size %d", index->number, axis, length);
    return place < 0 ? place + length : place;
}

static const Item *index_list(Evaluation *e, const Item *list, const Item *index)
{
    Items all = list->items, picked = {0};
    if (index->kind == ITEM_NUMBER) {
        int place = item_int(e, index, "an index");
        require(e, place >= -all.count && place < all.count, ERR_SHAPE_MISMATCH,
                "index %.0Lf is outside a list of %d", index->number, all.count);
        return all.at[place < 0 ? place + all.count : place];
    }
    Progression range = slice_of(e, index, all.count);
    graph_spend(e->g, range.count);
    for (int i = 0; i < range.count; i++)
        PUSH(e->scope, picked, all.at[range.first + i * range.step]);
    return item_list(e, list->form, picked);
}

typedef struct {
    Evaluation *e;
    IndexMap map;
    Shape viewed;           /* with new axes, and without those that an integer picks from */
    int axis;               /* the next of x */
    Axes gathered;          /* of the view */
    Node *places;           /* in those axes taken as one */
    int first_pick;         /* where in the view the first array or integer stands, or -1 */
    bool after_picks;       /* a slice, None or ellipsis has followed an array or integer */
    bool picks_apart;       /* and another array or integer has followed that */
    const char *empty_axis; /* the complaint, if an array picks from an axis of size 0 */
} Indexing;

static bool is_array(const Item *entry)
{
    return entry->kind == ITEM_TENSOR || entry->kind == ITEM_LIST;
}

static int axes_indexed(Evaluation *e, const Item *entry)
{
    require(e, entry->kind != ITEM_STRING, ERR_INVALID_REQUEST, "a string cannot be an index");
    if (entry->kind == ITEM_NONE || entry->kind == ITEM_ELLIPSIS)
        return 0;
    return entry->kind == ITEM_SLICE || item_dtype(e, entry) != DT_BOOL ? 1
                                                                        : item_shape(e, entry).rank;
}

static void keep_axes(Indexing *ix, int count)
{
    for (int i = 0; i < count; i++)
        shape_push(ix->e->g, &ix->viewed, ix->map.loop.dim[ix->axis++]);
}

/* Floats serve if they are whole, since sums of numbers that came without a dtype are floats. */
static Node *checked_places(Indexing *ix, const Item *array)
{
    Evaluation *e = ix->e;
    Graph *g = e->g;
    int axis = ix->axis, length = ix->map.loop.dim[axis];
    if (item_is_plain(array) && array->type != PLAIN_FLOAT)
        array = item_cast(e, array, DT_INT64);
    Value value = item_value(e, array);
    require(e, !value.imag, ERR_DTYPE_MISMATCH, "an index cannot be complex64");
    Node *x = value.real;
    if (dtype_is_float(x->dtype) && array->tensor.reread)
        x = array->tensor.reread(array->tensor.source, DT_INT32);
    x = cast(g, detach(g, x), DTYPES[x->dtype].held_as);
    Node *places = cast(g, x, DT_INT32), *right = equal(g, cast(g, places, x->dtype), x);
    if (x->dtype == DT_UINT64)
        right = logical_and(g, right, less_equal(g, like(g, places, 0), places));
    if (x->dtype == DT_FLOAT32) /* from there on, a whole number may have been rounded */
        right = logical_and(g, right, less(g, apply(g, FN_abs, x), like(g, x, 0x1p24)));
    places = where(g, less(g, places, like(g, places, 0)), offset(g, places, length), places);
    right = logical_and(g, right, less_equal(g, like(g, places, 0), places));
    right = logical_and(g, right, less(g, places, like(g, places, length)));
    const char *message =
        scope_printf(e->scope, "an index is outside axis %d, of size %d%s", axis, length,
                     dtype_is_float(x->dtype) ? ", or is a float that is no exact integer" : "");
    ix->empty_axis = length ? ix->empty_axis : message;
    return x->size && length ? checked_that_not(g, e->host, places, logical_not(g, right), message)
                             : places;
}

/* Gathers along the axis that was last added to the view, at these places. */
static void gather_latest(Indexing *ix, Node *places)
{
    Graph *g = ix->e->g;
    int axis = ix->viewed.rank - 1;
    ix->places = ix->places ? add(g, scale(g, ix->places, ix->viewed.dim[axis]), places) : places;
    ix->gathered |= AXIS(axis);
}

static void gather_axis(Indexing *ix, Node *places)
{
    keep_axes(ix, 1);
    gather_latest(ix, places);
}

/* As in NumPy, x[True] has a new axis of size 1, and x[False] one of size 0. */
static void add_single_bool(Indexing *ix, const Item *mask)
{
    Node *places = OP1(ix->e, "Where", item_reshape(ix->e, mask, SHAPE(1)))->tensor.value.real;
    shape_push(ix->e->g, &ix->viewed, 1);
    gather_latest(ix, squeeze(ix->e->g, places, AXIS(1)));
}

static void add_array(Indexing *ix, const Item *array)
{
    Evaluation *e = ix->e;
    if (item_dtype(e, array) != DT_BOOL) {
        gather_axis(ix, checked_places(ix, array));
        return;
    }
    Shape shape = item_shape(e, array);
    for (int i = 0; i < shape.rank; i++)
        require(e, shape.dim[i] == ix->map.loop.dim[ix->axis + i], ERR_SHAPE_MISMATCH,
                "a mask of shape %s does not fit axis %d of shape %s", shape_text(e->scope, &shape),
                ix->axis + i, shape_text(e->scope, &ix->map.source));
    Node *coordinates = OP1(e, "Where", array)->tensor.value.real;
    for (int i = 0; i < shape.rank; i++)
        gather_axis(ix, squeeze(e->g, slice_axis(e->g, coordinates, 1, i, 1), AXIS(1)));
}

static void add_entry(Indexing *ix, const Item *entry, int unindexed)
{
    int axis = ix->axis;
    bool picks = is_array(entry) || entry->kind == ITEM_NUMBER;
    ix->picks_apart |= picks && ix->after_picks;
    ix->after_picks |= !picks && ix->first_pick >= 0;
    ix->first_pick = picks && ix->first_pick < 0 ? ix->viewed.rank : ix->first_pick;
    if (picks && !axes_indexed(ix->e, entry)) {
        add_single_bool(ix, entry);
    } else if (is_array(entry)) {
        add_array(ix, entry);
    } else if (entry->kind == ITEM_NUMBER) {
        ix->map.offset[axis] = place_of(ix->e, entry, axis, ix->map.source.dim[axis]);
        ix->map.loop.dim[ix->axis++] = 1;
    } else if (entry->kind == ITEM_SLICE) {
        Progression range = slice_of(ix->e, entry, ix->map.source.dim[axis]);
        ix->map.offset[axis] = range.first;
        ix->map.step[axis][axis] = range.step;
        ix->map.loop.dim[axis] = range.count;
        keep_axes(ix, 1);
    } else if (entry->kind == ITEM_NONE) {
        shape_push(ix->e->g, &ix->viewed, 1);
    } else {
        keep_axes(ix, unindexed);
    }
}

/* The arrays' shape goes where they stood, or first if something stood between them. */
static Node *index_part(const Indexing *ix, Node *x)
{
    Graph *g = ix->e->g;
    x = reshape(g, view(g, x, &ix->map), ix->viewed);
    if (!ix->places)
        return x;
    int first = ix->picks_apart ? 0 : ix->first_pick, end = first;
    for (int axis = 0; axis < ix->viewed.rank; axis++)
        if (ix->gathered & AXIS(axis))
            x = move_axis(g, x, axis, end++);
    Shape merged = shape_inserting(g, shape_without(x->shape, AXIS(end) - AXIS(first)), first,
                                   shape_span(&x->shape, first, end));
    return take(g, reshape(g, x, merged), ix->places, first);
}

static const Item *index_tensor(Evaluation *e, Value x, Items entries)
{
    Shape shape = x.real->shape;
    int indexed = 0, ellipses = 0;
    for (int i = 0; i < entries.count; i++) {
        indexed += axes_indexed(e, entries.at[i]);
        ellipses += entries.at[i]->kind == ITEM_ELLIPSIS;
    }
    require(e, ellipses <= 1, ERR_INVALID_REQUEST, "an index may hold only one ellipsis");
    require(e, indexed <= shape.rank, ERR_SHAPE_MISMATCH,
            "the index has %d ax%cs, but the shape is %s", indexed, indexed == 1 ? 'i' : 'e',
            shape_text(e->scope, &shape));
    Indexing ix = {e, map_aligned(shape, shape), .first_pick = -1};
    for (int i = 0; i < entries.count; i++)
        add_entry(&ix, entries.at[i], shape.rank - indexed);
    keep_axes(&ix, shape.rank - ix.axis);
    /* Arrays that broadcast to no elements pick nothing, and so cannot be out of range. */
    require(e, !ix.empty_axis || !ix.places->size, ERR_INVALID_VALUE, "%s", ix.empty_axis);
    Value y = {index_part(&ix, x.real), x.imag ? index_part(&ix, x.imag) : NULL};
    require(e, y.real->shape.rank <= MAX_RANK, ERR_SHAPE_MISMATCH,
            "the result would have %d axes, and the most is %d", y.real->shape.rank, MAX_RANK);
    return item_tensor(e, y);
}

const Item *item_index(Evaluation *e, const Item *x, const Item *index)
{
    bool is_list = x->kind == ITEM_LIST && x->form != FORM_ARRAY;
    if ((is_list && index->kind == ITEM_SLICE) ||
        ((is_list || x->form == FORM_RESULTS) && index->kind == ITEM_NUMBER))
        return index_list(e, x, index);
    if (item_is_plain(x) && x->kind == ITEM_LIST && index->kind == ITEM_NUMBER &&
        index->type != PLAIN_BOOL)
        return item_as_array(e, index_list(e, x, index));
    bool is_tuple =
        index->kind == ITEM_LIST && (index->form == FORM_TUPLE || index->form == FORM_RESULTS);
    return index_tensor(e, item_value(e, x), is_tuple ? index->items : (Items){&index, 1});
}

const Item *item_slice(Evaluation *e, const Item *start, const Item *stop)
{
    Item slice = {ITEM_SLICE};
    PUSH(e->scope, slice.items, start);
    PUSH(e->scope, slice.items, stop);
    return item_new(e, slice);
}

const Item *item_index_axis(Evaluation *e, const Item *x, int axis, const Item *index)
{
    Items entries = {0};
    for (int i = 0; i <= axis; i++)
        PUSH(e->scope, entries, i == axis ? index : item_slice(e, &NONE_ITEM, &NONE_ITEM));
    return index_tensor(e, item_value(e, x), entries);
}
