/* Finds a loop's induction variables: integers that change by the same amount in each step. They
 * tell how many steps `for (i = 0; i < 10; i++)` takes, and which places a[i] = x fills. */
#pragma once

#include "engine/graph/loop.h"

/* first + stride * step, for the first `steps` steps. After those it may wrap around. */
typedef struct {
    Number first, stride, steps;
} Progression;

/* Whether x is a single integer whose values in this loop are known to be a progression. */
bool progression_of(const Loop *loop, const Node *x, Progression *found);

typedef struct {
    double steps; /* the most, or INFINITY */
    bool exact;   /* nothing else can end the loop sooner */
} StepBound;

/* `goes_on` is a bool scalar that says whether a further step follows. */
StepBound step_bound(const Loop *loop, const Node *goes_on);
