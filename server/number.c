/* A double has 29 more bits than a float, so both conversions can be done in doubles and be sure
 * of the result unless it lies extremely near a rounding boundary. There, reading asks strtof()
 * and writing spends another digit. */
#include "server/number.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "digits and tensors are little-endian");

#ifdef __x86_64__
#define FOR_EACH_PROCESSOR __attribute__((target_clones("avx2", "default")))
#else
#define FOR_EACH_PROCESSOR
#endif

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

/* The whole numbers from `least` to `greatest` round to a value that is scaled to nine digits. */
typedef struct {
    double scaled;
    int32_t least, greatest;
} Interval;

/* The exponent of the first digit. */
static inline int decimal_exponent(float magnitude, uint32_t bits)
{
    int binary = bits >> 23 ? (int)(bits >> 23) - 127 : ilogbf(magnitude);
    int decimal = binary * 1233 >> 12; /* times log10(2) */
    return decimal + (magnitude >= power_of_ten(decimal + 1));
}

static inline float float_of(uint32_t bits)
{
    return (Word){.bits = bits}.f;
}

/* The margins keep clear of the boundaries. */
static inline Interval interval_of(uint32_t bits, double scale)
{
    double value = float_of(bits), scaled = value * scale;
    double below = value - float_of(bits - 1),
           above = (double)float_of(bits | 1) - float_of(bits & ~1U);
    return (Interval){scaled, (int32_t)(scaled - 0.5 * below * scale + 1e-5) + 1,
                      (int32_t)(scaled + 0.5 * above * scale - 1e-5)};
}

/* The nearest multiple of `unit` if that is in the interval, or else `digits`. A power of two has
 * more room above than below, so there the second nearest may fit. */
static inline int32_t shorten(Interval in, int32_t digits, int32_t unit)
{
    int32_t nearest = (int32_t)(in.scaled * (1.0 / unit) + 0.5) * unit;
    nearest += unit & -(nearest < in.least);
    return digits + ((nearest - digits) & -(nearest <= in.greatest));
}

/* Nine digits for each value, the last ones zero if fewer will do. A normal value's interval is
 * under 120 wide, so a multiple of 1000 in it is the only one, and no shorter number is missed.
 * Having no branches, the loop vectorises. */
FOR_EACH_PROCESSOR static void find_digits(const uint32_t *restrict bits,
                                           const double *restrict scales, int32_t *restrict digits,
                                           int eights)
{
    for (; eights > 0; eights--, bits += 8, scales += 8, digits += 8) {
        for (int i = 0; i < 8; i++) {
            Interval in = interval_of(bits[i], scales[i]);
            digits[i] =
                shorten(in, shorten(in, shorten(in, (int32_t)(in.scaled + 0.5), 10), 100), 1000);
        }
    }
}

static int32_t subnormal_digits(uint32_t bits, double scale, int32_t digits)
{
    Interval in = interval_of(bits, scale);
    for (int64_t unit = 10000; unit <= 1000000000; unit *= 10)
        digits = shorten(in, digits, (int32_t)unit);
    return digits;
}

/* Whether a value is above or below 1 is a coin toss, so that takes no branch. */
static inline char *write_digits(char *out, uint32_t digits, int exponent, bool point)
{
    bool carried = digits >= 1000000000;
    exponent += carried;
    digits = carried ? digits / 10 : digits;
    uint64_t rest = spread_digits(digits % 100000000);
    int more = (71 - __builtin_clzll(rest | 1) - !rest * 8) / 8; /* digits after the first */
    bool plain = exponent >= -5 && exponent <= 8;
    int shown = plain ? exponent : 0, small = shown < 0;
    int whole = shown & (small - 1); /* digits between the first and the point */

    memcpy(out, "0.00000", 8);
    out += (1 - shown) & -small;
    *out++ = (char)('0' + digits / 100000000);
    put_digits(out, rest);
    out[whole] = '.';
    put_digits(out + whole + !small, rest >> 4 * whole >> 4 * whole);
    out += more > whole ? more + !small : whole;
    if (plain)
        return point && !small && more <= whole ? stpcpy(out, ".0") : out;
    *out = 'e';
    return number_write_int(out + 1, exponent);
}

size_t number_write_floats(char **text, const Word *values, size_t count, bool point)
{
    enum { BLOCK = 64 };
    uint32_t bits[BLOCK];
    double scales[BLOCK];
    int32_t digits[BLOCK], exponents[BLOCK];
    int taken = 0;
    for (; taken < BLOCK && (size_t)taken < count && isfinite(values[taken].f); taken++) {

        uint32_t own = values[taken].bits & 0x7fffffff;
        bits[taken] = own ? own : 0x3f800000;
        exponents[taken] = decimal_exponent(float_of(bits[taken]), bits[taken]);
        scales[taken] = power_of_ten(8 - exponents[taken]);
    }
    if (taken == 0)
        return 0;
    for (int i = taken; i % 8; i++) {
        bits[i] = 1;
        scales[i] = 0;
    }
    find_digits(bits, scales, digits, CEIL_DIV(taken, 8));

    char *out = *text;
    for (int i = 0; i < taken; i++) {
        *out = ',';
        out += i > 0;
        *out = '-';
        out += values[i].bits >> 31;
        if (values[i].bits << 1 == 0) {
            memcpy(out, "0.0", 4);
            out += point || values[i].bits ? 3 : 1; /* Python reads -0 as the integer 0 */
        } else {
            out = write_digits(out,
                               (uint32_t)(bits[i] >> 23
                                              ? digits[i]
                                              : subnormal_digits(bits[i], scales[i], digits[i])),
                               exponents[i], point);
        }
    }
    *text = out;
    return (size_t)taken;
}

char *number_write_float(char *out, float value)
{
    number_write_floats(&out, &(Word){.f = value}, 1, false);
    return out;
}
