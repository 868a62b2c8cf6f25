/* What the loaders use to write a foreign node in terms of the op table. */
#pragma once

#include "engine/model/model.h"

typedef LIST(const char *) Names;

/* Applies an op. `in` follows the op's declared inputs, with no value for one that is absent; for a
 * variadic op, all belong to the list. The result is empty if the op left a stage pending. */
ValueList lowering_call(Lowering *l, const char *op, const Value *in, int count, Attrs attrs);

/* The same for real operands and one result:
 *
 *     OP(l, "Conv2D", IN(x, filter), WITH({"strides", a_number(2)}, {"pad", a_string("same")})) */
#define IN(...) (Node *[]){__VA_ARGS__}, COUNT_OF(((Node *[]){__VA_ARGS__}))
#define WITH(...) ((Attrs){(Attr[]){__VA_ARGS__}, COUNT_OF(((Attr[]){__VA_ARGS__}))})
#define NO_ATTRS ((Attrs){0})
#define OP lowering_op
Node *lowering_op(Lowering *l, const char *op, Node *const *in, int count, Attrs attrs);

AttrValue a_flag(bool value);
AttrValue a_number(Number value);
AttrValue a_string(const char *value);
/* The sizes, or any other short list of integers. */
AttrValue a_list(Lowering *l, Shape sizes);

/* Input i, which must be present. */
Node *lowering_input(Lowering *l, int i);
void lowering_output(Lowering *l, Node *x);
