/* The instructions, strings and parameters of a kernel that is being written. */
#pragma once

#include "engine/base/table.h"
#include "engine/base/text.h"
#include "engine/compile/definition.h"

typedef struct {
    Scope *scope;
    bool any_size; /* sizes are parameters, so that the kernel serves other shapes too */
    LIST(Instruction) instructions;
    Text strings;
    LIST(int32_t) parameters;
    Table owned; /* the parameters that have an owner */
} Listing;

Listing listing_create(Scope *scope, bool any_size);
Ref listing_add(Listing *listing, Instruction instruction);
int32_t listing_string(Listing *listing, const char *string);

/* The number of a parameter. Asking again with the same `owner` gives the same, unless that is
 * NULL. */
int listing_parameter(Listing *listing, const void *owner, DType dtype, Scalar value);
/* A zero, or an int that is in the text. */
Ref listing_number(Listing *listing, DType dtype, int value);
/* An int that follows from the shapes. Equal ones share a parameter only if they have the same
 * place and role, or a kernel would change whenever two sizes happened to be equal. */
Ref listing_size(Listing *listing, const void *place, int role, int value);
/* An expression in GLSL, with a $ for each input. */
Ref listing_expression(Listing *listing, const char *format, const Ref in[4]);

/* Whether it is printed as a variable, rather than wherever it is used. */
bool action_declares(Action action);
/* The dtype that a kernel computes it in. */
DType kernel_dtype(DType dtype);
const char *scalar_type(DType dtype);
const char *vector_type(DType dtype);
/* The element whose bits are these two int expressions. The second is unused for 32 bits. */
const char *text_from_words(Scope *scope, DType dtype, const char *low, const char *high);
const char *parameter_text(Scope *scope, DType dtype, int number);
