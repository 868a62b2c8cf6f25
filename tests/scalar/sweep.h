/* Operands that cover a function's whole domain, and the measure of its error on them. */
#pragma once

#include "tests/scalar/references.h"

typedef struct {
    Function function;
    Tensor a, b;
} Sweep;

/* Of its operands. */
DType sweep_dtype(Function function);
/* Every pair of special values, and then random operands up to `count`. */
Sweep sweep_create(Function function, int count);

/* Each fails the test with the worst point. With GRADSERVE_SHOW_ULPS set they print it anyway. */
void expect_values(const char *label, const Sweep *sweep, const Word *got);
/* Derivatives are judged where the operands and the value are finite, unless the value is
 * subnormal: a rule may use it, and it may have been flushed. */
void expect_slopes(const char *label, const Sweep *sweep, int operand, const Word *got);
