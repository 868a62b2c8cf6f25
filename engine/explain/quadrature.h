/* Gauss-Legendre quadrature on [0, 1]. */
#pragma once

/* Fills in `count` rising points, and their weights, which add up to 1. */
void gauss_legendre(int count, double *points, double *weights);
