/* What the wrappers share. */
#pragma once

#include "tests/faults/faults.h"

extern Faults *faults;
/* Counts down a switch that is above 0, and tells whether this call is the one to fail. */
bool faults_due(atomic_int *countdown);

/* Declares the original of a function, and begins its wrapper. tests.mk finds the names here. */
#define WRAP(type, name, ...)                                                                      \
    type real_##name(__VA_ARGS__) __asm__("__real_" #name);                                        \
    type wrap_##name(__VA_ARGS__) __asm__("__wrap_" #name);                                        \
    type wrap_##name(__VA_ARGS__)
