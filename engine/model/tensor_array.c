#include "engine/model/tensor_array.h"

#include "engine/graph/evaluate.h"
#include "engine/graph/sequence.h"

enum { PLACES_PER_STEP = 64 }; /* how many count as one step of the work that a graph may take */

typedef struct ArrayWrite {
    const struct ArrayWrite *earlier;
    Places places;
    Node *rows;   /* NULL if it clears them */
    Shape shape;  /* of an item in the latest write that has any; its rank is -1 if none has */
    bool uniform; /* all writes so far agree on that */
} ArrayWrite;

/* Where an item is. It has no rows if it was never written. */
typedef struct {
    Node *rows;
    int row;
} Source;

Value array_value(Graph *g, TensorArray array)
{
    static const NodeList unlisted;
    return (Value){fill(g, DT_INT32, SCALAR, array.length), .items = &unlisted,
                   .array = scope_copy(g->scope, &array, sizeof array)};
}

bool array_contents_known(Graph *g, Host *host, const TensorArray *array)
{
    return !array->in_loop.step || known_value(g, host, array->in_loop.step);
}

static int place_at(Places places, int i)
{
    return places.at ? places.at[i].i : places.first + i * places.stride;
}

static bool is_known(Graph *g, const Node *indices)
{
    return indices->kind == NODE_IOTA || evaluate(g, indices);
}

bool places_of(Graph *g, Host *host, Node *indices, Places *places)
{
    *places = (Places){indices->size, 0, 1};
    if (indices->kind == NODE_IOTA || !indices->size)
        return true;
    places->at = known_value(g, host, cast(g, indices, DT_INT32));
    return places->at;
}

static void require_place(Graph *g, int place, int length)
{
    require(g, place >= 0 && place < length, ERR_SHAPE_MISMATCH,
            "place %d does not exist in an array of %d", place, length);
}

static Shape written_shape(const TensorArray *array)
{
    return array->latest ? array->latest->shape : (Shape){.rank = -1};
}

bool array_is_uniform(const TensorArray *array)
{
    return !array->latest || array->latest->uniform;
}

static TensorArray with_write(Graph *g, TensorArray array, Places places, Node *rows)
{
    Shape before = written_shape(&array),
          shape = rows ? shape_without(rows->shape, AXIS(0)) : before;
    ArrayWrite write = {array.latest, places, rows, shape,
                        array_is_uniform(&array) &&
                            (before.rank < 0 || shape_equal(&before, &shape))};
    array.latest = scope_copy(g->scope, &write, sizeof write);
    return array;
}

TensorArray array_with_rows(Graph *g, TensorArray array, Places places, Node *rows)
{
    require(g, rows->shape.rank && rows->shape.dim[0] == places.count, ERR_SHAPE_MISMATCH,
            "%d places cannot take the rows of a tensor of shape %s", places.count,
            shape_text(g->scope, &rows->shape));
    require(g, rows->dtype == array.dtype, ERR_DTYPE_MISMATCH, "an array of %s cannot take %s",
            dtype_name(array.dtype), dtype_name(rows->dtype));
    /* The ends of a stride are its least and its greatest. */
    for (int i = 0; i < places.count; i += places.at ? 1 : MAX(places.count - 1, 1)) {
        int place = place_at(places, i);
        require_place(g, place, array.grows ? MAX_ELEMENTS : array.length);
        array.length = MAX(array.length, place + 1);
    }
    return with_write(g, array, places, rows);
}

Value array_with_item(Graph *g, Host *host, TensorArray array, Node *place, Node *item)
{
    require(g, place->size == 1, ERR_SHAPE_MISMATCH, "a place is one number, not %d", place->size);
    if (array.in_loop.step && !array.in_loop.item) {
        array.in_loop.place = reshape(g, cast(g, place, DT_INT32), SCALAR);
        array.in_loop.item = item;
        return array_value(g, array);
    }
    Places places;
    if (!array_contents_known(g, host, &array) || !places_of(g, host, place, &places))
        return (Value){0};
    Node *rows = reshape(g, item, shape_inserting(g, item->shape, 0, 1));
    return array_value(g, array_with_rows(g, array, places, rows));
}

TensorArray array_resized(Graph *g, TensorArray array, int length)
{
    require(g, length >= 0 && length <= MAX_ELEMENTS, ERR_SHAPE_MISMATCH,
            "an array cannot have %d items", length);
    if (length < array.length)
        array = with_write(g, array, (Places){array.length - length, length, 1}, NULL);
    array.length = length;
    return array;
}

static Node *zero_rows(Graph *g, const TensorArray *array, int count)
{
    require(g, !count || !array->may_lack_writes, ERR_UNSUPPORTED_MODEL,
            "an item may have been set by a write that the array's flow does not come from, which "
            "is not supported");
    Shape shape = array->item_shape;
    for (int axis = 0; axis < shape.rank; axis++)
        shape.rank = shape.dim[axis] < 0 ? -1 : shape.rank;
    shape = shape.rank < 0 && array_is_uniform(array) ? written_shape(array) : shape;
    require(g, shape.rank >= 0, ERR_SHAPE_MISMATCH,
            "the array does not say what shape its unwritten items have");
    return fill(g, array->dtype, shape_inserting(g, shape, 0, count), 0);
}

