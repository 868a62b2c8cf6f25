/* A double has 29 more bits than a float, so both conversions can be done in doubles and be sure
 * of the result unless it lies extremely near a rounding boundary. There, reading asks strtof()
 * and writing spends another digit. */
#include "server/number.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "digits and tensors are little-endian");

enum { LEAST_POWER = -70, GREATEST_POWER = 59, MOST_DIGITS = 19 };

#define DECADE(tens)                                                                               \
    1e##tens##0, 1e##tens##1, 1e##tens##2, 1e##tens##3, 1e##tens##4, 1e##tens##5, 1e##tens##6,     \
        1e##tens##7, 1e##tens##8, 1e##tens##9
#define INVERSE(tens)                                                                              \
    0.1 / 1e##tens##9, 0.1 / 1e##tens##8, 0.1 / 1e##tens##7, 0.1 / 1e##tens##6, 0.1 / 1e##tens##5, \
        0.1 / 1e##tens##4, 0.1 / 1e##tens##3, 0.1 / 1e##tens##2, 0.1 / 1e##tens##1,                \
        0.1 / 1e##tens##0

/* Each is within two units in the last place. */
static const double POWERS[] = {INVERSE(6), INVERSE(5), INVERSE(4), INVERSE(3), INVERSE(2),
                                INVERSE(1), INVERSE(0), DECADE(0),  DECADE(1),  DECADE(2),
                                DECADE(3),  DECADE(4),  DECADE(5)};

static double power_of_ten(int exponent)
{
    return POWERS[exponent - LEAST_POWER];
}

static bool is_digit(char c)
{
    return (unsigned char)(c - '0') < 10;
}

