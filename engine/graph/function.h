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
/* Runs the C build of the function. A unary one ignores b. */
Word function_evaluate(Function function, Word a, Word b);
/* The value that a reduction by `function` starts from. */
Word function_identity(Function function, DType dtype);
