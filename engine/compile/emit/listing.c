#include "engine/compile/emit/listing.h"

#include <string.h>

Listing listing_create(Scope *scope, bool any_size)
{
    Listing listing = {scope, any_size, .strings = {scope}, .owned = {scope}};
    listing_add(&listing, (Instruction){DO_NUMBER}); /* so that no Ref is 0 */
    listing_string(&listing, "");
    listing_parameter(&listing, NULL, DT_INT32, (Scalar){0}); /* the zero behind keep() */
    return listing;
}

Ref listing_add(Listing *listing, Instruction instruction)
{
    instruction.dtype = (uint8_t)kernel_dtype(instruction.dtype);
    instruction.operands = (uint8_t)kernel_dtype(instruction.operands);
    PUSH(listing->scope, listing->instructions, instruction);
    return listing->instructions.count - 1;
}

int32_t listing_string(Listing *listing, const char *string)
{
    size_t offset = listing->strings.length;
    text_append(&listing->strings, string, strlen(string) + 1);
    return (int32_t)offset;
}

static int parameter_for(Listing *listing, const void *key, size_t length, DType dtype,
                         Scalar value)
{
    TableEntry *entry = key ? table_entry(&listing->owned, key, length) : NULL;
    if (entry && entry->value)
        return *(int *)entry->value;
    int number = listing->parameters.count;
    PUSH(listing->scope, listing->parameters, value.i);
    if (dtype_is_64(dtype))
        PUSH(listing->scope, listing->parameters, value.upper);
    if (entry)
        entry->value = scope_copy(listing->scope, &number, sizeof number);
    return number;
}

int listing_parameter(Listing *listing, const void *owner, DType dtype, Scalar value)
{
    return parameter_for(listing, owner ? &owner : NULL, sizeof owner, dtype, value);
}

Ref listing_number(Listing *listing, DType dtype, int value)
{
    return listing_add(listing, (Instruction){DO_NUMBER, dtype, .detail = value});
}

Ref listing_size(Listing *listing, const void *place, int role, int value)
{
    if (!listing->any_size)
        return listing_number(listing, DT_INT32, value);
    intptr_t key[] = {(intptr_t)place, role, value};
    int number = parameter_for(listing, key, sizeof key, DT_INT32, (Scalar){.i = value});
    return listing_add(listing, (Instruction){DO_PARAMETER, .detail = number});
}

Ref listing_expression(Listing *listing, const char *format, const Ref in[4])
{
    return listing_add(listing,
                       (Instruction){DO_EXPRESSION, .detail = listing_string(listing, format),
                                     .in = {in[0], in[1], in[2], in[3]}});
}

bool action_declares(Action action)
{
    return action == DO_NAME || action == DO_QUOTIENT || action == DO_REST ||
           (action >= DO_PICK && action <= DO_LOAD);
}

DType kernel_dtype(DType dtype)
{
    return dtype_is_64(dtype) || dtype_is_float(dtype) ? DTYPES[dtype].held_as : DT_INT32;
}

const char *scalar_type(DType dtype)
{
    return dtype_is_64(dtype)      ? dtype_name(DTYPES[dtype].held_as)
           : dtype_is_float(dtype) ? "float"
                                   : "int";
}

const char *vector_type(DType dtype)
{
    return dtype_is_float(dtype) ? "vec4" : "ivec4";
}

const char *text_from_words(Scope *scope, DType dtype, const char *low, const char *high)
{
    if (!dtype_is_64(dtype))
        return dtype_is_float(dtype) ? scope_printf(scope, "from_bits(to_uint(%s))", low) : low;
    return scope_printf(scope, "%s(bits64(%s, %s))",
                        dtype_is_float(dtype) ? "from_bits64"
                                              : scope_printf(scope, "(%s)", scalar_type(dtype)),
                        low, high);
}

static const char *word_text(Scope *scope, int number)
{
    return scope_printf(scope, "p[%d].%c", number / 4, "xyzw"[number % 4]);
}

const char *parameter_text(Scope *scope, DType dtype, int number)
{
    return text_from_words(scope, dtype, word_text(scope, number),
                           dtype_is_64(dtype) ? word_text(scope, number + 1) : NULL);
}
