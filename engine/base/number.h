/* Decimal numbers, exactly and several times faster than libc. */
#pragma once

#include "engine/base/tensor.h"

enum {
    NUMBER_PADDING = 32, /* bytes that may be read, or overwritten, past a number */
    LONGEST_FLOAT = 16,  /* -0.0000123456789 */
    LONGEST_DOUBLE = 24, /* -0.000012345678901234567 */
    LONGEST_INT = 20,
};

/* digits * 10^exponent */
typedef struct {
    const char *text;
    uint64_t digits;
    int exponent;
    bool negative;
    bool truncated; /* it had more digits than fit */
} Decimal;

/* Reads a JSON number. Returns its end, or NULL if none starts here. */
const char *number_scan(const char *text, Decimal *decimal);
/* The nearest float, which is infinite if the number is too large. */
float number_to_float(const Decimal *decimal);
/* The same, faster, for a run of plain numbers that each have a comma and another number after
 * them. Moves *text to the first that is left, and returns how many it read. */
size_t number_read_floats(const char **text, Word *values);
/* The nearest double, which is infinite if the number is too large. */
double number_to_double(const Decimal *decimal);
/* Returns false unless it is a whole number that the dtype, a bool or an integer, holds. */
bool number_to_integer(const Decimal *decimal, DType dtype, Scalar *value);

/* Each returns the end of what it wrote. A float must be finite, and gets the fewest digits that
 * read back to it, whether directly or by way of a double. */
char *number_write_float(char *out, float value);
char *number_write_int(char *out, int64_t value);
char *number_write_unsigned(char *out, uint64_t value);
/* With `point`, a whole number without an exponent ends in ".0". */
char *number_write_double(char *out, double value, bool point);
/* The same, faster, for some of the floats from the first on, with commas between them. It stops
 * before one that is not finite. Moves *text on, and returns how many it wrote. With `point`, a
 * whole number without an exponent ends in ".0". */
size_t number_write_floats(char **text, const Word *values, size_t count, bool point);
