/* What a container, or a service manager, allows this process. */
#pragma once

typedef struct {
    double cores, bytes; /* INFINITY where there is no cap */
} Caps;

/* The least caps of this process's control groups, version 1 or 2, and of those above them. `root`
 * goes before /proc and /sys, and is empty but in tests. */
Caps cgroup_caps(const char *root);
