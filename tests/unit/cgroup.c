/* Control groups as Docker, Kubernetes and systemd lay them out. */
#include "engine/base/cgroup.h"
#include "tests/server/shelf.h"
#include "tests/support/test.h"

#include <math.h>

// clang-format off
static const struct {
    const char *groups;
    const char *files[4][2]; /* under /sys/fs/cgroup */
    Caps caps;
} HOSTS[] = {
    {"", {{NULL}}, {INFINITY, INFINITY}},
    {"0::/\n", {{"memory.max", "max\n"}, {"cpu.max", "max 100000\n"}}, {INFINITY, INFINITY}},
    {"0::/\n", {{"memory.max", "2147483648\n"}, {"cpu.max", "150000 100000\n"}}, {1.5, 2147483648.0}},
    {"0::/a.slice/b.service\n",
     {{"a.slice/memory.max", "1000\n"}, {"a.slice/b.service/memory.max", "2000\n"},
      {"a.slice/b.service/cpu.max", "50000 100000\n"}, {"other.slice/memory.max", "10\n"}},
     {0.5, 1000}},
    {"5:memory:/docker/f00\n4:cpu,cpuacct:/docker/f00\n0::/\n",
     {{"memory/memory.limit_in_bytes", "4096\n"}, {"cpu,cpuacct/cpu.cfs_quota_us", "200000\n"},
      {"cpu,cpuacct/cpu.cfs_period_us", "100000\n"}},
     {2, 4096}},
    {"5:memory:/job\n4:cpu:/job\n",
     {{"memory/memory.limit_in_bytes", "9223372036854771712\n"}, {"memory/job/memory.limit_in_bytes", "8192\n"},
      {"cpu/job/cpu.cfs_quota_us", "-1\n"}, {"cpu/job/cpu.cfs_period_us", "100000\n"}},
     {INFINITY, 8192}},
};
// clang-format on

TEST_EACH(the_least_cap_above_the_process_is_found, COUNT_OF(HOSTS))
{
    shelf_write_text("proc/self/cgroup", HOSTS[row].groups);
    for (int i = 0; i < COUNT_OF(HOSTS[row].files) && HOSTS[row].files[i][0]; i++)
        shelf_write_text(FORMAT("sys/fs/cgroup/%s", HOSTS[row].files[i][0]),
                         HOSTS[row].files[i][1]);
    Caps caps = cgroup_caps(shelf_path(""));
    EXPECT(caps.cores == HOSTS[row].caps.cores && caps.bytes == HOSTS[row].caps.bytes,
           "%g cores and %g bytes", caps.cores, caps.bytes);
}
