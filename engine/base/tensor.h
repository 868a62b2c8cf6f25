/* Element types, shapes and tensors in host memory. */
#pragma once

#include "engine/base/scope.h"

#include <stdint.h>

/* In order of promotion. */
typedef enum { DT_BOOL, DT_INT32, DT_FLOAT32, DT_COMPLEX64, DTYPE_COUNT } DType;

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

/* Every element is one word, on the host as on a device. A bool is the integer 0 or 1, and a
 * complex number is two floats. */
typedef union {
    float f;
    int32_t i;
    uint32_t bits;
} Word;

typedef struct {
    DType dtype;
    Shape shape;
    Word *data; /* row-major */
} Tensor;

const char *dtype_name(DType dtype);
/* Fails the scope if there is no such dtype. */
DType dtype_named(Scope *scope, const char *name);

/* The product of the axes from `first` to before `end`. It saturates above MAX_ELEMENTS. */
int64_t shape_span(const Shape *shape, int first, int end);
int64_t shape_size(const Shape *shape);
bool shape_equal(const Shape *a, const Shape *b);
/* "[2, 3]" */
const char *shape_text(Scope *scope, const Shape *shape);

size_t tensor_words(const Tensor *tensor);
