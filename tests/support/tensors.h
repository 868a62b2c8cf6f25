/* Tensors as text, and their comparison. */
#pragma once

#include "engine/base/tensor.h"

/* Tensors of other dtypes than float32 and bool, which need no more than their data. */
#define INT(...) "{'dtype': 'int32', 'data': " #__VA_ARGS__ "}"
#define TYPED(dtype, ...) "{'dtype': '" #dtype "', 'data': " #__VA_ARGS__ "}"
#define COMPLEX64(...) "{'dtype': 'complex64', 'data': " #__VA_ARGS__ "}"
#define EMPTY_INT(...) "{'dtype': 'int32', 'shape': [" #__VA_ARGS__ "], 'data': []}"
#define EMPTY(...) "{'shape': [" #__VA_ARGS__ "], 'data': []}"

/* Flat data in a shape that would take many brackets: SHAPED((1, 2, 2, 1), 1, 2, 3, 4). */
#define SHAPED(shape, ...) "{'shape': [" LISTED shape "], 'data': [" #__VA_ARGS__ "]}"
#define SHAPED_INT(shape, ...)                                                                     \
    "{'dtype': 'int32', 'shape': [" LISTED shape "], 'data': [" #__VA_ARGS__ "]}"
#define LISTED(...) #__VA_ARGS__

/* Reads any form that a request may use. */
Tensor tensor_from(const char *json);
const char *tensor_json(const Tensor *tensor, bool base64);
Tensor tensor_zeros(DType dtype, Shape shape);
/* A complex element counts as two numbers. */
size_t tensor_numbers(const Tensor *tensor);
double tensor_at(const Tensor *tensor, size_t i);

/* A float may be off by `absolute` plus `relative` times the wanted value. Zeroed, it is exact. */
typedef struct {
    double relative, absolute;
} Tolerance;

#define EXACTLY ((Tolerance){0})
/* A few units in the last place. */
#define TO_ROUNDING ((Tolerance){.relative = 5e-7})
/* A sum that cancels is off by the rounding of its terms, which the largest element stands for. */
Tolerance relative_to_largest(const Tensor *tensor, double fraction);

/* Dtypes and shapes must be equal, and so must integers, infinities and the places of NaN. */
bool expect_tensor(const char *label, Tensor got, Tensor wanted, Tolerance tolerance);