/* The last of the write's rows that went to this place, or -1. */
static int row_for(Graph *g, Places places, int place)
{
    if (!places.at) {
        int distance = place - places.first, row = distance / places.stride;
        return distance % places.stride == 0 && row >= 0 && row < places.count ? row : -1;
    }
    g->steps += places.count / PLACES_PER_STEP;
    int row = places.count - 1;
    while (row >= 0 && places.at[row].i != place)
        row--;
    return row;
}

static Source source_of(Graph *g, const TensorArray *array, int place)
{
    require_place(g, place, array->length);
    int passed = 0;
    for (const ArrayWrite *write = array->latest; write; write = write->earlier) {
        g->steps += ++passed % PLACES_PER_STEP == 0;
        int row = row_for(g, write->places, place);
        if (row >= 0)
            return (Source){write->rows, row};
    }
    return (Source){0};
}

Node *array_item(Graph *g, const TensorArray *array, int place)
{
    Source source = source_of(g, array, place);
    return squeeze(
        g, source.rows ? slice_axis(g, source.rows, 0, source.row, 1) : zero_rows(g, array, 1),
        AXIS(0));
}

/* Whether the latest write has every item, in order. */
static bool is_one_write(const TensorArray *array)
{
    const ArrayWrite *write = array->latest;
    return write && write->rows && !write->places.at && write->places.stride == 1 &&
           write->places.count == array->length;
}

/* The source of each of the array's items. */
static const Source *sources_of(Graph *g, const TensorArray *array)
{
    enum { LONGEST = 1 << 22 };
    require(g, array->length <= LONGEST, ERR_LIMIT_EXCEEDED,
            "an array that is filled piece by piece may have at most %d items", LONGEST);
    Source *sources = NEW(g->scope, Source, array->length);
    bool *found = NEW(g->scope, bool, array->length);
    g->steps += array->length / PLACES_PER_STEP;
    for (const ArrayWrite *write = array->latest; write; write = write->earlier) {
        g->steps += 1 + write->places.count / PLACES_PER_STEP;
        scope_check_deadline(g->scope);
        for (int row = write->places.count - 1; row >= 0; row--) {
            int place = place_at(write->places, row);
            if (place < array->length && !found[place]) {
                sources[place] = (Source){write->rows, row};
                found[place] = true;
            }
        }
    }
    return sources;
}

bool array_is_full(Graph *g, const TensorArray *array)
{
    const Source *sources = sources_of(g, array);
    for (int place = 0; place < array->length; place++)
        if (!sources[place].rows)
            return false;
    return true;
}

/* Rows of one node, as a slice of it if they follow each other. */
static Node *rows_in_order(Graph *g, Node *rows, Word *order, int count)
{
    bool rising = true, falling = true;
    for (int i = 1; i < count; i++) {
        rising &= order[i].i == order[0].i + i;
        falling &= order[i].i == order[0].i - i;
    }
    if (!rising && !falling)
        return take(g, rows, constant(g, &(Tensor){DT_INT32, SHAPE(count), order}), 0);
    Node *slice = slice_axis(g, rows, 0, order[rising ? 0 : count - 1].i, count);
    return rising ? slice : reverse(g, slice, AXIS(0));
}

/* Each run of items from one write becomes one piece. */
static Node *items_at(Graph *g, const TensorArray *array, Places places)
{
    if (is_one_write(array) && !places.at && places.count <= array->length)
        return slice_axis(g, array->latest->rows, 0, 0, places.count);
    const Source *sources = sources_of(g, array);
    Word *order = NEW(g->scope, Word, places.count);
    NodeList pieces = {0};
    for (int begin = 0, end = 0; begin < places.count; begin = end) {
        Node *rows = NULL;
        for (; end < places.count; end++) {
            int place = place_at(places, end);
            require_place(g, place, array->length);
            if (end > begin && sources[place].rows != rows)
                break;
            rows = sources[place].rows;
            order[end].i = sources[place].row;
        }
        PUSH(g->scope, pieces,
             rows ? rows_in_order(g, rows, order + begin, end - begin)
                  : zero_rows(g, array, end - begin));
    }
    return pieces.count ? concat(g, pieces.at, pieces.count, 0) : zero_rows(g, array, 0);
}

Node *array_stacked(Graph *g, const TensorArray *array)
{
    return items_at(g, array, (Places){array->length, 0, 1});
}

/* With indices that only the device knows. */
static Node *looked_up(Graph *g, Host *host, const TensorArray *array, Node *indices)
{
    Node *outside = logical_or(g, less(g, indices, like(g, indices, 0)),
                               less_equal(g, like(g, indices, array->length), indices));
    indices = checked_that_not(g, host, indices, outside,
                               scope_printf(g->scope, "%s: it reads outside an array of %d",
                                            g->scope->within.phrase, array->length));
    return take(g, array_stacked(g, array), indices, 0);
}

Node *array_gathered(Graph *g, Host *host, const TensorArray *array, Node *indices)
{
    indices = cast(g, indices, DT_INT32);
    if (!is_known(g, indices) && array_is_uniform(array) && array->latest)
        return looked_up(g, host, array, indices);
    Places places;
    if (!places_of(g, host, indices, &places))
        return NULL;
    return indices->shape.rank ? items_at(g, array, places)
                               : array_item(g, array, place_at(places, 0));
}
