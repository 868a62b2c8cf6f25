/* Jacobians, which are one batched pass, against the rows that Grad gives one at a time. */
#pragma once

#include "tests/support/runner.h"

/* Checks the Jacobian of the draft's node `of` by its input x, and the Hessian of a function of
 * that node. Each is taken in both forward and reverse mode. */
void expect_jacobians(const char *label, const Draft *draft, const char *of, Shape shape,
                      const char *x, Shape x_shape);
