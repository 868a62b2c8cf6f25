/* The native device's compiler and its cache on disk. Each test has a cache of its own. */
#include "engine/base/files.h"
#include "tests/server/compiler.h"
#include "tests/server/traffic.h"
#include "tests/support/test.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#define CACHE "cache/gradserve"
#define REQUEST(op)                                                                                \
    "{'inputs': {'x': [1, -2]}, 'nodes': [{'name': 'y', 'op': '" op "', 'inputs': ['x']}]}"

static NameList list(const char *folder)
{
    return files_list(test_scope, shelf_path(folder), NULL);
}

/* Returns how many kernels the server has compiled by then. */
static int negate(void)
{
    expect_member(post_run(REQUEST("Neg")), "outputs/y", "[-1, 2]");
    return member_int(get("/v1/devices"), "devices/0/shadersCompiled");
}

static int restart_and_negate(void)
{
    start_server("--device cpu");
    return negate();
}

/* Stops the server, which must not have a file loaded while it is damaged. */
static void leave_the_cache(void)
{
    start_server("--device gl");
}

TEST(a_second_start_compiles_nothing_unless_the_compiler_differs)
{
    use_own_folders();
    ck_assert_int_eq(restart_and_negate(), 1);
    struct stat status;
    ck_assert_int_eq(stat(shelf_path(CACHE), &status), 0);
    ck_assert_int_eq(status.st_mode & 0777, 0700);
    ck_assert_int_eq(restart_and_negate(), 0);
    for (int version = 0; version < 2; version++) {
        start_server(FORMAT("--device cpu %s",
                            compiler_script(FORMAT("exec cc -DVERSION=%d \"$@\"", version))));
        ck_assert_int_eq(negate(), 1);
    }
}

enum { EMPTIED, TRUNCATED, OVERWRITTEN, DAMAGES };

TEST_EACH(damaged_entries_are_rebuilt, DAMAGES)
{
    use_own_folders();
    restart_and_negate();
    leave_the_cache();
    NameList entries = list(CACHE);
    for (int i = 0; i < entries.count; i++) {
        int fd = open(shelf_path(FORMAT(CACHE "/%s", entries.at[i])), O_WRONLY);
        off_t middle = lseek(fd, 0, SEEK_END) / 2;
        ck_assert(row == OVERWRITTEN ? pwrite(fd, "damage", 6, middle) == 6
                                     : !ftruncate(fd, row == TRUNCATED ? middle : 0));
        close(fd);
    }
    ck_assert_int_eq(restart_and_negate(), 1);
    ck_assert_int_eq(restart_and_negate(), 0);
    ck_assert_int_eq(list(CACHE).count, entries.count);
}

TEST(a_folder_that_others_can_write_is_neither_read_nor_written)
{
    use_own_folders();
    restart_and_negate();
    int entries = list(CACHE).count;
    ck_assert_int_eq(chmod(shelf_path(CACHE), 0770), 0);
    expect_member(post_run(REQUEST("Abs")), "outputs/y", "[1, 2]");

    ck_assert_int_eq(restart_and_negate(), 1);
    expect_member(post_run(REQUEST("Abs")), "outputs/y", "[1, 2]");
    ck_assert_int_eq(list(CACHE).count, entries);
    ck_assert_int_eq(list("temporary").count, 1);
    leave_the_cache();
    ck_assert_int_eq(list("temporary").count, 0);
}

TEST(the_cache_may_be_removed_while_the_server_runs)
{
    use_own_folders();
    start_server("--device cpu");
    shelf_remove("cache");
    ck_assert_int_eq(negate(), 1);
    ck_assert_int_eq(restart_and_negate(), 0);
}

TEST(a_cache_that_is_made_anew_for_all_to_read_is_closed_and_used)
{
    use_own_folders();
    start_server("--device cpu");
    shelf_remove(CACHE);
    ck_assert(!mkdir(shelf_path(CACHE), 0) && !chmod(shelf_path(CACHE), 0755));
    ck_assert_int_eq(negate(), 1);
    struct stat status;
    ck_assert(!stat(shelf_path(CACHE), &status) && (status.st_mode & 0777) == 0700);
    ck_assert_int_eq(restart_and_negate(), 0);
}

TEST(the_cache_may_be_removed_while_a_compiler_works_in_it)
{
    use_own_folders();
    start_server(FORMAT("--device cpu %s", compiler_script("exec cc \"$@\"")));
    compiler_script(FORMAT("cc \"$@\"; rm -rf '%s'", shelf_path("cache")));
    ck_assert_int_eq(negate(), 1);
}

TEST(tiny_caches_fail_no_request_while_several_workers_compile)
{
    enum { GRAPHS = 48 };
    use_own_folders();
    start_server("--device cpu --disk-cache 16 --kernel-cache 3 --workers 4 --specialise-after 0");
    int sockets[GRAPHS];
    for (int i = 0; i < GRAPHS; i++)
        sockets[i] = send_run(
            FORMAT("{'inputs': {'x': [1, 2]}, 'nodes': ["
                   "{'name': 't', 'op': 'Tile', 'inputs': ['x'], 'attrs': {'reps': [%d]}},"
                   "{'name': 'r', 'op': 'Reshape', 'inputs': ['t'], 'attrs': {'shape': [2, -1]}},"
                   "{'name': 'y', 'op': 'Sum', 'inputs': ['r'], 'attrs': {'axis': 1}}]}",
                   2 * (i + 4)));
    for (int i = 0; i < GRAPHS; i++)
        expect_member(finish_request(sockets[i]), "outputs/y",
                      FORMAT("[%d, %d]", 3 * (i + 4), 3 * (i + 4)));
    ck_assert_int_ge(member_int(get("/v1/devices"), "devices/0/shadersCompiled"), GRAPHS);
    ck_assert_int_lt(list(CACHE).count, GRAPHS / 2);
}