/* Appends a run of digits to `*digits`, up to eight at a time. It wraps if there are too many. */
static inline const char *scan_digits(const char *text, uint64_t *digits)
{
    static const uint32_t scales[] = {1,      10,      100,      1000,     10000,
                                      100000, 1000000, 10000000, 100000000};
    for (int count = 8; count == 8; text += count) {
        uint64_t bytes;
        memcpy(&bytes, text, sizeof bytes);
        bytes ^= 0x3030303030303030;
        uint64_t others = (bytes | (bytes + 0x7676767676767676)) & 0x8080808080808080;
        count = others ? __builtin_ctzll(others) / 8 : 8;
        if (count == 0)
            break;
        bytes <<= 64 - 8 * count;
        bytes = (bytes * 10 + (bytes >> 8)) & 0x00ff00ff00ff00ff;
        bytes = (bytes * 100 + (bytes >> 16)) & 0x0000ffff0000ffff;
        *digits = *digits * scales[count] + (uint32_t)(bytes * 10000 + (bytes >> 32));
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

float number_to_float(const Decimal *decimal)
{
    if (!decimal->truncated && decimal->exponent >= LEAST_POWER &&
        decimal->exponent <= GREATEST_POWER) {
        double value = (double)decimal->digits * power_of_ten(decimal->exponent);
        uint64_t bits;
        memcpy(&bits, &value, sizeof bits);
        bool near_half = ((bits + 16 - (1U << 28)) & ((1U << 29) - 1)) <= 32;
        if (!near_half && (value >= 0x1p-126 || decimal->digits == 0)) {
            bits |= (uint64_t)decimal->negative << 63;
            memcpy(&value, &bits, sizeof bits);
            return (float)value;
        }
    }
    return strtof(decimal->text, NULL);
}

bool number_to_int(const Decimal *decimal, int32_t *value)
{
    double number = decimal->exponent || decimal->truncated
                        ? strtod(decimal->text, NULL)
                        : (decimal->negative ? -1 : 1) * (double)decimal->digits;
    if (!(number >= INT32_MIN && number <= INT32_MAX))
        return false;
    *value = (int32_t)number;
    return *value == number;
}

/* The eight digits of a number below 10^8, first digit in the lowest byte, as values 0 to 9. */
static inline uint64_t spread_digits(uint32_t number)
{
    uint64_t fours = number / 10000 | (uint64_t)(number % 10000) << 32;
    uint64_t high = (fours * 10486 >> 20) & 0x0000007f0000007f;
    uint64_t twos = high | (fours - 100 * high) << 16;
    high = (twos * 103 >> 10) & 0x000f000f000f000f;
    return high | (twos - 10 * high) << 8;
}

static inline void put_digits(char *out, uint64_t digits)
{
    digits |= 0x3030303030303030;
    memcpy(out, &digits, sizeof digits);
}

static char *write_unsigned(char *out, uint32_t number)
{
    if (number >= 100000000) {
        out = write_unsigned(out, number / 100000000);
        put_digits(out, spread_digits(number % 100000000));
        return out + 8;
    }
    uint64_t digits = spread_digits(number);
    int zeros = __builtin_ctzll(digits | 1ULL << 56) / 8;
    put_digits(out, digits >> 8 * zeros);
    return out + 8 - zeros;
}

char *number_write_int(char *out, int32_t value)
{
    *out = '-';
    return write_unsigned(out + (value < 0), value < 0 ? 0U - (uint32_t)value : (uint32_t)value);
}

/* Returns nine digits, the last ones zero if fewer will do, and sets the first one's exponent. */
static inline uint32_t shortest_digits(uint32_t bits, int *exponent)
{
    float value, below, above;
    memcpy(&value, &bits, sizeof bits);
    memcpy(&below, &(uint32_t){bits - 1}, sizeof bits);
    memcpy(&above, &(uint32_t){bits + 1}, sizeof bits);
    int binary = bits >> 23 ? (int)(bits >> 23) - 127 : ilogbf(value);
    int decimal = binary * 1233 >> 12; /* times log10(2) */
    decimal += value >= power_of_ten(decimal + 1);

    /* Whole numbers from `least` to `greatest` round to the value, with a margin. */
    double scale = power_of_ten(8 - decimal), scaled = value * scale;
    double gap_below = (double)value - below,
           gap_above = isinf(above) ? gap_below : (double)above - value;
    uint32_t least = (uint32_t)(scaled - 0.5 * gap_below * scale + 1e-5) + 1;
    uint32_t greatest = (uint32_t)(scaled + 0.5 * gap_above * scale - 1e-5);

    /* A normal value's interval is under 120 wide, so a multiple of 1000 in it is the only one,
     * and no shorter number can be missed. */
    uint32_t digits = (uint32_t)(scaled + 0.5);
    uint32_t tens = (uint32_t)(scaled * 0.1 + 0.5) * 10,
             hundreds = (uint32_t)(scaled * 0.01 + 0.5) * 100;
    /* A power of two has more room above than below, so there the second nearest may fit. */
    tens += tens < least ? 10 : 0;
    hundreds += hundreds < least ? 100 : 0;
    uint32_t thousands = greatest / 1000 * 1000;
    digits = tens - least <= greatest - least ? tens : digits;
    digits = hundreds - least <= greatest - least ? hundreds : digits;
    digits = thousands >= least ? thousands : digits;
    for (uint32_t unit = 10000;
         bits >> 23 == 0 && unit <= 1000000000 && greatest / unit * unit >= least; unit *= 10) {
        uint32_t nearest = (uint32_t)(scaled / unit + 0.5) * unit;
        digits = nearest >= least && nearest <= greatest ? nearest : greatest / unit * unit;
        if (unit == 1000000000)
            break;
    }
    bool carried = digits >= 1000000000;
    *exponent = decimal + carried;
    return carried ? digits / 10 : digits;
}

char *number_write_float(char *out, float value)
{
    uint32_t bits;
    memcpy(&bits, &value, sizeof bits);
    *out = '-';
    out += bits >> 31;
    if (bits << 1 == 0) {
        /* Python reads -0 as the integer 0. */
        memcpy(out, "0.0", 4);
        return out + (bits ? 3 : 1);
    }
    int exponent;
    uint32_t digits = shortest_digits(bits & 0x7fffffff, &exponent);
    char first = (char)('0' + digits / 100000000);
    uint64_t rest = spread_digits(digits % 100000000);
    int more = rest ? 8 - __builtin_clzll(rest) / 8 : 0; /* digits after the first */

    if (exponent < 0 && exponent >= -5) {
        memcpy(out, "0.00000", 8);
        out += 1 - exponent;
        *out = first;
        put_digits(out + 1, rest);
        return out + 1 + more;
    }
    bool plain = exponent >= 0 && exponent <= 8;
    int whole = plain ? exponent : 0; /* digits between the first and the point */
    *out++ = first;
    put_digits(out, rest);
    out += whole;
    if (more > whole) {
        *out = '.';
        put_digits(out + 1, rest >> 8 * whole);
        out += 1 + more - whole;
    }
    if (plain)
        return out;
    *out = 'e';
    return number_write_int(out + 1, exponent);
}
