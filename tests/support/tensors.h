/* Tensors as text, and their comparison. */
#pragma once

#include "engine/base/tensor.h"

/* Tensors of other dtypes than float32 and bool, which need no more than their data. */
#define INT(...) "{'dtype': 'int32', 'data': " #__VA_ARGS__ "}"
#define COMPLEX64(...) "{'dtype': 'complex64', 'data': " #__VA_ARGS__ "}"
#define EMPTY(...) "{'shape': [" #__VA_ARGS__ "], 'data': []}"

/* Reads any form that a request may use. */
Tensor tensor_from(const char *json);
const char *tensor_json(const Tensor *tensor, bool base64);
Tensor tensor_zeros(DType dtype, Shape shape);
double tensor_at(const Tensor *tensor, size_t i);

/* A float may be off by `absolute` plus `relative` times the wanted value. Zeroed, it is exact. */
typedef struct {
    double relative, absolute;
} Tolerance;

#define EXACTLY ((Tolerance){0})
/* A few units in the last place. */
#define TO_ROUNDING ((Tolerance){.relative = 5e-7})

/* Dtypes and shapes must be equal, and so must integers, infinities and the places of NaN. */
bool expect_tensor(const char *label, Tensor got, Tensor wanted, Tolerance tolerance);
