#include "engine/base/number.h"
#include "engine/base/powers.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_DIGITS = 19 };

static bool is_digit(char c)
{
    return (unsigned char)(c - '0') < 10;
}

/* Eight characters as values, in which digits are 0 to 9. */
static inline uint64_t load_eight(const char *text)
{
    uint64_t bytes;
    memcpy(&bytes, text, sizeof bytes);
    return bytes ^ 0x3030303030303030;
}

/* Ones in the bytes before the first that is not a digit. */
static inline uint64_t leading_digits(uint64_t bytes)
{
    uint64_t others = (bytes | (bytes + 0x7676767676767676)) & 0x8080808080808080;
    return ((others & -others) >> 7) - 1;
}

static inline int count_bytes(uint64_t mask)
{
    return (int)((mask & 0x0101010101010101) * 0x0101010101010101 >> 56);
}

static inline uint32_t value_of_eight(uint64_t bytes)
{
    bytes = (bytes * 10 + (bytes >> 8)) & 0x00ff00ff00ff00ff;
    bytes = (bytes * 100 + (bytes >> 16)) & 0x0000ffff0000ffff;
    return (uint32_t)(bytes * 10000 + (bytes >> 32));
}

/* Appends a run of digits to `*digits`, up to eight at a time. It wraps if there are too many. */
static inline const char *scan_digits(const char *text, uint64_t *digits)
{
    static const uint32_t scales[] = {1,      10,      100,      1000,     10000,
                                      100000, 1000000, 10000000, 100000000};
    for (int count = 8; count == 8; text += count) {
        uint64_t bytes = load_eight(text);
        count = count_bytes(leading_digits(bytes));
        if (count > 0)
            *digits = *digits * scales[count] + value_of_eight(bytes << (64 - 8 * count));
    }
    return text;
}

static const char *scan_exponent(const char *text, int *exponent)
{
    bool negative = *text == '-';
    text += negative || *text == '+';
    if (!is_digit(*text))
        return NULL;
    int size = 0;
    for (; is_digit(*text); text++)
        size = size < 100000000 ? 10 * size + (*text - '0') : size;
    *exponent += negative ? -size : size;
    return text;
}

const char *number_scan(const char *text, Decimal *decimal)
{
    *decimal = (Decimal){.text = text, .negative = *text == '-'};
    const char *first = text + decimal->negative, *end = first + 1;
    if (!is_digit(*first) || (*first == '0' && is_digit(*end)))
        return NULL;
    decimal->digits = (uint64_t)(*first - '0');
    if (is_digit(*end))
        end = scan_digits(end, &decimal->digits);
    long count = end - first;
    if (*end == '.') {
        const char *fraction = end + 1;
        end = scan_digits(fraction, &decimal->digits);
        if (end == fraction)
            return NULL;
        decimal->exponent = (int)(fraction - end);
        count += end - fraction;
    }
    for (; count > MOST_DIGITS && first < end && (*first == '0' || *first == '.'); first++)
        count -= *first == '0';
    decimal->truncated = count > MOST_DIGITS;
    return (*end | ' ') == 'e' ? scan_exponent(end + 1, &decimal->exponent) : end;
}

/* Rounds a positive double whose error is below `doubt` units in its last place, unless that could
 * change the result. */
static inline bool round_surely(double value, bool negative, uint64_t doubt, float *rounded)
{
    uint64_t bits;
    memcpy(&bits, &value, sizeof bits);
    *rounded = (Word){.bits = (Word){.f = (float)value}.bits | (uint32_t)negative << 31}.f;
    return ((bits + doubt - (1U << 28)) & ((1U << 29) - 1)) > 2 * doubt;
}

float number_to_float(const Decimal *decimal)
{
    if (!decimal->truncated && decimal->exponent >= LEAST_POWER &&
        decimal->exponent <= GREATEST_POWER) {
        double value = (double)decimal->digits * power_of_ten(decimal->exponent);
        float rounded;
        if (round_surely(value, decimal->negative, 16, &rounded) &&
            (value >= 0x1p-126 || decimal->digits == 0))
            return rounded;
    }
    return strtof(decimal->text, NULL);
}

/* Fractions vary in length, and a branch on that would be guessed wrong half the time. So 24
 * characters are always looked at. Digits past the sixteenth only add to the doubt. */
size_t number_read_floats(const char **text, Word *values)
{
    size_t count = 0;
    for (const char *at = *text;; *text = at, count++) {
        bool negative = *at == '-';
        const char *first = at += negative;
        int64_t whole = 0;
        for (; is_digit(*at) && at - first < 9; at++)
            whole = 10 * whole + (*at - '0');
        if (at == first || (*first == '0' && at - first > 1))
            return count;
        double value = (double)whole;
        int length = 1;
        if (*at == '.') {
            uint64_t high = load_eight(at + 1), low = load_eight(at + 9);
            uint64_t in_high = leading_digits(high),
                     in_low = leading_digits(low) & -(in_high >> 63);
            uint64_t in_rest = leading_digits(load_eight(at + 17)) & -(in_low >> 63);
            length = count_bytes(in_high) + count_bytes(in_low) + count_bytes(in_rest);
            value += (double)((int64_t)value_of_eight(high & in_high) * 100000000 +
                              value_of_eight(low & in_low)) *
                     1e-16;
            at += 1 + length;
        }
        if (*at != ',' || length == 0 || ((value < 1e-4) & (length > 16)) ||
            !round_surely(value, negative, 1 << 14, &values[count].f))
            return count;
        at += 1 + (at[1] == ' ');
        if ((unsigned char)(*at - '-') > '9' - '-')
            return count;
    }
}

bool number_to_integer(const Decimal *decimal, DType dtype, Scalar *value)
{
    uint64_t size = decimal->digits;
    if (decimal->exponent || decimal->truncated) {
        Number number = fabsl(strtold(decimal->text, NULL));
        if (!dtype_holds(DT_UINT64, number))
            return false;
        size = (uint64_t)number;
    }
    value->bits = decimal->negative ? 0 - size : size;
    value->upper = dtype_is_64(dtype) ? value->upper : 0;
    return size <= (decimal->negative ? 0 - (uint64_t)DTYPES[dtype].least : DTYPES[dtype].greatest);
}
