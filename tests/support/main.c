/* Runs the registered tests in several processes, each taking the next that is left. Most
 * of their time goes into compiling kernels, which takes a single thread. With SHOW_SECONDS set, it
 * prints how long each took. */
#include "engine/base/system.h"
#include "tests/support/test.h"

#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

enum { MAX_RUNNERS = 8, HANG_SECONDS = 300 };

static Scope registry;
static LIST(struct Registered {
    const TTest *test;
    int rows;
}) tests;

void test_register(const TTest *test, int rows)
{
    PUSH(&registry, tests, (struct Registered){test, rows});
}

/* tests/SUITE/CASE.c */
static TCase *add_case(SRunner *runner, const char *file)
{
    const char *folder = strchr(file, '/') + 1, *name = strrchr(file, '/') + 1;
    Suite *suite = suite_create(scope_printf(&registry, "%.*s", (int)strcspn(folder, "/"), folder));
    TCase *tcase = tcase_create(scope_printf(&registry, "%.*s", (int)strcspn(name, "."), name));
    tcase_set_timeout(tcase, HANG_SECONDS);
    suite_add_tcase(suite, tcase);
    srunner_add_suite(runner, suite);
    return tcase;
}

/* In memory that the processes share. */
typedef struct {
    atomic_int taken, run, failed;
} Progress;

static void run_one(Progress *progress, const TTest *test, int row)
{
    SRunner *runner = srunner_create(NULL);
    tcase_add_loop_test(add_case(runner, test->file), test, row, row + 1);
    double start = system_seconds();
    srunner_run_all(runner, CK_SILENT);
    progress->run += srunner_ntests_run(runner);
    progress->failed += srunner_ntests_failed(runner);
    if (srunner_ntests_failed(runner))
        srunner_print(runner, CK_NORMAL);
    if (srunner_ntests_run(runner) && getenv("SHOW_SECONDS"))
        printf("%.2f s %s %s:%d\n", system_seconds() - start, test->file, test->name, row);
    srunner_free(runner);
}

static int run_share(Progress *progress)
{
    for (int i = 0, number = 0, mine = progress->taken++; i < tests.count; i++) {
        for (int row = 0; row < tests.at[i].rows; row++) {
            if (number++ == mine) {
                run_one(progress, tests.at[i].test, row);
                mine = progress->taken++;
            }
        }
    }
    return EXIT_SUCCESS;
}

int main(void)
{
    Progress *progress =
        mmap(NULL, sizeof *progress, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    setvbuf(stdout, NULL, _IOLBF, 0); /* so that the runners' lines do not mix */
    /* More than the cores, since some tests mostly wait. */
    for (int share = 0; share < MIN(system_cores() + 2, MAX_RUNNERS); share++)
        if (fork() == 0)
            return run_share(progress);
    for (int status; wait(&status) > 0;)
        progress->failed += status != 0;
    if (progress->failed)
        printf("%d of %d tests FAILED.\n", progress->failed, progress->run);
    else if (progress->run)
        printf("All %d tests passed.\n", progress->run);
    else
        puts("No test matches CK_RUN_SUITE and CK_RUN_CASE.");
    return progress->run && !progress->failed ? EXIT_SUCCESS : EXIT_FAILURE;
}
