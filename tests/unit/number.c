/* The number codec against libc. */
#include "engine/base/number.h"
#include "tests/support/random.h"
#include "tests/support/test.h"

#include <float.h>
#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

enum { SAMPLES = 200000, ROOM = 256 };

static bool same_bits(float a, float b)
{
    return (Word){.f = a}.bits == (Word){.f = b}.bits;
}

static int significant_digits(const char *text)
{
    int count = 0, zeros = 0;
    for (text += strspn(text, "-0."); *text && *text != 'e'; text++) {
        count += *text != '.';
        zeros = *text == '0' ? zeros + 1 : *text == '.' ? zeros : 0;
    }
    return count - zeros;
}

/* Whether the text reads as the value and is clear of the rounding boundaries. The writer shuns
 * those, as there a reader that goes by way of a double may round twice. */
static bool safely_reads_as(const char *text, float value)
{
    double number = strtod(text, NULL);
    return (float)(number * (1 - 2e-13)) == value && (float)(number * (1 + 2e-13)) == value;
}

/* At a power of two the interval is lopsided, so the nearest decimal's neighbours count too. */
static bool digits_suffice(float value, int digits)
{
    char text[ROOM];
    double unit = pow(10, floor(log10(fabs((double)value))) - digits + 1);
    for (int step = -1; step <= 1; step++) {
        snprintf(text, sizeof text, "%.*e", digits - 1, value + step * unit);
        if (safely_reads_as(text, value))
            return true;
    }
    return false;
}

static void check_writing(float value)
{
    char text[ROOM];
    memset(text, '#', sizeof text);
    char *end = number_write_float(text, value);
    EXPECT(end - text <= LONGEST_FLOAT, "%a takes %td characters", value, end - text);
    for (const char *c = end + NUMBER_PADDING; c < end + NUMBER_PADDING + LONGEST_FLOAT; c++)
        EXPECT(*c == '#', "writing %a overran its padding", value);
    *end = '\0';
    Decimal decimal;
    EXPECT(number_scan(text, &decimal) == end, "%s is no JSON number", text);
    EXPECT(same_bits(strtof(text, NULL), value), "%a became %s", value, text);
    EXPECT(same_bits((float)strtod(text, NULL), value), "%a became %s, by a double", value, text);
    int digits = significant_digits(text);
    EXPECT(digits <= 1 || !digits_suffice(value, digits - 1), "%s has a digit to spare", text);
}

static void check_writing_around(float value)
{
    check_writing(nextafterf(value, 0));
    check_writing(value);
    check_writing(-nextafterf(value, FLT_MAX));
}

TEST(floats_are_written_in_the_fewest_digits_that_read_back)
{
    for (int i = 0; i < SAMPLES; i++) {
        check_writing(random_float());
        check_writing((float)(random_int(1, 9999) * pow(10, random_int(-45, 34))));
    }
    for (uint32_t bits = 0; bits < 20000; bits++)
        check_writing((Word){.bits = bits}.f);
    for (int exponent = -149; exponent <= 127; exponent++)
        check_writing_around(ldexpf(1, exponent));
    for (int exponent = -45; exponent <= 38; exponent++)
        check_writing_around((float)pow(10, exponent));
    check_writing_around(FLT_MAX);
    check_writing_around(7.038531e-26F); /* these digits read as another float by way of a double */
}

TEST(floats_are_written_as_people_write_them)
{
    static const char *const texts[] = {"0",     "-0.0",    "1",      "0.1",          "-2.5",
                                        "100",   "0.00001", "1e-6",   "16777216",     "1e9",
                                        "1e-45", "123.456", "1.5e20", "3.4028235e38", "-0.125"};
    for (int i = 0; i < COUNT_OF(texts); i++) {
        char text[ROOM];
        *number_write_float(text, strtof(texts[i], NULL)) = '\0';
        ck_assert_str_eq(text, texts[i]);
    }
}

static PRINTF_LIKE(1) void check_reading(const char *format, ...)
{
    char text[ROOM + NUMBER_PADDING] = {0};
    va_list args;
    va_start(args, format);
    int length = vsnprintf(text, ROOM, format, args);
    va_end(args);
    Decimal decimal;
    if (EXPECT(number_scan(text, &decimal) == text + length, "%s was not read to its end", text))
        EXPECT(same_bits(number_to_float(&decimal), strtof(text, NULL)), "%s was read as %a", text,
               number_to_float(&decimal));

    /* The reader of runs may leave a number to the other, but must not get one wrong. */
    memcpy(text + length, ",0", 3);
    const char *next = text;
    Word word;
    size_t count = number_read_floats(&next, &word);
    EXPECT(next == text + count * ((size_t)length + 1) &&
               (!count || same_bits(word.f, strtof(text, NULL))),
           "%s was misread in a run", text);
}

TEST(reading_agrees_with_strtof_at_any_length)
{
    for (int i = 0; i < SAMPLES; i++) {
        double value = random_float() * random_real(0.5, 2);
        check_reading("%.*e", random_int(0, 25), value);
        check_reading("%.*f", random_int(0, 70), value);
    }
}

TEST(reading_agrees_with_strtof_halfway_between_floats)
{
    for (int i = 0; i < SAMPLES; i++) {
        float value = i % 8 ? random_float() : (Word){.bits = random_bits() >> 8}.f;
        double halfway = ((double)value + nextafterf(value, 0)) / 2;
        check_reading("%.*e", random_int(8, 20), halfway);
        float plain = (float)(random_real(-1, 1) * pow(10, random_int(-6, 9)));
        check_reading("%.*f", random_int(0, 24), ((double)plain + nextafterf(plain, 0)) / 2);
        check_reading("%.*e", i % 16 ? 18 : 120, nextafter(halfway, halfway * random_int(0, 2)));
    }
}

