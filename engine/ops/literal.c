#include "engine/ops/literal.h"

#include "engine/ops/attrs.h"

static void read_values(Scope *scope, Literal *literal, const cJSON *json, const Path *path,
                        int axis)
{
    scope->at = path;
    if (axis == literal->shape.rank) {
        double value = cJSON_IsTrue(json);
        if (!cJSON_IsBool(json) && !json_number(json, &value))
            scope_fail(scope, ERR_INVALID_TENSOR, "a literal holds %s where a number belongs",
                       json_kind(json));
        literal->boolean &= cJSON_IsBool(json);
        PUSH(scope, literal->values, value);
        return;
    }
    int length = literal->shape.dim[axis], i = 0;
    if (!cJSON_IsArray(json) || cJSON_GetArraySize(json) != length)
        scope_fail(scope, ERR_INVALID_TENSOR, "a literal is ragged: an array of %d belongs here",
                   length);
    const cJSON *item;
    cJSON_ArrayForEach (item, json)
        read_values(scope, literal, item, path_index(scope, path, i++), axis + 1);
}

const Literal *literal_read(Scope *scope, const cJSON *json, const Path *path)
{
    Literal *literal = NEW(scope, Literal, 1);
    scope->at = path;
    if (cJSON_IsObject(json) || cJSON_IsNull(json))
        scope_fail(scope, ERR_INVALID_REQUEST,
                   "an input must be a name, a number or an array, not %s", json_kind(json));
    for (const cJSON *first = json; cJSON_IsArray(first); first = first->child) {
        if (literal->shape.rank == MAX_RANK)
            scope_fail(scope, ERR_INVALID_TENSOR, "a literal has more than %d axes", MAX_RANK);
        literal->shape.dim[literal->shape.rank++] = cJSON_GetArraySize(first);
    }
    literal->boolean = shape_size(&literal->shape) > 0;
    read_values(scope, literal, json, path, 0);
    return literal;
}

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
