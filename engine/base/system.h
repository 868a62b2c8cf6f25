/* Facts about the host. */
#pragma once

/* The cores that this process may use: its affinity, capped by its container's CPU quota. */
int system_cores(void);
/* Seconds on a clock that never goes back. */
double system_seconds(void);
