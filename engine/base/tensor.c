#include "engine/base/tensor.h"

#include "engine/base/text.h"

#include <string.h>

static const char *const DTYPE_NAMES[DTYPE_COUNT] = {"bool", "int32", "float32", "complex64"};

const char *dtype_name(DType dtype)
{
    return DTYPE_NAMES[dtype];
}

DType dtype_named(Scope *scope, const char *name)
{
    for (int dtype = 0; dtype < DTYPE_COUNT; dtype++)
        if (!strcmp(name, DTYPE_NAMES[dtype]))
            return dtype;
    scope_fail(scope, ERR_DTYPE_MISMATCH,
               "the dtype \"%.40s\" is not one of float32, int32, bool and complex64", name);
}

int64_t shape_span(const Shape *shape, int first, int end)
{
    int64_t size = 1;
    for (int axis = first; axis < end; axis++)
        size = MIN(size * shape->dim[axis], (int64_t)INT32_MAX);
    return size;
}

int64_t shape_size(const Shape *shape)
{
    return shape_span(shape, 0, shape->rank);
}

bool shape_equal(const Shape *a, const Shape *b)
{
    return a->rank == b->rank && !memcmp(a->dim, b->dim, (size_t)a->rank * sizeof *a->dim);
}

const char *shape_text(Scope *scope, const Shape *shape)
{
    Text text = {.scope = scope};
    text_add(&text, "[");
    for (int axis = 0; axis < shape->rank; axis++)
        text_printf(&text, axis ? ", %d" : "%d", shape->dim[axis]);
    text_add(&text, "]");
    return text_string(&text);
}

size_t tensor_words(const Tensor *tensor)
{
    return (size_t)shape_size(&tensor->shape) * (tensor->dtype == DT_COMPLEX64 ? 2 : 1);
}
