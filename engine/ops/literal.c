#include "engine/ops/literal.h"

#include "engine/ops/attrs.h"

bool literal_fits(const Literal *literal, DType dtype)
{
    for (int i = 0; i < literal->values.count; i++)
        if (!dtype_holds(dtype, literal->values.at[i]))
            return false;
    return true;
}

Node *literal_node(Graph *g, const Literal *literal, DType dtype)
{
    Tensor tensor = {dtype, literal->shape, NEW(g->scope, Word, literal->values.count)};
    for (int i = 0; i < literal->values.count; i++) {
        double value = literal->values.at[i];
        require(g, dtype_holds(dtype, value), ERR_INVALID_TENSOR,
                "%s cannot hold the literal %.10g", dtype_name(dtype), value);
        tensor.data[i] = word_of(dtype, value);
    }
    return constant(g, &tensor);
}
