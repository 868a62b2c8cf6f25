/* Shapes, and tensors in host memory. */
#pragma once

#include "engine/base/dtype.h"

enum {
    MAX_RANK = 8,  /* of a tensor that a client sends or receives */
    MAX_AXES = 16, /* of the shapes and loop spaces inside a graph */
    MAX_ELEMENTS = 1 << 30,
};

/* Entries of `dim` past `rank` are zero, so that equal shapes have equal bytes. */
typedef struct {
    int rank;
    int dim[MAX_AXES];
} Shape;

#define SHAPE(...) ((Shape){COUNT_OF(((int[]){__VA_ARGS__})), {__VA_ARGS__}})
#define SCALAR ((Shape){0})

typedef struct {
    DType dtype;
    Shape shape;
    Word *data; /* row-major */
} Tensor;

/* The product of the axes from `first` to before `end`. It saturates above MAX_ELEMENTS. */
int64_t shape_span(const Shape *shape, int first, int end);
int64_t shape_size(const Shape *shape);
bool shape_equal(const Shape *a, const Shape *b);
/* "[2, 3]" */
const char *shape_text(Scope *scope, const Shape *shape);

size_t tensor_words(const Tensor *tensor);
/* Whether it holds no infinity and no NaN. */
bool tensor_is_finite(const Tensor *tensor);
/* A real tensor with room for its elements, which are not set. */
Tensor tensor_reserve(Scope *scope, DType dtype, Shape shape);
/* Between a tensor and its little-endian bytes, in which each dtype has its own width. The bytes
 * need not be aligned. Either may share the memory of the other. */
Tensor tensor_unpack(Scope *scope, DType dtype, Shape shape, const void *bytes);
const void *tensor_pack(Scope *scope, const Tensor *tensor, size_t *length);
/* The same numbers in another real dtype. Fails the scope for one that it cannot hold. */
Tensor tensor_convert(Scope *scope, const Tensor *tensor, DType dtype);
