/* References for the special functions that libm lacks. They work in long double, by plainer and
 * slower methods than the server's. tests/jax/accuracy.py compares the server with mpmath. */
#pragma once

double reference_erfinv(double x);
double reference_ndtri(double p);
/* Of orders 0 to 3. */
double reference_log_ndtr(double x, int order);
long double reference_mills_fraction(long double t, long double n);

/* The sum of (z + k)^-s over k from 1 on. */
double reference_zeta_after(double z, double s);
/* Order 0 is digamma, and the highest is 2. */
double reference_polygamma(double x, int order);
double reference_digamma_pole(double x);

/* The slopes of erfinv and ndtri. */
double reference_erfinv_slope(double x);
double reference_ndtri_slope(double p);
