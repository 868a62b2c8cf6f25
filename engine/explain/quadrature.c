#include "engine/explain/quadrature.h"

#include <math.h>

typedef struct {
    double value, slope;
} Legendre;

/* The polynomial of this degree at an x between -1 and 1, by Bonnet's recursion. */
static Legendre legendre(int degree, double x)
{
    double below = 1, value = x;
    for (int k = 2; k <= degree; k++) {
        double next = ((2 * k - 1) * x * value - (k - 1) * below) / k;
        below = value;
        value = next;
    }
    return (Legendre){value, degree * (x * value - below) / (x * x - 1)};
}

/* The points are the polynomial's roots, which Newton's method finds from a cosine. */
void gauss_legendre(int count, double *points, double *weights)
{
    enum { NEWTON_STEPS = 5 };
    for (int i = 0; 2 * i < count; i++) {
        double x = cos(M_PI * (i + 0.75) / (count + 0.5));
        Legendre at = legendre(count, x);
        for (int step = 0; step < NEWTON_STEPS; step++)
            at = legendre(count, x -= at.value / at.slope);
        points[i] = (1 - x) / 2;
        points[count - 1 - i] = (1 + x) / 2;
        weights[i] = weights[count - 1 - i] = 1 / ((1 - x * x) * at.slope * at.slope);
    }
}
