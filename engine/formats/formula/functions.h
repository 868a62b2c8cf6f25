/* The functions of NumPy that are no op, or that differ from the op of their name.
 *
 * Each is a row that has either a C function or a formula of its own:
 *
 *     {"outer", "a b", "ravel(a)[:, None] * ravel(b)"}
 *
 * In such a formula an op's exact spelling, such as Sign, means the op. A row whose name begins
 * with a dot is a helper for the others, which write that name in backquotes. */
#pragma once

#include "engine/formats/formula/items.h"

enum { MAX_PARAMETERS = 6 };

typedef struct Builtin Builtin;

struct Builtin {
    const char *names; /* with spaces between them */
    /* As in Python, with spaces between them: "x axis=None". "a|x" has two names, "*shape" takes
     * further arguments as a tuple, and those after a lone "*" need their keywords. */
    const char *parameters;
    const char *formula; /* over the parameters. NULL if there is a `call`. */
    /* `in` has an item for each parameter, with the defaults filled in. */
    const Item *(*call)(Evaluation *e, const Builtin *self, const Item *const *in);
    const char *op; /* what `call` applies, where several rows share one */
};

/* Each ends with an empty row. */
extern const Builtin MATH_FUNCTIONS[], REDUCE_FUNCTIONS[], LINALG_FUNCTIONS[], CREATE_FUNCTIONS[],
    SHAPE_FUNCTIONS[];

static inline bool is_given(const Item *item)
{
    return item->kind != ITEM_NONE;
}

/* With axis=None, NumPy's functions work on the flattened tensor. */
static inline const Item *flat_unless_given(Evaluation *e, const Item *x, const Item *axis)
{
    return is_given(axis) ? x : item_reshape(e, x, SHAPE(-1));
}
