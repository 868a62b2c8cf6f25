/* TensorFlow 1's TensorArray and its successor, the TensorList.
 *
 * An op on a list takes it first, and gives a new list. One on a TensorArray changes it through a
 * handle, and orders itself by a "flow", which it takes last and gives anew. Here the flow is the
 * array's contents, so the two are alike and the handle plays no part. graph_flows.h finds the
 * reads for which that could make a difference. */
#include "engine/formats/tensorflow/graph_row.h"
#include "engine/graph/evaluate.h"
#include "engine/model/tensor_array.h"

enum { LIST_OP, ARRAY_OP };

static Node *tensor_input(Lowering *l, int i)
{
    Node *x = lowering_input(l, i);
    require(l, !l->in[i].array && !l->in[i].imag, ERR_UNSUPPORTED_MODEL,
            "arrays and lists hold only real tensors");
    return x;
}

static Node *indices_input(Lowering *l, int i, int rank)
{
    Node *x = tensor_input(l, i);
    require(l, x->shape.rank == rank, ERR_SHAPE_MISMATCH, "input %d must have %d axes, not %d", i,
            rank, x->shape.rank);
    return cast(l->g, x, DT_INT32);
}

/* Returns false if a stage is pending. */
static bool number_input(Lowering *l, int i, int *number)
{
    const Word *known = known_value(l->g, l->host, indices_input(l, i, 0));
    *number = known ? known->i : 0;
    return known;
}

/* What the op works on, which in a loop may be open only to a write. */
static TensorArray array_input(Lowering *l)
{
    int i = row_of(l)->variant == ARRAY_OP ? graph_node_of(l)->data_inputs - 1 : 0;
    lowering_input(l, i);
    require(l, l->in[i].array, ERR_INVALID_MODEL, "input %d must come from an array or a list", i);
    return *l->in[i].array;
}

/* Returns false if the contents are not known. */
static bool read_array(Lowering *l, TensorArray *array)
{
    *array = array_input(l);
    array->may_lack_writes = graph_node_of(l)->may_miss_writes;
    return array_contents_known(l->g, l->host, array);
}

/* read_array() for an op whose result depends on the array's length. */
static bool read_whole(Lowering *l, TensorArray *array)
{
    if (!read_array(l, array))
        return false;
    require(l, !array->may_lack_writes || !array->grows, ERR_UNSUPPORTED_MODEL,
            "the array may have grown by a write that its flow does not come from, which is not "
            "supported");
    return true;
}

static Node *output_array(Lowering *l, TensorArray array)
{
    PUSH(l->scope, l->outputs, array_value(l->g, array));
    return NULL;
}

/* Adds what an op says of the shape of items to what is known. */
static void declare_shape(TensorArray *array, Shape shape)
{
    Shape *known = &array->item_shape;
    if (known->rank < 0)
        *known = shape;
    for (int axis = 0; shape.rank == known->rank && axis < shape.rank; axis++)
        known->dim[axis] = MAX(known->dim[axis], shape.dim[axis]);
}

/* Only unwritten items need a shape, so one that depends on the data is worth no stage. */
static Shape shape_input(Lowering *l, int i)
{
    Node *sizes = cast(l->g, tensor_input(l, i), DT_INT32);
    const Word *known = sizes->shape.rank == 1 ? evaluate(l->g, sizes) : NULL;
    Shape shape = known ? SCALAR : (Shape){.rank = -1};
    for (int axis = 0; known && axis < sizes->size; axis++)
        shape_push(l->g, &shape, MAX(known[axis].i, -1));
    return shape;
}

/* read_array() for an op that declares the shape of items, as an attr or as its last input. */
static bool read_items(Lowering *l, TensorArray *array)
{
    const GraphNode *node = graph_node_of(l);
    if (!read_array(l, array))
        return false;
    declare_shape(array, row_of(l)->variant == ARRAY_OP
                             ? graph_shape(l->scope, node->attrs, "element_shape")
                             : shape_input(l, node->data_inputs - 1));
    return true;
}

static TensorArray new_list(Lowering *l, int shape, int length)
{
    TensorArray list = {node_dtype(l, "element_dtype", DT_FLOAT32), shape_input(l, shape)};
    return array_resized(l->g, list, length);
}

static Node *tensor_array(Graph *g, Lowering *l)
{
    TensorArray array = {node_dtype(l, "dtype", DT_FLOAT32),
                         graph_shape(l->scope, graph_node_of(l)->attrs, "element_shape"),
                         .grows = node_flag(l, "dynamic_size", false)};
    int length;
    if (!number_input(l, 0, &length))
        return NULL;
    array = array_resized(g, array, length);
    output_array(l, array);
    return output_array(l, array);
}

static Node *reserve(Graph *g, Lowering *l)
{
    (void)g;
    int length;
    return number_input(l, 1, &length) ? output_array(l, new_list(l, 0, length)) : NULL;
}

