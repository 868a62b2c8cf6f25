#include "engine/formats/tensorflow/graph_leftovers.h"

#include <string.h>

/* The attrs that no row reads, since they cannot change a value. */
// clang-format off
static const struct {
    const char *ops; /* NULL for all */
    const char *attrs;
} HARMLESS[] = {
    /* They repeat the dtypes or the number of the inputs, or what follows from those. */
    {NULL, "N T Ta Tb TI Taxis Tblock_shape Tcomplex Tcond Tcrops Tdim Tidx Tin Tindex Tindices Tk Tlabels Tlen Tmultiples "
           "Tnumsegments Tpaddings Tparams Tperm Treal Tsegmentids Tshape Tshift Tvalues T_threshold TArgs Index SrcT U shape_type"},
    {"Complex ComplexAbs Real Imag Angle If Case PartitionedCall", "Tout"},
    {"Fill", "index_type"},
    {"ImageProjectiveTransformV2 ImageProjectiveTransformV3 PlaceholderWithDefault", "dtype"},
    {"_FusedConv2D _FusedMatMul FusedDepthwiseConv2dNative _FusedDepthwiseConv2dNative _FusedConv3D", "num_args num_host_args"},
    {"RaggedGather", "PARAMS_RAGGED_RANK"},
    {"RaggedTensorToTensor", "num_row_partition_tensors"},
    /* They describe results. */
    {"If Case While", "output_shapes"},
    {"TensorArrayReadV3 TensorArrayGatherV3 TensorArrayConcatV3", "dtype"},
    {"PlaceholderWithDefault", "shape"},
    {"Unpack", "num"},
    /* The elements are in the manifest. */
    {"Const", "value"},
    /* They choose a kernel, a precision on accelerators, or a way to run or to differentiate. */
    {NULL, "use_cudnn_on_gpu grad_a grad_b grad_x grad_y sparse_gradient"},
    {"PartitionedCall", "config config_proto executor_type"},
    /* Whatever they say, invalid indices and shapes that do not broadcast fail the request. */
    {NULL, "validate_indices bad_indices_policy incompatible_shape_error"},
    {"While Enter", "parallel_iterations"},
    /* They name an array, or make it an error to read an item twice or to write another shape. */
    {"TensorArrayV3", "tensor_array_name clear_after_read identical_element_shapes"},
    /* Without it any order is right. */
    {"TopKV2", "sorted"},
    /* TensorFlow's generator moves on with each call, so a seed does not fix an answer. */
    {"RandomUniform RandomStandardNormal Multinomial", "seed seed2"},
    /* They shape a message. */
    {"CheckNumerics PreventGradient Print", "message first_n summarize"},
};

/* The attrs of which only some values are supported. */
static const struct {
    const char *attr, *values;
} CHOICES[] = {
    {"data_format", "NHWC NCHW NDHWC NCDHW"},
    {"filter_format", "HWIO"},
};
// clang-format on

static bool row_reads(const GraphOp *row, const char *attr)
{
    for (int i = 0; i < MAX_ATTRS; i++)
        if (row->attrs[i].from_attr && !strcmp(row->attrs[i].from_attr, attr))
            return true;
    for (int i = 0; i < MAX_TYPED_RESULTS; i++)
        if (row->results[i].attr && !strcmp(row->results[i].attr, attr))
            return true;
    return is_one_of(attr, row->reads);
}

static bool is_harmless(const GraphOp *row, const char *attr)
{
    for (int i = 0; i < COUNT_OF(HARMLESS); i++)
        if (is_one_of(attr, HARMLESS[i].attrs) &&
            (!HARMLESS[i].ops || is_one_of(row->name, HARMLESS[i].ops)))
            return true;
    return false;
}

/* Early converters wrote the numbers of these types. */
static bool is_array_type(AttrValue type)
{
    enum { RESOURCE = 20, VARIANT = 21 };
    return type.string ? is_one_of(type.string, "DT_RESOURCE DT_VARIANT")
                       : type.number == RESOURCE || type.number == VARIANT;
}

static const char *attr_leftover(Scope *scope, const GraphNode *node, const cJSON *attr)
{
    const char *name = attr->string;
    /* No op may declare such a name. TensorFlow keeps them for notes on placement and the like. */
    if (*name == '_')
        return NULL;
    if (!row_reads(node->op, name) && !is_harmless(node->op, name))
        return scope_printf(scope, "the attr \"%.60s\" is not supported", name);
    if (json_get(attr, "placeholder")) /* for the caller of a generic function to fill in */
        return scope_printf(scope, "the attr \"%.60s\" is left open, which is not supported", name);
    if (json_get(attr, "type")) {
        AttrValue type = graph_attr(scope, node->attrs, name);
        bool passes_array = node->op->takes_arrays && !strcmp(name, "T") && is_array_type(type);
        if (graph_dtype_if_any(type) == DTYPE_COUNT && !passes_array)
            return scope_printf(scope, "the type %.40s is not supported",
                                type.string ? type.string : "with that number");
    }
    for (int i = 0; i < COUNT_OF(CHOICES); i++) {
        if (strcmp(name, CHOICES[i].attr) != 0)
            continue;
        const char *value = graph_attr(scope, node->attrs, name).string;
        if (!value || !is_one_of(value, CHOICES[i].values))
            return scope_printf(scope, "the %s \"%.40s\" is not supported", name,
                                value ? value : "");
    }
    return NULL;
}

const char *graph_leftover(Scope *scope, const GraphNode *node)
{
    enum { MOST_ATTRS = 32 }; /* each look-up passes them all */
    const GraphOp *row = node->op;
    if (node->attrs &&
        (!cJSON_IsObject(node->attrs) || cJSON_GetArraySize(node->attrs) > MOST_ATTRS))
        return scope_printf(scope, "the attrs must be an object of at most %d", MOST_ATTRS);
    const cJSON *attr;
    cJSON_ArrayForEach (attr, node->attrs) {
        const char *leftover = attr_leftover(scope, node, attr);
        if (leftover)
            return leftover;
    }
    if (row->inputs != ANY_INPUTS && node->data_inputs != row->inputs)
        return scope_printf(scope, "%s takes %d input%s, not %d", row->name, row->inputs,
                            row->inputs == 1 ? "" : "s", node->data_inputs);
    return row->refusal ? row->refusal(scope, node) : NULL;
}
