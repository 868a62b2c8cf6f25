/* Powers of ten, for number_read.c and number_write.c.
 *
 * A double has 29 more bits than a float, so both can work in doubles and be sure of the result
 * unless it lies extremely near a rounding boundary. There, reading asks strtof() and writing
 * spends another digit. */
#pragma once

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "digits and tensors are little-endian");

enum { LEAST_POWER = -70, GREATEST_POWER = 59 };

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

static inline double power_of_ten(int exponent)
{
    return POWERS[exponent - LEAST_POWER];
}
