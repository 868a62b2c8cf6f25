/* Python's operators: its own rules for plain numbers and lists, and NumPy's for tensors. */
#pragma once

#include "engine/formats/formula/items.h"

const Item *operator_unary(Evaluation *e, const char *symbol, const Item *x);
const Item *operator_binary(Evaluation *e, const char *symbol, const Item *a, const Item *b);
