/* The functions of NumPy that are no op, or that differ from the op of their name. */
#pragma once

#include "engine/formats/formula/items.h"

enum { MAX_PARAMETERS = 6 };

typedef struct Builtin Builtin;

struct Builtin {
    const char *names; /* with spaces between them */
    /* As in Python, with spaces between them: "x axis=None". "a|x" has two names, "*shape" takes
     * further arguments as a tuple, and those after a lone "*" need their keywords. */
    const char *parameters;
    const char *formula; /* over the parameters; or else: */
    const Item *(*call)(Evaluation *e, const Builtin *self, const Item *const *in);
    const char *op; /* tells apart the functions that share a `call` */
};

/* Each ends with an empty row. */
extern const Builtin MATH_FUNCTIONS[], CREATE_FUNCTIONS[], SHAPE_FUNCTIONS[];

static inline bool is_given(const Item *item)
{
    return item->kind != ITEM_NONE;
}
