/* The table of scalar functions, made from functions.def. */
#pragma once

#include "engine/base/tensor.h"

typedef enum {
#define UNARY(name, ...) FN_##name,
#define BINARY UNARY
#include "engine/graph/functions.def"
    FUNCTION_COUNT
} Function;

typedef struct {
    const char *name;
    int arity;
    char result, operand; /* type letters, as in functions.def */
    int cost;
} FunctionInfo;

extern const FunctionInfo FUNCTIONS[FUNCTION_COUNT];

/* The row that computes `function` on operands of this dtype. */
Function function_for(Function function, DType operands);
DType function_result(Function function, DType operands);
/* The row that converts to a dtype other than bool. To a narrow one, it takes the dtype in which
 * that is held. */
Function function_converting_to(DType dtype);
/* Runs the C build of the function. A unary one ignores b. */
Scalar function_evaluate(Function function, DType operands, Scalar a, Scalar b);
/* The value that a reduction by `function` starts from. */
Scalar function_identity(Function function, DType dtype);
