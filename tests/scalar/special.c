#include "tests/scalar/special.h"

#include "engine/base/macros.h"

#include <math.h>
#include <stdbool.h>

typedef long double Wide;

static const Wide PI = 3.14159265358979323846264338327950288L;

/* The y with erf(y) = x, where `rest` is 1 - |x|. Newton's method nears it from one side, since erf
 * and ln(erfc) are concave. */
static Wide inverse_erf(Wide x, Wide rest)
{
    if (!(rest > 0))
        return rest == 0 ? x * INFINITY : NAN;
    bool central = rest > 0.5;
    Wide y = central ? 0 : sqrtl(-logl(rest)), step;
    do {
        Wide slope = 2 / sqrtl(PI) * expl(-y * y);
        step = central ? (fabsl(x) - erfl(y)) / slope : logl(erfcl(y) / rest) * erfcl(y) / slope;
        y += step;
    } while (fabsl(step) > 1e-10L * y);
    return copysignl(y, x);
}

static Wide ndtri(Wide p)
{
    return sqrtl(2) * inverse_erf(2 * p - 1, 2 * fminl(p, 1 - p));
}

double reference_erfinv(double x)
{
    return (double)inverse_erf(x, 1 - fabsl(x));
}

double reference_erfinv_slope(double x)
{
    Wide y = inverse_erf(x, 1 - fabsl(x));
    return (double)(sqrtl(PI) / 2 * expl(y * y));
}

double reference_ndtri(double p)
{
    return (double)ndtri(p);
}

double reference_ndtri_slope(double p)
{
    Wide y = ndtri(p);
    return (double)(sqrtl(2 * PI) * expl(y * y / 2));
}

Wide reference_mills_fraction(Wide t, Wide n)
{
    Wide m = 0;
    for (int level = 20 + (int)(800 / t); level >= 0; level--)
        m = (n + level) / (t + m);
    return m;
}

double reference_log_ndtr(double x, int order)
{
    if (x < -500 && order == 3)
        return -2 * pow(x, -3) + 24 * pow(x, -5) - 300 * pow(x, -7);
    if (x < -20) {
        Wide m = reference_mills_fraction(-x, 1), next = reference_mills_fraction(-x, 2);
        Wide slope = m - x, value = -(Wide)x * x / 2 - logl(sqrtl(2 * PI) * slope);
        return (double)(Wide[]){value, slope, -slope * m, slope * m * (2 * m - next)}[order];
    }
    Wide tail = erfcl(fabsl(x) / sqrtl(2)) / 2, value = x < 0 ? logl(tail) : log1pl(-tail);
    Wide slope = expl(-(Wide)x * x / 2 - value) / sqrtl(2 * PI), m = x + slope;
    return (double)(Wide[]){value, slope, -slope * m, slope * (m * (m + slope) - 1)}[order];
}

/* The sum of (z + k)^-s over k from 1 on, by the formula of Euler and Maclaurin. For s = 1, where
 * it diverges, this is -digamma(1 + z). */
static Wide power_sum(Wide z, Wide s)
{
    static const Wide bernoulli[] = {1.0L / 6,  -1.0L / 30,     1.0L / 42, -1.0L / 30,
                                     5.0L / 66, -691.0L / 2730, 7.0L / 6};
    Wide sum = 0, w = z + 1;
    while (w < 20 + 4 * s) {
        sum += s == 1 ? 1 / w : powl(w, -s);
        w++;
    }
    Wide power = powl(w, -s), term = power * s / (2 * w);
    sum += (s == 1 ? -logl(w) : powl(w, 1 - s) / (s - 1)) + power / 2;
    for (int k = 1; k <= COUNT_OF(bernoulli); k++) {
        sum += bernoulli[k - 1] * term;
        term *= (s + 2 * k - 1) * (s + 2 * k) / ((2 * k + 1) * (2 * k + 2) * w * w);
    }
    return sum;
}

double reference_zeta_after(double z, double s)
{
    return (double)power_sum(z, s);
}

static Wide digamma_pole(Wide x)
{
    if (!(x < 0))
        return 1 / x;
    Wide r = x - rintl(x);
    return PI * sinl(PI * (0.5L - fabsl(r))) / sinl(PI * r);
}

double reference_digamma_pole(double x)
{
    return (double)digamma_pole(x);
}

double reference_polygamma(double x, int order)
{
    if (isnan(x) || (x < 0 && x == rint(x)))
        return NAN;
    Wide pole = digamma_pole(x), steepness = pole * pole + (x < 0 ? PI * PI : 0);
    Wide sum = power_sum(fabs(x), order + 1);
    return (double)(Wide[]){-sum - pole, copysignl(sum, x) + steepness,
                            -2 * sum - 2 * pole * steepness}[order];
}