/* As in a container whose only writable folder is the cache. */
TEST(the_compiler_keeps_its_temporary_files_in_the_cache)
{
    use_own_folders();
    const char *script = compiler_script(
        "case $* in *-dM*) ;; *) touch \"$TMPDIR/scratch\" ;; esac; exec cc \"$@\"");
    start_server(FORMAT("--device cpu %s", script));
    ck_assert(files_exist(test_scope, shelf_path(CACHE), "scratch"));
}

TEST(a_full_cache_loses_its_oldest_entries)
{
    enum { BOUND = 16384 };
    use_own_folders();
    restart_and_negate();
    shelf_write_text("old", "old");
    ck_assert_int_eq(utimensat(AT_FDCWD, shelf_path("old"), (struct timespec[]){{1}, {1}}, 0), 0);
    for (int i = 0; i < BOUND; i++)
        EXPECT(!link(shelf_path("old"), shelf_path(FORMAT(CACHE "/%d.so", i))), "link %d", i);
    start_server("--device cpu");
    post_run(REQUEST("Abs"));
    ck_assert_int_lt(list(CACHE).count, BOUND);
    ck_assert_int_eq(restart_and_negate(), 0);
}

TEST(a_kernel_that_fails_to_build_fails_its_request_and_is_tried_again)
{
    use_own_folders();
    start_server(FORMAT("--device cpu %s", compiler_script("exec cc \"$@\"")));
    int entries = list(CACHE).count;
    compiler_script("cc \"$@\"; echo 'x.c:1: error: out of ideas' >&2; exit 1");
    expect_refusal(http("POST /v1/run", "", REQUEST("Neg")), 500, "device_failure", NULL,
                   "error: out of ideas");
    ck_assert_int_eq(list(CACHE).count, entries);
    compiler_script("exec cc \"$@\"");
    ck_assert_int_eq(negate(), 1);
}

static bool has_gpu(void)
{
    return cJSON_IsFalse(member(get("/v1/devices"), "devices/0/software"));
}

TEST(auto_takes_the_native_device_unless_there_is_a_gpu)
{
    start_server("--device auto");
    const char *name = member(get("/v1/devices"), "devices/0/name")->valuestring;
    ck_assert_int_eq(!strncmp(name, "cpu", 3), !has_gpu());
    ck_assert_int_eq(strstr(server_log(), "because there is no GPU\n") != NULL, !has_gpu());
}

static const struct {
    const char *script, *reason;
} BROKEN_COMPILERS[] = {
    {NULL, "does not run"},
    {"exit 1", "does not run"},
    {"case $* in *-dM*) exec cc \"$@\" ;; esac; exit 1", "could not build"},
    {"exec cc \"$@\" -fvisibility=hidden", "export nothing"},
};

TEST_EACH(without_a_working_compiler_cpu_refuses_and_auto_falls_back, COUNT_OF(BROKEN_COMPILERS))
{
    const char *script = BROKEN_COMPILERS[row].script, *reason = BROKEN_COMPILERS[row].reason;
    const char *setting =
        script ? compiler_script(script) : FORMAT("GRADSERVE_CC=%s", shelf_path("missing"));
    use_own_folders();
    const char *printed;
    int status = run_binary(FORMAT("--port 0 --device cpu %s", setting), &printed);
    EXPECT(status == 1 && strstr(printed, "the C compiler") && strstr(printed, reason), "%d: %s",
           status, printed);

    start_server(FORMAT("--device auto %s", setting));
    const char *log = server_log();
    negate();
    SKIP_UNLESS(!has_gpu(), "a host without a GPU");
    EXPECT(strstr(log, "llvmpipe") && strstr(log, reason), "%s", log);
}

TEST(a_compiler_that_hangs_is_stopped_and_holds_up_no_other_worker)
{
    use_own_folders();
    const char *working = compiler_script("exec cc \"$@\"");
    start_server(FORMAT("--device cpu --workers 2 %s", working));
    negate();
    compiler_script("sleep 1000");
    await_metric(BUSY_WORKERS, 0, 0);
    int fd = send_run(REQUEST("Abs"));
    await_metric(BUSY_WORKERS, 1, 1);
    negate();
    expect_member(post_run("{'inputs': {'y': 5}, 'outputs': ['y']}"), "outputs/y", "5");
    close(fd);
    await_metric(BUSY_WORKERS, 0, 0);

    compiler_script("exec cc \"$@\"");
    start_server(FORMAT("--device cpu --max-compile-time 0.5 %s", working));
    compiler_script("sleep 1000");
    expect_refusal(http(RUN, "", REQUEST("Abs")), 413, "limit_exceeded", NULL,
                   "--max-compile-time");
}
