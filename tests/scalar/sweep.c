#include "tests/scalar/sweep.h"

#include "tests/support/random.h"
#include "tests/support/tensors.h"
#include "tests/support/test.h"

#include <float.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

// clang-format off
/* Each is also negated. They include the places where results overflow or methods change, and
 * the floats nearest to multiples of pi / 2. */
static const float SPECIAL_FLOATS[] = {
    0, 0x1p-149F, 1e-40F, FLT_MIN, 1e-30F, 1e-8F, 0.49999997F, 0.5F, 0.75F, 0.99999994F, 1,
    1.0000001F, 1.5F, 1.5707964F, 2, 2.5F, 3, 3.1415927F, 4, 10, 16, 17, 87.33654F, 88.72283F,
    88.72284F, 89.41598F, 89.416F, 104, 252.89821F, 0x1p-25F, 0x1.8p-24F, 0x1p-14F, 2049, 2051, 65519,
    65520, 8388607.5F, 8388609, 16777216, 1e9F, 0x1p31F,
    1.8446743e19F, 2e19F, 0x1.f37c8ap95F, 1e38F, FLT_MAX, INFINITY, NAN,
};
static const int32_t SPECIAL_INTS[] = {0, 1, 2, 3, 7, 31, 32, 65536, 16777217, INT32_MAX, INT32_MIN};
// clang-format on

static Word special(DType dtype, int i)
{
    if (dtype == DT_FLOAT32)
        return (Word){.f = i % 2 ? -SPECIAL_FLOATS[i / 2] : SPECIAL_FLOATS[i / 2]};
    return (Word){.bits = (uint32_t)SPECIAL_INTS[i / 2] * (i % 2 ? UINT32_MAX : 1)};
}

/* Random bits alone would seldom fall where most functions are interesting. */
static Word random_operand(DType dtype)
{
    if (dtype == DT_INT32) {
        int shift = random_int(0, 31);
        return (Word){.i = (int32_t)random_bits() >> shift};
    }
    double unit = random_real(-1, 1);
    switch (random_int(0, 7)) {
    case 0:
        return (Word){.f = (float)(unit * 110)};
    case 1:
        return (Word){
            .f = (float)(copysign(1, unit) + ldexp(random_real(-1, 1), -(int)(24 * fabs(unit))))};
    case 2:
        return (Word){.f = (float)round(unit * 40) / 2};
    case 3:
    case 4:
        return (Word){.f = (float)ldexp(unit, random_int(-3, 4))};
    default:
        return (Word){.f = random_float()};
    }
}

DType sweep_dtype(Function function)
{
    return strchr("fF", FUNCTIONS[function].operand) ? DT_FLOAT32 : DT_INT32;
}

Sweep sweep_create(Function function, int count)
{
    DType dtype = sweep_dtype(function);
    int specials = 2 * (dtype == DT_FLOAT32 ? COUNT_OF(SPECIAL_FLOATS) : COUNT_OF(SPECIAL_INTS));
    Sweep sweep = {function, tensor_zeros(dtype, SHAPE(count)), tensor_zeros(dtype, SHAPE(count))};
    random_seed(0);
    for (int i = 0; i < count; i++) {
        bool listed = i < specials * specials;
        sweep.a.data[i] = listed ? special(dtype, i % specials) : random_operand(dtype);
        sweep.b.data[i] = listed ? special(dtype, i / specials) : random_operand(dtype);
    }
    return sweep;
}

/* Infinity counts as the float after the greatest, and a subnormal result may be flushed. */
static double ulps_between(double got, double wanted, bool signed_zero)
{
    if (isnan(got) || isnan(wanted))
        return isnan(got) && isnan(wanted) ? 0 : INFINITY;
    if (got == 0 && wanted == 0)
        return signed_zero && !signbit(got) != !signbit(wanted) ? INFINITY : 0;
    if (got == (float)wanted || (wanted != 0 && fmax(fabs(got), fabs(wanted)) <= FLT_MIN))
        return 0;
    got = fmax(fmin(got, 0x1p128), -0x1p128);
    wanted = fmax(fmin(wanted, 0x1p128), -0x1p128);
    return fabs(got - wanted) / ldexp(1, MAX(ilogb(wanted), FLT_MIN_EXP - 1) - 23);
}

static double flushed(double x)
{
    return fabs(x) < FLT_MIN ? copysign(0, x) : x;
}

/* The least error over the ways to read subnormal operands. Flushing may lose a zero's sign, and
 * an operand that compares as zero may still be passed on as it is. */
static double error_at(Formula *formula, double a, double b, double got, bool signed_zero)
{
    double error = ulps_between(got, formula(a, b), signed_zero);
    if (fabs(flushed(a) - a) > 0)
        error = fmin(error, error_at(formula, flushed(a), b, got == a ? 0 : got, false));
    if (fabs(flushed(b) - b) > 0)
        error = fmin(error, error_at(formula, a, flushed(b), got == b ? 0 : got, false));
    return error;
}

static bool is_kept(float value)
{
    return isnormal(value) || value == 0;
}

static void judge(const char *label, const Sweep *sweep, Formula *formula, double allowed,
                  const Word *words)
{
    const FunctionInfo *info = &FUNCTIONS[sweep->function];
    Formula *value = reference_for(sweep->function)->value;
    bool gives_float = dtype_is_float(function_result(sweep->function, sweep->a.dtype));
    struct {
        double error, a, b, got;
    } worst = {0};
    for (size_t i = 0, count = tensor_words(&sweep->a); i < count; i++) {
        double a = tensor_at(&sweep->a, i), b = info->arity == 2 ? tensor_at(&sweep->b, i) : 0;
        double got = gives_float ? (double)words[i].f : (double)words[i].i;
        if (!reference_covers(sweep->function, a, b))
            continue;
        if (formula != value && !(isfinite(a + b) && is_kept((float)value(a, b))))
            continue;
        double error = error_at(formula, a, b, got, formula == value && gives_float);
        if (!gives_float && fabs(flushed(a) - a) + fabs(flushed(b) - b) == 0)
            error = fabs(got - formula(a, b));
        if (!(error <= worst.error) &&
            !is_beside_negative_zero(sweep->function, a, formula(a, b))) {
            worst.error = error;
            worst.a = a;
            worst.b = b;
            worst.got = got;
        }
    }
    const char *report =
        FORMAT("%s, %s: %.2f ULP at (%.9g, %.9g), where %.9g should be %.9g", info->name, label,
               worst.error, worst.a, worst.b, worst.got, formula(worst.a, worst.b));
    if (getenv("GRADSERVE_SHOW_ULPS") && worst.error > 0)
        puts(report);
    EXPECT(worst.error <= allowed, "%s", report);
}

void expect_values(const char *label, const Sweep *sweep, const Word *got)
{
    const Reference *reference = reference_for(sweep->function);
    judge(label, sweep, reference->value, reference->ulps, got);
}

void expect_slopes(const char *label, const Sweep *sweep, int operand, const Word *got)
{
    const Reference *reference = reference_for(sweep->function);
    judge(FORMAT("derivative by %c, %s", 'a' + operand, label), sweep, reference->slopes[operand],
          reference->slope_ulps, got);
}
