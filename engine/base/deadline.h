/* When a piece of work should be given up. Zeroed, never. Times are by system_seconds(). */
#pragma once

#include "engine/base/error.h"

#include <stdatomic.h>
#include <stdbool.h>

typedef struct {
    double began;                 /* 0 if unknown */
    double at;                    /* 0 for none */
    double compile_limit;         /* seconds; 0 for none */
    double compiling_since;       /* 0 while nothing is compiled */
    const atomic_bool *abandoned; /* becomes true if the client goes away */
    bool in_spare_time;           /* a compiler gets only cores that would be idle */
} Deadline;

/* Whether the work may go on. If not, says why. */
bool deadline_holds(const Deadline *deadline, double now, Error *error);
