/* Derivatives against finite differences. */
#pragma once

#include "tests/support/runner.h"

/* Checks the first and second derivatives of the node `of`, whose value has this shape, with
 * respect to each float32 input. The inputs are named a, b, c... */
void expect_derivatives(const char *label, const char *nodes, const char *of, Shape shape,
                        Tensor *inputs, int count);