static Node *empty_list(Graph *g, Lowering *l)
{
    (void)g;
    return output_array(l, new_list(l, 0, 0));
}

static Node *rows_input(Lowering *l, int i)
{
    Node *rows = tensor_input(l, i);
    require(l, rows->shape.rank, ERR_SHAPE_MISMATCH, "input %d must have an axis", i);
    return rows;
}

static Node *from_tensor(Graph *g, Lowering *l)
{
    Node *rows = rows_input(l, 0);
    int count = rows->shape.dim[0];
    return output_array(l, array_with_rows(g, new_list(l, 1, count), (Places){count, 0, 1}, rows));
}

static Node *write_item(Graph *g, Lowering *l)
{
    TensorArray array = array_input(l);
    if (row_of(l)->variant == LIST_OP)
        array.grows = node_flag(l, "resize_if_index_out_of_bounds", false);
    PUSH(l->scope, l->outputs,
         array_with_item(g, l->host, array, indices_input(l, 1, 0), tensor_input(l, 2)));
    return NULL;
}

static Node *push_back(Graph *g, Lowering *l)
{
    TensorArray list;
    if (!read_array(l, &list))
        return NULL;
    list.grows = true;
    PUSH(l->scope, l->outputs,
         array_with_item(g, l->host, list, fill(g, DT_INT32, SCALAR, list.length),
                         tensor_input(l, 1)));
    return NULL;
}

static Node *pop_back(Graph *g, Lowering *l)
{
    TensorArray list;
    if (!read_items(l, &list))
        return NULL;
    Node *item = array_item(g, &list, list.length - 1);
    output_array(l, array_resized(g, list, list.length - 1));
    return item;
}

static Node *scatter_into(Lowering *l, TensorArray array, int rows, int indices)
{
    Places places;
    array.grows |= row_of(l)->variant == LIST_OP;
    return places_of(l->g, l->host, indices_input(l, indices, 1), &places)
               ? output_array(l, array_with_rows(l->g, array, places, rows_input(l, rows)))
               : NULL;
}

static Node *scatter(Graph *g, Lowering *l)
{
    (void)g;
    TensorArray array;
    if (!read_array(l, &array))
        return NULL;
    return row_of(l)->variant == ARRAY_OP ? scatter_into(l, array, 2, 1)
                                          : scatter_into(l, array, 1, 2);
}

/* Without a length, or with -1, the list ends at the last index. */
static Node *scatter_anew(Graph *g, Lowering *l)
{
    (void)g;
    int length = 0;
    return graph_node_of(l)->data_inputs < 4 || number_input(l, 3, &length)
               ? scatter_into(l, new_list(l, 2, MAX(length, 0)), 0, 1)
               : NULL;
}

static Node *read_item(Graph *g, Lowering *l)
{
    TensorArray array;
    return read_items(l, &array) ? array_gathered(g, l->host, &array, indices_input(l, 1, 0))
                                 : NULL;
}

static Node *gather(Graph *g, Lowering *l)
{
    TensorArray array;
    return read_items(l, &array) ? array_gathered(g, l->host, &array, indices_input(l, 1, 1))
                                 : NULL;
}

static Node *stack(Graph *g, Lowering *l)
{
    TensorArray list;
    if (!read_items(l, &list))
        return NULL;
    int expected = node_int(l, "num_elements", -1);
    require(l, expected < 0 || expected == list.length, ERR_SHAPE_MISMATCH,
            "the list must have %d items, not %d", expected, list.length);
    return array_stacked(g, &list);
}

static Node *length_of(Graph *g, Lowering *l)
{
    TensorArray array;
    return read_whole(l, &array) ? fill(g, DT_INT32, SCALAR, array.length) : NULL;
}

static Node *resize(Graph *g, Lowering *l)
{
    TensorArray list;
    int length;
    return read_array(l, &list) && number_input(l, 1, &length)
               ? output_array(l, array_resized(g, list, length))
               : NULL;
}

/* Cuts a tensor along its first axis, into items of the given lengths. */
static Node *split(Graph *g, Lowering *l)
{
    bool is_list = row_of(l)->variant == LIST_OP;
    TensorArray array;
    Node *given = indices_input(l, 2, 1);
    const Word *lengths = is_list || read_array(l, &array) ? known_value(g, l->host, given) : NULL;
    if (!lengths)
        return NULL;
    array = is_list ? new_list(l, 1, given->size) : array;
    Node *x = rows_input(l, is_list ? 0 : 1);
    int begin = 0;
    for (int i = 0; i < given->size; begin += lengths[i++].i) {
        int length = lengths[i].i;
        require(l, length >= 0 && length <= x->shape.dim[0] - begin, ERR_SHAPE_MISMATCH,
                "the lengths must add up to %d", x->shape.dim[0]);
        Node *item = slice_axis(g, x, 0, begin, length);
        array = array_with_rows(g, array, (Places){1, i, 1},
                                reshape(g, item, shape_inserting(g, item->shape, 0, 1)));
    }
    require(l, begin == x->shape.dim[0], ERR_SHAPE_MISMATCH, "the lengths must add up to %d",
            x->shape.dim[0]);
    return output_array(l, array);
}

