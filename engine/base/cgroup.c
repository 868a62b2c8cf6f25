#include "engine/base/cgroup.h"

#include <limits.h>
#include <math.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* The first or second word of a file. Anything but a positive number, such as "max", is NaN. */
static double read_number(const char *folder, const char *name, bool second)
{
    char path[PATH_MAX + 32], line[64] = "";
    snprintf(path, sizeof path, "%s/%s", folder, name);
    FILE *file = fopen(path, "re");
    if (!file)
        return NAN;
    const char *word = fgets(line, sizeof line, file) && second ? strchr(line, ' ') : line;
    fclose(file);
    double number = word ? strtod(word, NULL) : 0;
    return number > 0 ? number : NAN;
}

static void lower_caps(Caps *caps, const char *folder)
{
    caps->bytes = fmin(caps->bytes, fmin(read_number(folder, "memory.max", false),
                                         read_number(folder, "memory.limit_in_bytes", false)));
    caps->cores = fmin(caps->cores, read_number(folder, "cpu.max", false) /
                                        read_number(folder, "cpu.max", true));
    caps->cores = fmin(caps->cores, read_number(folder, "cpu.cfs_quota_us", false) /
                                        read_number(folder, "cpu.cfs_period_us", false));
}

/* A container may see its group's full path while only the group itself is mounted. The walk up
 * ends at the mount, so it finds that too. */
static void walk_up(Caps *caps, const char *root, const char *controllers, char *group)
{
    for (char *slash = group + strlen(group); slash; slash = strrchr(group, '/')) {
        char folder[PATH_MAX];
        *slash = '\0';
        snprintf(folder, sizeof folder, "%s/sys/fs/cgroup/%s%s", root, controllers, group);
        lower_caps(caps, folder);
    }
}

Caps cgroup_caps(const char *root)
{
    Caps caps = {INFINITY, INFINITY};
    char line[PATH_MAX];
    snprintf(line, sizeof line, "%s/proc/self/cgroup", root);
    FILE *file = fopen(line, "re");
    while (file && fgets(line, sizeof line, file)) {
        char *rest = line; /* "ID:CONTROLLERS:GROUP", with no controllers in version 2 */
        strsep(&rest, ":");
        const char *controllers = strsep(&rest, ":");
        if (rest && (!*controllers || strstr(controllers, "cpu") || strstr(controllers, "memory")))
            walk_up(&caps, root, controllers, strsep(&rest, "\n"));
    }
    if (file)
        fclose(file);
    return caps;
}
