/* Arithmetic on pairs of real nodes. */
#pragma once

#include "engine/ops/op.h"

Value complex_product(Graph *g, Value a, Value b);
Value complex_quotient(Graph *g, Value a, Value b);
