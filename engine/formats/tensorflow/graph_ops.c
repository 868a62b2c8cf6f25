#include "engine/formats/tensorflow/graph_ops.h"

#include <string.h>

static const GraphOp *const FAMILIES[] = {GRAPH_CONTROL_OPS, GRAPH_NETWORK_OPS, GRAPH_MATH_OPS,
                                          GRAPH_ARRAY_OPS,   GRAPH_REDUCE_OPS,  GRAPH_INDEX_OPS,
                                          GRAPH_RESIZE_OPS,  GRAPH_IMAGE_OPS,   GRAPH_SIGNAL_OPS,
                                          GRAPH_LINALG_OPS,  GRAPH_LOOP_OPS,    GRAPH_LIST_OPS};

const GraphOp *graph_op_named(const char *name)
{
    for (int i = 0; i < COUNT_OF(FAMILIES); i++)
        for (const GraphOp *row = FAMILIES[i]; row->name; row++)
            if (!strcmp(row->name, name))
                return row;
    return NULL;
}

const GraphOp *graph_op_at(int index)
{
    for (int i = 0; i < COUNT_OF(FAMILIES); i++)
        for (const GraphOp *row = FAMILIES[i]; row->name; row++)
            if (index-- == 0)
                return row;
    return NULL;
}

const char *graph_node_problem(Scope *scope, const ForeignNode *node)
{
    const GraphNode *data = node->data;
    if (!data->op)
        return scope_printf(scope, "the op %.60s, in the node \"%.120s\", is not supported",
                            node->kind, node->name);
    if (!data->refusal)
        return NULL;
    return scope_printf(scope, "in the model's %s \"%.120s\": %s", node->kind, node->name,
                        data->refusal);
}

/* The converter stores int64 constants as int32, and those of any float type as float32. A stored
 * model may have such inputs too. They get their own dtype back where they are read. */
static const Value *inputs_as_declared(Graph *g, Lowering *l)
{
    Value *in = NEW(l->scope, Value, l->node->input_count);
    for (int i = 0; i < l->node->input_count; i++) {
        const char *name = l->node->inputs[i];
        const DType *declared =
            name ? table_named(&graph_node_of(l)->context->declared, name) : NULL;
        in[i] = l->in[i];
        if (declared && in[i].real && !in[i].imag &&
            DTYPES[*declared].kind == DTYPES[in[i].real->dtype].kind)
            in[i].real = cast(g, in[i].real, *declared);
    }
    return in;
}

static void set_result_types(Graph *g, Lowering *l)
{
    for (int i = 0; i < MIN(l->outputs.count, MAX_TYPED_RESULTS); i++) {
        const ResultType *type = &row_of(l)->results[i];
        DType dtype = type->attr ? node_dtype(l, type->attr, type->dtype) : type->dtype;
        require(l, dtype != DT_COMPLEX64, ERR_INVALID_MODEL, "%s cannot be complex", type->attr);
        if (type->given)
            l->outputs.at[i].real = cast(g, l->outputs.at[i].real, dtype);
    }
}

/* Many request ops take integers as floats, where TensorFlow would compute in integers. */
static void refuse_floats_for_integers(Lowering *l)
{
    const Node *y = first_of(l->outputs);
    DType declared = graph_dtype_if_any(node_attr(l, "T"));
    if (!y || declared == DTYPE_COUNT || !dtype_is_integer(declared) || !dtype_is_float(y->dtype) ||
        row_of(l)->results[0].given || graph_node_of(l)->context->lenient)
        return;
    for (int i = 0; i < graph_node_of(l)->data_inputs; i++)
        if (l->in[i].real && dtype_is_float(l->in[i].real->dtype))
            return; /* a request has replaced it */
    fail(l, ERR_UNSUPPORTED_MODEL, "%s is not supported for %s", row_of(l)->name,
         dtype_name(declared));
}

/* A node on a branch that a loop's step does not take is computed anyway, and must not fail. */
static void confine_to_branch(Graph *g, Lowering *l, int first_check)
{
    Node *taken = l->node->joins ? NULL : inputs_taken(l);
    for (int i = 0; taken && i < l->outputs.count; i++)
        l->outputs.at[i].taken = both_taken(g, l->outputs.at[i].taken, taken);
    for (int i = first_check; taken && i < l->host->checks.count; i++) {
        Node **greatest = &l->host->checks.at[i].greatest;
        *greatest = where(g, taken, *greatest, like(g, *greatest, INT32_MIN));
    }
}

Node *graph_op_lower(Graph *g, Lowering *l)
{
    const GraphNode *node = graph_node_of(l);
    require(l, node->op, ERR_UNSUPPORTED_MODEL, "the op %.60s is not supported", l->node->kind);
    require(l, !node->refusal, ERR_UNSUPPORTED_MODEL, "%s", node->refusal);
    for (int i = 0; i < node->data_inputs; i++)
        require(l, !l->in[i].array || node->op->takes_arrays, ERR_UNSUPPORTED_MODEL,
                "%s of a tensor array or list is not supported", node->op->name);
    l->in = inputs_as_declared(g, l);
    int checks = l->host->checks.count;
    Node *y = (node->op->lower ? node->op->lower : as_written)(g, l);
    if (y)
        lowering_output(l, y);
    set_result_types(g, l);
    refuse_floats_for_integers(l);
    confine_to_branch(g, l, checks);
    return NULL;
}