TEST(reading_agrees_with_strtof_at_the_edges)
{
    // clang-format off
    static const char *const texts[] = {
        "0", "-0", "-0.0e5", "0e999", "1E+2", "1e0000000000000000000001", "1e99999999999999999999",
        "1e-99999999999999999999", "3.4028235677973366e38", "3.4028235677973367e38", "7e-46",
        "7.1e-46", "1.17549428e-38", "16777217", "16777217.000000000000000000001",
        "9999999999999999999", "18446744073709551616", "0.18446744073709551616",
        "0.0000000000000000000000000000001234567", "0.00000000000000000000000000000000000e9",
    };
    // clang-format on
    for (int i = 0; i < COUNT_OF(texts); i++)
        check_reading("%s", texts[i]);
}

TEST(what_json_calls_no_number_is_refused)
{
    static const char *const texts[] = {"",    "-",  "+1",  "01",   "-01", "1.", ".5",
                                        "-.5", "1e", "1e+", "1.e3", "--1", "NaN"};
    Decimal decimal;
    for (int i = 0; i < COUNT_OF(texts); i++)
        EXPECT(!number_scan(requote(texts[i]), &decimal), "\"%s\" was read", texts[i]);
}

static bool read_int(const char *text, int32_t *value)
{
    Decimal decimal;
    ck_assert_ptr_nonnull(number_scan(requote(text), &decimal));
    Scalar whole = {0};
    bool held = number_to_integer(&decimal, DT_INT32, &whole);
    *value = whole.i;
    return held;
}

TEST(integers_are_written_as_printf_does_and_read_back)
{
    static const int32_t edges[] = {0, 9, 10, 99999999, 100000000, INT32_MAX, INT32_MIN};
    for (int i = 0; i < 20000; i++) {
        int32_t value = i < COUNT_OF(edges) ? edges[i] : (int32_t)random_bits() >> i % 32, back = 0;
        char text[LONGEST_INT + NUMBER_PADDING];
        *number_write_int(text, value) = '\0';
        EXPECT(!strcmp(text, FORMAT("%d", value)), "%d became %s", value, text);
        EXPECT(read_int(text, &back) && back == value, "%s was read as %d", text, back);
    }
}

TEST(an_integer_may_be_spelled_as_any_whole_number_that_fits)
{
    static const char *const refused[] = {"1.5",  "2147483648", "-2147483649",         "1e10",
                                          "1e-1", "4294967297", "18446744073709551617"};
    int32_t value = 0;
    ck_assert(read_int("12.0", &value) && value == 12);
    ck_assert(read_int("-1.5e3", &value) && value == -1500);
    for (int i = 0; i < COUNT_OF(refused); i++)
        EXPECT(!read_int(refused[i], &value), "%s was read as %d", refused[i], value);
}

static double read_double(const char *text)
{
    Decimal decimal;
    ck_assert_ptr_nonnull(number_scan(requote(text), &decimal));
    return number_to_double(&decimal);
}

/* Any bits, a power of two, or a short decimal. */
static double random_double(int kind)
{
    Scalar any = {.bits = (uint64_t)random_bits() << 32 | random_bits()};
    return kind == 0   ? any.d
           : kind == 1 ? ldexp(1, random_int(-1074, 1023))
                       : strtod(FORMAT("%de%d", random_int(1, 999999), random_int(-25, 25)), NULL);
}

TEST(doubles_read_as_strtod_does_and_are_written_in_few_digits_that_read_back)
{
    static const double edges[] = {0,
                                   -0.0,
                                   DBL_MAX,
                                   DBL_MIN,
                                   DBL_TRUE_MIN,
                                   1e15,
                                   1e16,
                                   1e17,
                                   1e23,
                                   9007199254740992,
                                   1e-5,
                                   0.000012345678901234567,
                                   9.999999999999999e22};
    for (int i = 0; i < 60000; i++) {
        double value = i < COUNT_OF(edges) ? edges[i] : random_double(i % 3);
        if (!isfinite(value))
            continue;
        char text[LONGEST_DOUBLE + NUMBER_PADDING];
        *number_write_double(text, value, i % 2) = '\0';
        Scalar back = {.d = strtod(text, NULL)}, ours = {.d = read_double(text)};
        EXPECT(back.bits == (Scalar){.d = value}.bits && ours.bits == back.bits &&
                   strlen(text) <= LONGEST_DOUBLE,
               "%.17g became %s, and was read as %.17g", value, text, ours.d);
        int count = significant_digits(text);
        EXPECT(count <= 1 || count > 15 + (i % 3 != 1) ||
                   strtod(FORMAT("%.*e", count - 2, value), NULL) != value,
               "%s could be shorter", text);
        const char *other = FORMAT("%.*e", i % 22, value);
        EXPECT(read_double(other) == strtod(other, NULL), "%s was misread", other);
    }
}

TEST(an_integer_is_read_exactly_up_to_each_end_of_its_dtype)
{
    for (DType dtype = DT_BOOL; dtype <= DT_UINT64; dtype++) {
        Number least = DTYPES[dtype].least, greatest = DTYPES[dtype].greatest;
        Number numbers[] = {least - 1, least, greatest - 1, greatest, greatest + 1};
        for (int i = 0; i < COUNT_OF(numbers); i++) {
            const char *text = FORMAT("%.0Lf", numbers[i]);
            Decimal decimal;
            Scalar value = {0};
            number_scan(requote(text), &decimal);
            bool held = number_to_integer(&decimal, dtype, &value);
            EXPECT(held == (i > 0 && i < 4) && (!held || scalar_number(dtype, value) == numbers[i]),
                   "%s as %s", text, dtype_name(dtype));
        }
    }
}
