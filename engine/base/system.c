#include "engine/base/system.h"

#include "engine/base/scope.h"

#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

int system_cores(void)
{
    cpu_set_t allowed;
    long cores = sched_getaffinity(0, sizeof allowed, &allowed) ? 1 : CPU_COUNT(&allowed);
    char line[64] = "", *rest;
    FILE *file = fopen("/sys/fs/cgroup/cpu.max", "r");
    if (file && fgets(line, sizeof line, file)) {
        long quota = strtol(line, &rest, 10), period = strtol(rest, NULL, 10);
        if (quota > 0 && period > 0)
            cores = MIN(cores, CEIL_DIV(quota, period));
    }
    if (file)
        fclose(file);
    return (int)cores;
}

double system_seconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}
