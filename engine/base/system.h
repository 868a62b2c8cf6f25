/* The host: its cores, its memory and its clock. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <time.h>

/* The cores that this process may use: its affinity, capped by its container's CPU quota. */
int system_cores(void);
/* The memory that it may use: the machine's, capped by its container's. */
size_t system_memory(void);
size_t system_resident_bytes(void);
/* Seconds on a clock that never goes back. */
double system_seconds(void);
/* Such a time, for pthread_cond_clockwait() on CLOCK_MONOTONIC. */
struct timespec system_timespec(double seconds);

/* Whether an errno says only that descriptors or memory have run out. */
bool system_is_short(int problem);

/* From now on this thread, and any process that it starts, gets a tenth of a core that is busy. */
void system_lower_priority(void);
