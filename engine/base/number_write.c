#include "engine/base/number.h"
#include "engine/base/powers.h"

#include <math.h>
#include <string.h>

/* The loader picks a clone before ThreadSanitizer has started, which would crash. */
#if defined __x86_64__ && !defined __SANITIZE_THREAD__
#define FOR_EACH_PROCESSOR __attribute__((target_clones("avx2", "default")))
#else
#define FOR_EACH_PROCESSOR
#endif

/* The digits of a number below 10^4, the first in the lowest byte, as values 0 to 9. */
static inline uint32_t spread_four(uint32_t number)
{
    uint32_t high = number * 5243 >> 19, twos = high | (number - 100 * high) << 16;
    high = (twos * 103 >> 10) & 0x000f000f;
    return high | (twos - 10 * high) << 8;
}

static inline uint64_t spread_digits(uint32_t number)
{
    return spread_four(number / 10000) | (uint64_t)spread_four(number % 10000) << 32;
}

static inline void put_digits(char *out, uint64_t digits)
{
    digits |= 0x3030303030303030;
    memcpy(out, &digits, sizeof digits);
}

char *number_write_unsigned(char *out, uint64_t value)
{
    if (value >= 100000000) {
        out = number_write_unsigned(out, value / 100000000);
        put_digits(out, spread_digits((uint32_t)(value % 100000000)));
        return out + 8;
    }
    uint64_t digits = spread_digits((uint32_t)value);
    int zeros = __builtin_ctzll(digits | 1ULL << 56) / 8;
    put_digits(out, digits >> 8 * zeros);
    return out + 8 - zeros;
}

char *number_write_int(char *out, int64_t value)
{
    *out = '-';
    return number_write_unsigned(out + (value < 0),
                                 value < 0 ? 0 - (uint64_t)value : (uint64_t)value);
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

enum { BLOCK = 64, LANES = 8 };

/* Floats on their way to text. The loops over LANES of them have no branches, and vectorise. */
typedef struct {
    double scale[BLOCK];
    uint32_t bits[BLOCK];
    int32_t exponent[BLOCK]; /* of the first digit */
    uint32_t digits[BLOCK];  /* nine digits, padded with zeros; later only the leading one */
    uint32_t high[BLOCK], low[BLOCK]; /* the other eight, spread out */
} Block;

/* A normal value's interval is under 120 wide, so a multiple of 1000 in it is the only one, and no
 * shorter number is missed. */
FOR_EACH_PROCESSOR static void find_digits(Block *b, size_t count)
{
    for (size_t first = 0; first < count; first += LANES) {
        for (size_t lane = 0; lane < LANES; lane++) {
            size_t i = first + lane;
            Interval in = interval_of(b->bits[i], b->scale[i]);
            b->digits[i] = (uint32_t)shorten(
                in, shorten(in, shorten(in, (int32_t)(in.scaled + 0.5), 10), 100), 1000);
        }
    }
}

static void shorten_subnormals(Block *b, size_t count)
{
    for (size_t i = 0; i < count; i++)
        for (int64_t unit = 10000; b->bits[i] >> 23 == 0 && unit <= 1000000000; unit *= 10)
            b->digits[i] = (uint32_t)shorten(interval_of(b->bits[i], b->scale[i]),
                                             (int32_t)b->digits[i], (int32_t)unit);
}

FOR_EACH_PROCESSOR static void split_digits(Block *b, size_t count)
{
    for (size_t first = 0; first < count; first += LANES) {
        for (size_t lane = 0; lane < LANES; lane++) {
            size_t i = first + lane;
            uint32_t carried = b->digits[i] >= 1000000000;
            uint32_t digits = b->digits[i] + ((b->digits[i] / 10 - b->digits[i]) & -carried),
                     rest = digits % 100000000;
            b->exponent[i] += (int32_t)carried;
            b->digits[i] = digits / 100000000;
            b->high[i] = spread_four(rest / 10000);
            b->low[i] = spread_four(rest % 10000);
        }
    }
}

/* A branch on whether a value is below 1 would often be mispredicted, so there is none. */
static inline char *write_digits(char *out, const Block *b, size_t i, bool point)
{
    uint64_t rest = b->high[i] | (uint64_t)b->low[i] << 32;
    unsigned more =
        (unsigned)(63 - __builtin_clzll(rest << 4 | 1) + 4) / 8; /* digits after the first */
    int exponent = b->exponent[i];
    bool plain = exponent >= -5 && exponent <= 8;
    int shown = plain ? exponent : 0, small = shown < 0;
    unsigned whole = (unsigned)(shown & (small - 1)); /* digits between the first and the point */

    memcpy(out, "0.00000", 8);
    out += (1 - shown) & -small;
    *out++ = (char)('0' + b->digits[i]);
    put_digits(out, rest);
    out[whole] = '.';
    put_digits(out + whole + !small, rest >> 4 * whole >> 4 * whole);
    out += more > whole ? more + !small : whole;
    if (plain)
        return point && !small && more <= whole ? stpcpy(out, ".0") : out;
    *out = 'e';
    return number_write_int(out + 1, exponent);
}

/* Takes values up to the first that is not finite, and returns how many. */
static size_t fill_block(Block *b, const Word *values, size_t count)
{
    size_t taken = 0;
    uint32_t least = UINT32_MAX;
    for (; taken < MIN(count, BLOCK) && isfinite(values[taken].f); taken++) {
        uint32_t bits = values[taken].bits & 0x7fffffff;
        b->bits[taken] = bits = bits ? bits : 0x3f800000; /* zeros are written apart */
        b->exponent[taken] = decimal_exponent(float_of(bits), bits);
        b->scale[taken] = power_of_ten(8 - b->exponent[taken]);
        least = MIN(least, bits);
    }
    for (size_t i = taken; i % LANES; i++) {
        b->bits[i] = 1;
        b->exponent[i] = 0;
        b->scale[i] = 0;
    }
    find_digits(b, taken);
    if (least >> 23 == 0)
        shorten_subnormals(b, taken);
    split_digits(b, taken);
    return taken;
}

size_t number_write_floats(char **text, const Word *values, size_t count, bool point)
{
    Block block;
    size_t taken = fill_block(&block, values, count);
    char *out = *text;
    for (size_t i = 0; i < taken; i++) {
        *out = ',';
        out += i > 0;
        *out = '-';
        out += values[i].bits >> 31;
        if (values[i].bits << 1) {
            out = write_digits(out, &block, i, point);
        } else {
            memcpy(out, "0.0", 4);
            out += point || values[i].bits ? 3 : 1; /* Python reads -0 as the integer 0 */
        }
    }
    *text = out;
    return taken;
}

char *number_write_float(char *out, float value)
{
    number_write_floats(&out, &(Word){.f = value}, 1, false);
    return out;
}
