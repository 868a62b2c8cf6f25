/* What each row of functions.def should compute, in double. */
#pragma once

#include "engine/graph/function.h"

/* A unary function ignores b. */
typedef double Formula(double a, double b);

typedef struct {
    Formula *value;
    double ulps; /* the error allowed; 0 asks for the correctly rounded result */
    Formula *slopes[2];
    double slope_ulps;
} Reference;

/* NULL if the function has none. */
const Reference *reference_for(Function function);
/* Whether these operands are judged. Some rows serve only derivative rules, which give them a
 * limited range, and for b a small order. */
bool reference_covers(Function function, double a, double b);
/* Lgamma and digamma have a zero or two between any negative whole numbers. Beside those, their
 * errors are small only in absolute terms. */
bool is_beside_negative_zero(Function function, double a, double wanted);
