#include "engine/base/system.h"

#include "engine/base/cgroup.h"

#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <time.h>
#include <unistd.h>

int system_cores(void)
{
    cpu_set_t allowed;
    int cores = sched_getaffinity(0, sizeof allowed, &allowed) ? 1 : CPU_COUNT(&allowed);
    return (int)fmin(cores, ceil(cgroup_caps("").cores));
}

size_t system_memory(void)
{
    return (size_t)fmin((double)sysconf(_SC_PHYS_PAGES) * getpagesize(), cgroup_caps("").bytes);
}

size_t system_resident_bytes(void)
{
    char line[128] = "";
    int fd = open("/proc/self/statm", O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return 0;
    const char *second = read(fd, line, sizeof line - 1) > 0 ? strchr(line, ' ') : NULL;
    close(fd);
    return second ? strtoul(second, NULL, 10) * (size_t)getpagesize() : 0;
}

double system_seconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

struct timespec system_timespec(double seconds)
{
    return (struct timespec){(time_t)seconds, (long)(1e9 * fmod(seconds, 1))};
}

bool system_is_short(int problem)
{
    return problem == EMFILE || problem == ENFILE || problem == ENOMEM;
}

/* Linux keeps a niceness for each thread. */
void system_lower_priority(void)
{
    enum { NICENESS = 10 };
    setpriority(PRIO_PROCESS, 0, getpriority(PRIO_PROCESS, 0) + NICENESS);
}
