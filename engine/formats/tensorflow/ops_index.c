/* Ops that read, write or find indices: gathers, searches, and sparse and ragged tensors. */
#include "engine/formats/tensorflow/graph_row.h"
#include "engine/graph/sequence.h"
#include "engine/ops/attrs.h"

static Node *invert_permutation(Graph *g, Call *c)
{
    int count = input_of_rank(c, 0, 1, 1)->size;
    Node *places = reshape(g, c->in[0], SHAPE(1, count)), *from = positions(g, SHAPE(1, count, 1));
    Node *unnamed = is_zero(g, scatter_rows(g, like(g, from, 1), places, count));
    return checked_that_not(g, c->host,
                            reshape(g, scatter_rows(g, from, places, count), SHAPE(count)), unnamed,
                            "x is not a permutation");
}

/* How many boundaries are at most each element. */
static Node *bucketize(Graph *g, Call *c)
{
    const AttrValue *given = attr(c, "boundaries");
    require(c, given->kind == VALUE_NUMBERS, ERR_INVALID_ATTR, "boundaries must be a list");
    Tensor boundaries = tensor_reserve(c->scope, DT_FLOAT32, SHAPE(1, given->count));
    for (int i = 0; i < given->count; i++)
        boundaries.data[i].f = (float)given->numbers[i];
    Node *x = cast(g, c->in[0], c->in[0]->dtype == DT_FLOAT64 ? DT_FLOAT64 : DT_FLOAT32);
    return reshape(g,
                   count_below(g, cast(g, constant(g, &boundaries), x->dtype),
                               reshape(g, x, SHAPE(1, x->size)), true),
                   x->shape);
}

/* All outputs but the last are splits. */
static Node *ragged_gather(Graph *g, Lowering *l)
{
    ValueList operands = row_operands(l);
    l->outputs = row_apply_with_list(l, operands, operands.count - 2, NO_ATTRS);
    DType dtype = dtype_part(node_dtype(l, "Tsplits", DT_INT64));
    for (int i = 0; i < l->outputs.count - 1; i++)
        l->outputs.at[i].real = cast(g, l->outputs.at[i].real, dtype);
    return NULL;
}

/* An empty list of axes stands for a vector's one. */
static AttrValue axis_of_unique(Lowering *l, AttrValue value)
{
    (void)l;
    return value.kind == VALUE_NUMBERS && value.count == 0 ? a_number(0) : value;
}

// clang-format off
#define SEARCH(side) 2, {{"side", .fallback = OR_STRING(side)}}, "SearchSorted", .results = {TYPE_IN("out_type", DT_INT32)}
#define DISTINCT .outputs = "y idx", .results[1] = TYPE_IN("out_idx", DT_INT32)

const GraphOp GRAPH_INDEX_OPS[] = {
    {"Gather", 2},
    {"GatherV2", 3, {{"axis", FROM_INPUT(2)}, {"batchDims", FROM_ATTR("batch_dims")}}},
    {"GatherNd", 2},
    {"ScatterNd", 3, {{"shape", FROM_INPUT(2)}}},
    {"TensorScatterUpdate", 3},
    {"InvertPermutation", 1, OWN(invert_permutation, {{"x", INDEX}}), .results = {TYPE_IN("T", DT_INT32)}},

    {"TopKV2", 2, {{"k", FROM_INPUT(1)}}, "TopK", .outputs = "values indices", .results[1] = TYPE_IN("index_type", DT_INT32)},
    {"LowerBound", SEARCH("left")},
    {"UpperBound", SEARCH("right")},
    {"Bucketize", 1, {{"boundaries", FROM_ATTR("boundaries")}}, OWN(bucketize, {{"input", NUMBER}}, {{"boundaries", ATTR_NUMBERS}})},
    {"Where", 1, .results = {ALWAYS(DT_INT64)}},
    {"Unique", 1, DISTINCT},
    {"UniqueV2", 2, {{"axis", FROM_INPUT(1), .filter = axis_of_unique}}, "Unique", DISTINCT},

    {"SparseToDense", 4, {{"outputShape", FROM_INPUT(1)}}},
    {"SparseReshape", 3, .outputs = "output_indices output_shape", .results = {ALWAYS(DT_INT64), ALWAYS(DT_INT64)}},
    {"SparseFillEmptyRows", 4, .outputs = "output_indices output_values empty_row_indicator reverse_index_map",
     .results = {ALWAYS(DT_INT64), [3] = ALWAYS(DT_INT64)}},
    {"RaggedRange", 3, .outputs = "rt_nested_splits rt_dense_values", .results = {TYPE_IN("Tsplits", DT_INT64)}},
    {"RaggedGather", ANY_INPUTS, {{"outputRaggedRank", FROM_ATTR("OUTPUT_RAGGED_RANK")}}, .lower = ragged_gather, .reads = "Tsplits",
     .outputs = "output_nested_splits output_dense_values"},
    {"RaggedTensorToTensor", ANY_INPUTS, {{"rowPartitionTypes", FROM_ATTR("row_partition_types")}}},
    {0},
};
// clang-format on
