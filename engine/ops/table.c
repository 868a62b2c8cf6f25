#include "engine/base/text.h"
#include "engine/ops/op.h"

#include <string.h>

extern const Op ELEMENTWISE_OPS[], COMPLEX_OPS[], CREATE_OPS[], RANDOM_OPS[], SHAPE_OPS[],
    REARRANGE_OPS[], REDUCE_OPS[], ORDER_OPS[], INDEX_OPS[], LINALG_OPS[], FACTORISE_OPS[],
    EINSUM_OPS[], CONV_OPS[], POOL_OPS[], NORMALIZE_OPS[], ATTENTION_OPS[], RESIZE_OPS[],
    WARP_OPS[], FFT_OPS[], SET_OPS[], SUPPRESSION_OPS[], SPARSE_OPS[], RAGGED_OPS[], LOOP_OPS[],
    DERIVATIVE_OPS[];

const Op *const OP_FAMILIES[] = {
    ELEMENTWISE_OPS, COMPLEX_OPS, CREATE_OPS,      RANDOM_OPS,    SHAPE_OPS,  REARRANGE_OPS,
    REDUCE_OPS,      ORDER_OPS,   INDEX_OPS,       LINALG_OPS,    EINSUM_OPS, FACTORISE_OPS,
    CONV_OPS,        POOL_OPS,    NORMALIZE_OPS,   ATTENTION_OPS, RESIZE_OPS, WARP_OPS,
    FFT_OPS,         SET_OPS,     SUPPRESSION_OPS, SPARSE_OPS,    RAGGED_OPS, LOOP_OPS,
    DERIVATIVE_OPS,  NULL};

static const char *const LEFT_OUT[] = {"StaticRegexReplace",     "StringNGrams", "StringSplit",
                                       "StringToHashBucketFast", "Draw",         "FromPixels"};

/* Most names differ at once, which saves a call. */
static bool is_same(const char *a, const char *b)
{
    return *a == *b && !strcmp(a, b);
}

const Op *op_named(Scope *scope, const char *name)
{
    for (const Op *const *family = OP_FAMILIES; *family; family++)
        for (const Op *op = *family; op->name; op++)
            if (is_same(op->name, name) || (op->alias && is_same(op->alias, name)))
                return op;
    for (int i = 0; i < COUNT_OF(LEFT_OUT); i++)
        if (!strcmp(name, LEFT_OUT[i]))
            scope_fail(scope, ERR_UNKNOWN_OP,
                       "the TensorFlow.js kernel %s is left out, as gradserve has no string "
                       "tensors and no canvas",
                       name);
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
