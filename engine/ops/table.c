#include "engine/base/text.h"
#include "engine/ops/op.h"

#include <string.h>

extern const Op ELEMENTWISE_OPS[], CREATE_OPS[], SHAPE_OPS[], REDUCE_OPS[], LINALG_OPS[],
    DERIVATIVE_OPS[];

const Op *const OP_FAMILIES[] = {ELEMENTWISE_OPS, CREATE_OPS,     SHAPE_OPS, REDUCE_OPS,
                                 LINALG_OPS,      DERIVATIVE_OPS, NULL};

const Op *op_named(Scope *scope, const char *name)
{
    for (const Op *const *family = OP_FAMILIES; *family; family++)
        for (const Op *op = *family; op->name; op++)
            if (!strcmp(op->name, name) || (op->alias && !strcmp(op->alias, name)))
                return op;
    Suggestion suggestion = {.typed = name};
    for (const Op *const *family = OP_FAMILIES; *family; family++) {
        for (const Op *op = *family; op->name; op++) {
            suggestion_offer(&suggestion, op->name);
            suggestion_offer(&suggestion, op->alias ? op->alias : op->name);
        }
    }
    scope_fail(scope, ERR_UNKNOWN_OP, "there is no op \"%.80s\"%s", name,
               suggestion.nearest ? suggestion_text(scope, &suggestion)
                                  : "; GET /v1/ops lists them");
}
