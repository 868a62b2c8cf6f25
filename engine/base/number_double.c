/* Doubles, read and written in the way of powers.h: a Number has 11 more bits than a double, so it
 * settles all but a few in a hundred, and libc is asked about those. */
#include "engine/base/number.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { STRIDE = 16, FURTHEST = 351, DIGITS = 17 };

/* The relative error of scaled(), which rounds three times, and of one more operation. */
static const Number DOUBT = 0x1p-62L;

static Number scaled(Number value, int exponent)
{
    static const Number units[STRIDE] = {1e0L, 1e1L, 1e2L,  1e3L,  1e4L,  1e5L,  1e6L,  1e7L,
                                         1e8L, 1e9L, 1e10L, 1e11L, 1e12L, 1e13L, 1e14L, 1e15L};
    static const Number strides[] = {1e0L,   1e16L,  1e32L,  1e48L,  1e64L,  1e80L,  1e96L,  1e112L,
                                     1e128L, 1e144L, 1e160L, 1e176L, 1e192L, 1e208L, 1e224L, 1e240L,
                                     1e256L, 1e272L, 1e288L, 1e304L, 1e320L, 1e336L};
    Number power = units[abs(exponent) % STRIDE] * strides[abs(exponent) / STRIDE];
    return exponent < 0 ? value / power : value * power;
}

double number_to_double(const Decimal *decimal)
{
    if (!decimal->truncated && abs(decimal->exponent) <= FURTHEST) {
        Number value = scaled(decimal->digits, decimal->exponent);
        double below = (double)(value * (1 - DOUBT));
        if (below == (double)(value * (1 + DOUBT)))
            return decimal->negative ? -below : below;
    }
    return strtod(decimal->text, NULL);
}

static bool reads_back(uint64_t digits, int exponent, double value)
{
    char text[2 * NUMBER_PADDING], *end = number_write_unsigned(text, digits);
    *end = 'e';
    *number_write_int(end + 1, exponent) = 0;
    return strtod(text, NULL) == value;
}

/* Finds digits * 10^exponent for a positive value. Decimals of 15 digits lie further apart than
 * normal doubles do, so if a shorter one reads back, it is the nearest of those. */
static uint64_t shortest_digits(double value, int *exponent)
{
    *exponent = (ilogb(value) * 78913 >> 18) - (DIGITS - 1); /* times log10(2) */
    *exponent += scaled(value, -*exponent) >= 1e17L;
    Number exact = scaled(value, -*exponent), doubt = exact * DOUBT;
    uint64_t whole = (uint64_t)llrintl(exact);
    Scalar bits = {.d = value};
    Number below = scaled(value - (Scalar){.bits = bits.bits - 1}.d, -*exponent) / 2;
    Number above = bits.bits << 12 ? below : 2 * below; /* of a power of two */
    for (uint64_t unit = isnormal(value) ? 100 : 10000000000000000; unit > 1; unit /= 10) {
        uint64_t nearest = (whole + unit / 2) / unit * unit;
        Number distance = (Number)(int64_t)nearest - exact;
        Number room = distance < 0 ? below + distance : above - distance;
        if (room > doubt || (room >= -doubt && reads_back(nearest, *exponent, value)))
            return nearest;
    }
    return whole;
}

char *number_write_double(char *out, double value, bool point)
{
    *out = '-';
    out += signbit(value) != 0;
    if (value == 0) /* Python reads -0 as the integer 0 */
        return stpcpy(out, point || signbit(value) ? "0.0" : "0");
    char digits[NUMBER_PADDING];
    int exponent,
        count =
            (int)(number_write_unsigned(digits, shortest_digits(fabs(value), &exponent)) - digits);
    exponent += count - 1; /* now that of the first digit */
    bool plain = exponent >= -5 && exponent < DIGITS - 1;
    int whole = plain ? MAX(exponent + 1, 0) : 1;
    while (count > whole && digits[count - 1] == '0')
        count--;
    out = whole ? mempcpy(out, digits, (size_t)whole)
                : mempcpy(out, "0.0000", (size_t)(1 - exponent));
    if (whole && count > whole)
        *out++ = '.';
    out = mempcpy(out, digits + whole, (size_t)(count - whole));
    if (plain)
        return point && count == whole ? stpcpy(out, ".0") : out;
    *out = 'e';
    return number_write_int(out + 1, exponent);
}
