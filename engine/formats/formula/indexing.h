/* x[index]: Python's rules for a list, and NumPy's for a tensor. */
#pragma once

#include "engine/formats/formula/items.h"

const Item *item_index(Evaluation *e, const Item *x, const Item *index);
/* x[:, ..., :, index], with the index at this axis. */
const Item *item_index_axis(Evaluation *e, const Item *x, int axis, const Item *index);
const Item *item_slice(Evaluation *e, const Item *start, const Item *stop);
