#include "engine/ops/literal.h"

bool literal_fits(const Literal *literal, DType dtype)
{
    for (int i = 0; i < literal->values.count; i++)
        if (!dtype_holds(dtype, literal->values.at[i]))
            return false;
    return true;
}

Node *literal_node(Graph *g, const Literal *literal, DType dtype)
{
    Tensor tensor = tensor_reserve(g->scope, dtype, literal->shape);
    for (int i = 0; i < literal->values.count; i++) {
        Number value = literal->values.at[i];
        require(g, dtype_holds(dtype, value), ERR_INVALID_TENSOR,
                "%s cannot hold the literal %.10Lg", dtype_name(dtype), value);
        element_set(dtype, tensor.data, (size_t)i, scalar_of(dtype, value));
    }
    return constant(g, &tensor);
}