static Node *join_uniform(Graph *g, Lowering *l, const TensorArray *array)
{
    Node *all = array_stacked(g, array);
    require(l, all->shape.rank > 1, ERR_SHAPE_MISMATCH, "items without an axis cannot be joined");
    Shape shape = shape_inserting(g, shape_without(all->shape, AXIS(0) | AXIS(1)), 0,
                                  shape_span(&all->shape, 0, 2));
    lowering_output(l, reshape(g, all, shape));
    return fill(g, DT_INT64, SHAPE(array->length), all->shape.dim[1]);
}

/* Joins the items along their first axis, and also gives the length of each. */
static Node *join(Graph *g, Lowering *l)
{
    TensorArray array;
    if (!read_whole(l, &array))
        return NULL;
    require(l, array_is_full(g, &array), ERR_UNSUPPORTED_MODEL,
            "joining an array with unwritten items is not supported");
    if (!array.length) {
        const cJSON *attrs = graph_node_of(l)->attrs;
        Shape rest = graph_shape(l->scope, attrs, "element_shape_except0");
        declare_shape(&array, row_of(l)->variant == LIST_OP ? shape_input(l, 1)
                              : rest.rank < 0               ? rest
                                                            : shape_inserting(g, rest, 0, 0));
        array.item_shape.dim[0] = 0;
    }
    if (!array.length || array_is_uniform(&array))
        return join_uniform(g, l, &array);
    NodeList items = {0};
    Word *lengths = NEW(l->scope, Word, array.length);
    for (int i = 0; i < array.length; i++) {
        PUSH(l->scope, items, array_item(g, &array, i));
        lengths[i].i = items.at[i]->shape.dim[0];
    }
    lowering_output(l,
                    lowering_op(l, "Concat", items.at, items.count, WITH({"axis", a_number(0)})));
    return cast(g, constant(g, &(Tensor){DT_INT32, SHAPE(array.length), lengths}), DT_INT64);
}

// clang-format off
#define ON_ARRAY(function) .lower = (function), .variant = ARRAY_OP, .takes_arrays = true
#define ON_LIST(function, attrs) .lower = (function), .variant = LIST_OP, .takes_arrays = true, .reads = "element_dtype" attrs

const GraphOp GRAPH_LIST_OPS[] = {
    {"TensorArrayV3", 1, ON_ARRAY(tensor_array), .reads = "dtype element_shape dynamic_size", .outputs = "handle flow"},
    {"TensorArrayWriteV3", 4, ON_ARRAY(write_item)},
    {"TensorArrayScatterV3", 4, ON_ARRAY(scatter)},
    {"TensorArraySplitV3", 4, ON_ARRAY(split)},
    {"TensorArrayReadV3", 3, ON_ARRAY(read_item)},
    {"TensorArrayGatherV3", 3, ON_ARRAY(gather), .reads = "element_shape"},
    {"TensorArrayConcatV3", 2, ON_ARRAY(join), .reads = "element_shape_except0", .outputs = "value lengths"},
    {"TensorArraySizeV3", 2, ON_ARRAY(length_of)},

    {"EmptyTensorList", 2, ON_LIST(empty_list, "")},
    {"TensorListReserve", 2, ON_LIST(reserve, "")},
    {"TensorListFromTensor", 2, ON_LIST(from_tensor, "")},
    {"TensorListScatter", 3, ON_LIST(scatter_anew, "")},
    {"TensorListScatterV2", 4, ON_LIST(scatter_anew, "")},
    {"TensorListSplit", 3, ON_LIST(split, "")},
    {"TensorListSetItem", 3, ON_LIST(write_item, " resize_if_index_out_of_bounds")},
    {"TensorListScatterIntoExistingList", 3, ON_LIST(scatter, "")},
    {"TensorListPushBack", 2, ON_LIST(push_back, "")},
    {"TensorListPopBack", 2, ON_LIST(pop_back, ""), .outputs = "output_handle tensor"},
    {"TensorListResize", 2, ON_LIST(resize, "")},
    {"TensorListGetItem", 3, ON_LIST(read_item, "")},
    {"TensorListGather", 3, ON_LIST(gather, "")},
    {"TensorListStack", 2, ON_LIST(stack, " num_elements")},
    {"TensorListConcatV2", 3, ON_LIST(join, ""), .outputs = "tensor lengths"},
    {"TensorListLength", 1, ON_LIST(length_of, "")},
    {0},
};
// clang-format on
