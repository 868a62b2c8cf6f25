/* What the loaders use to write a foreign node in terms of the op table. */
#pragma once

#include "engine/model/model.h"

/* Applies an op, with the members of a JSON object as its attrs. `in` follows the op's declared
 * inputs, with no value for one that is absent; for a variadic op, all belong to the list. The
 * result is empty if the op left a stage pending. */
ValueList lowering_call(Lowering *l, const char *op, const Value *in, int count, const char *attrs);

/* The same for real operands and one result, with formatted attrs:
 *
 *     OP(l, "Conv2D", IN(x, filter), "\"strides\":%d,\"pad\":\"same\"", stride) */
#define IN(...) (Node *[]){__VA_ARGS__}, COUNT_OF(((Node *[]){__VA_ARGS__}))
#define OP lowering_op
Node *lowering_op(Lowering *l, const char *op, Node *const *in, int count, const char *format, ...)
    PRINTF_LIKE(5);
#define NO_ATTRS "%s", ""

/* Input i, which must be present. */
Node *lowering_input(Lowering *l, int i);
void lowering_output(Lowering *l, Node *x);

/* A list of sizes. With `open`, null and -1 stand for any size. */
Shape shape_from_json(Scope *scope, const cJSON *sizes, bool open);
