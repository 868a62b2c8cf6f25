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
