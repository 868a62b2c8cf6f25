/* Deals the registered tests out to one runner for each core. Most of their time goes into
 * compiling shaders, which takes a single thread. */
#include "engine/base/system.h"
#include "tests/support/test.h"

#include <stdio.h>
#include <stdlib.h>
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

enum { PASSED, FAILED, NONE_CHOSEN };

static int run_share(int share, int shares)
{
    SRunner *runner = srunner_create(NULL);
    for (int i = 0, dealt = 0; i < tests.count; i++) {
        TCase *tcase = add_case(runner, tests.at[i].test->file);
        for (int row = 0; row < tests.at[i].rows; row++)
            if (dealt++ % shares == share)
                tcase_add_loop_test(tcase, tests.at[i].test, row, row + 1);
    }
    srunner_run_all(runner, CK_SILENT);
    int outcome = srunner_ntests_failed(runner) ? FAILED
                  : srunner_ntests_run(runner)  ? PASSED
                                                : NONE_CHOSEN;
    if (outcome != NONE_CHOSEN)
        srunner_print(runner, CK_ENV);
    srunner_free(runner);
    return outcome;
}

int main(void)
{
    int shares = MIN(system_cores(), MAX_RUNNERS), passed = 0, idle = 0;
    setvbuf(stdout, NULL, _IOLBF, 0); /* so that the runners' lines do not mix */
    for (int share = 0; share < shares; share++)
        if (fork() == 0)
            return run_share(share, shares);
    for (int status; wait(&status) > 0;) {
        passed += WIFEXITED(status) && WEXITSTATUS(status) == PASSED;
        idle += WIFEXITED(status) && WEXITSTATUS(status) == NONE_CHOSEN;
    }
    bool success = passed > 0 && passed + idle == shares;
    puts(success          ? "All tests passed."
         : idle == shares ? "No test matches CK_RUN_SUITE and CK_RUN_CASE."
                          : "Tests FAILED.");
    return success ? EXIT_SUCCESS : EXIT_FAILURE;
}
