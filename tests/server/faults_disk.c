/* A full disk, under the models and under the kernels. */
#include "engine/base/files.h"
#include "tests/server/shelf.h"
#include "tests/server/traffic.h"
#include "tests/support/test.h"

#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <stdlib.h>
#include <sys/mount.h>
#include <sys/resource.h>
#include <unistd.h>

static const char *constant_model(int value)
{
    return FORMAT("{'inputs': {'y': %d}, 'outputs': ['y']}", value);
}

static int served_constant(const char *name)
{
    Response response = model_post(name, "{}");
    return response.status == 404 ? 0 : member_int(response, "outputs/y/data/0");
}

/* The last step, which makes the new file durable, can fail with the file already in place. */
TEST_EACH(a_put_that_fails_at_any_write_leaves_one_whole_model_or_none, 2)
{
    Faults *faults = start_faulty_server(FORMAT("--models %s", shelf_path("")), false);
    for (int step = 1;; step++) {
        const char *name = FORMAT("m%d", step);
        if (row)
            model_store(name, constant_model(1));
        faults->writes_until_full = step;
        Response response = model_put(name, constant_model(2));
        if (faults->writes_until_full > 0) {
            ck_assert(step > 5 && response.status / 100 == 2 && served_constant(name) == 2);
            return;
        }
        expect_refusal(response, 500, "storage_failure", NULL, "No space left");
        int served = served_constant(name);
        EXPECT(served == row || served == 2, "step %d left %d", step, served);
        ck_assert_int_eq(files_list(test_scope, shelf_path(name), ".draft").count, 0);
        ck_assert(served || !files_exist(test_scope, shelf_path(""), name));
    }
}

static int cached_files(void)
{
    return files_list(test_scope, shelf_path(".cache/gradserve"), NULL).count;
}

TEST(a_kernel_that_cannot_be_put_in_the_cache_still_runs)
{
    static const char *const ops[] = {"Abs", "Neg", "Square"};
    setenv("XDG_CACHE_HOME", shelf_path(".cache"), 1);
    Faults *faults = start_faulty_server("--device cpu", false);
    int files = cached_files();
    for (int step = 1; step <= COUNT_OF(ops); step++) {
        faults->writes_until_full = step;
        expect_member(
            post_run(FORMAT(
                "{'inputs': {'x': -1}, 'nodes': [{'name': 'y', 'op': '%s', 'inputs': ['x']}]}",
                ops[step - 1])),
            "outputs/y", "1");
        ck_assert_int_eq(faults->injected, step);
        ck_assert_int_eq(cached_files(), files);
    }
}

static bool write_setting(const char *path, const char *text)
{
    int fd = open(path, O_WRONLY);
    bool written = fd >= 0 && write(fd, text, strlen(text)) > 0;
    close(fd);
    return written;
}

static void unmount(void *folder)
{
    umount2(folder, MNT_DETACH);
}

/* Puts the caches on a disk of 4 MiB that only this test and its server can see. */
static bool use_small_disk(void)
{
    const char *user = FORMAT("0 %d 1", geteuid()), *group = FORMAT("0 %d 1", getegid());
    char *folder = FORMAT("%s", shelf_path("disk"));
    bool alone =
        !unshare(CLONE_NEWNS) ||
        (!unshare(CLONE_NEWUSER | CLONE_NEWNS) && write_setting("/proc/self/setgroups", "deny") &&
         write_setting("/proc/self/uid_map", user) && write_setting("/proc/self/gid_map", group));
    if (!alone || mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) || mkdir(folder, 0700) ||
        mount("tmpfs", folder, "tmpfs", 0, "size=4m"))
        return false;
    scope_defer(test_scope, unmount, folder);
    setenv("XDG_CACHE_HOME", folder, 1);
    unsetenv("MESA_SHADER_CACHE_DIR");
    return true;
}

static void fill_disk(void)
{
    static const char page[4096];
    int fd = open(shelf_path("disk/ballast"), O_WRONLY | O_CREAT, 0600);
    while (write(fd, page, sizeof page) > 0)
        continue;
    ck_assert_int_eq(errno, ENOSPC);
    close(fd);
}

enum { FULL_BEFORE, FULL_LATER, READ_ONLY_LATER, DISK_FAULTS };

TEST_EACH(new_graphs_run_when_the_disk_of_the_caches_cannot_be_written, 2 * DISK_FAULTS)
{
    static const char *const ops[] = {"Abs", "Neg", "Square", "Ceil", "Floor"};
    SKIP_UNLESS(use_small_disk(), "the right to mount a tmpfs");
    int fault = row / 2;
    if (fault == FULL_BEFORE)
        fill_disk();
    start_server(row % 2 ? "--device auto" : "--device gl");
    ck_assert_ptr_null(strstr(server_log(), "there is no GPU, and"));
    if (fault == FULL_LATER)
        fill_disk();
    if (fault ==
        READ_ONLY_LATER) /* through a second mount, since Mesa has a file open for writing */
        ck_assert(!mount(shelf_path("disk"), shelf_path("disk"), NULL, MS_BIND, NULL) &&
                  !mount(NULL, shelf_path("disk"), NULL, MS_REMOUNT | MS_BIND | MS_RDONLY, NULL));
    for (int i = 0; i < COUNT_OF(ops); i++)
        expect_member(
            post_run(FORMAT(
                "{'inputs': {'x': -1}, 'nodes': [{'name': 'y', 'op': '%s', 'inputs': ['x']}]}",
                ops[i])),
            "outputs/y", i < 3 ? "1" : "-1");
    if (fault == READ_ONLY_LATER)
        unmount(FORMAT("%s", shelf_path("disk")));
}

static void limit_files(rlim_t bytes)
{
    struct rlimit limit;
    ck_assert_int_eq(getrlimit(RLIMIT_FSIZE, &limit), 0);
    limit.rlim_cur = MIN(bytes, limit.rlim_max);
    ck_assert_int_eq(prlimit(server_pid(), RLIMIT_FSIZE, &limit, NULL), 0);
}

/* Here the kernel cuts the writes short, the C compiler's among them. */
TEST(the_real_server_outlasts_files_that_cannot_grow)
{
    setenv("XDG_CACHE_HOME", shelf_path(".cache"), 1);
    shelf_serve("--device cpu");
    model_store("m", constant_model(1));
    int files = cached_files();
    limit_files(10);
    expect_refusal(model_put("m", constant_model(2)), 500, "storage_failure", NULL, NULL);
    limit_files(12000); /* room for a kernel's source, but not for its library */
    expect_refusal(http(RUN, "", negation_of("7")), 500, "storage_failure", "", "full");
    ck_assert_int_eq(cached_files(), files);
    ck_assert_int_eq(served_constant("m"), 1);
    limit_files(RLIM_INFINITY);
    expect_service();
    model_store("m", constant_model(2));
}
