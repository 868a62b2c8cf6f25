/* Declares tests. Each runs in a process of its own, under a scope that it need not free. */
#pragma once

#include "engine/base/text.h"

#include <check.h>
#include <string.h>

extern Scope *const test_scope;

/* TEST_EACH(name, count) { ... } runs once for each `row` below `count`. */
#define TEST_EACH(name, count)                                                                     \
    static void name(int row);                                                                     \
    static void name##_enter(int row)                                                              \
    {                                                                                              \
        test_enter(name, row);                                                                     \
    }                                                                                              \
    __attribute__((constructor)) static void name##_register(void)                                 \
    {                                                                                              \
        static const TTest test = {#name, name##_enter, __FILE__, __LINE__};                       \
        test_register(&test, count);                                                               \
    }                                                                                              \
    static void name(__attribute__((unused)) int row)
#define TEST(name) TEST_EACH(name, 1)

void test_register(const TTest *test, int rows);
void test_enter(void (*body)(int row), int row);

/* Unlike ck_assert, it lets the test go on to the other rows of a table, and it makes no system
 * call when it holds, so it suits sweeps. It yields the condition. */
#define EXPECT(condition, ...)                                                                     \
    test_verdict((condition) || (test_complain(__FILE__, __LINE__, __VA_ARGS__), false))
void test_complain(const char *file, int line, const char *format, ...) PRINTF_LIKE(3);

/* The result of a call may go unused without a warning. */
static inline bool test_verdict(bool holds)
{
    return holds;
}

/* Ends a test that cannot do its job on this host, and says so. */
#define SKIP_UNLESS(condition, need)                                                               \
    do {                                                                                           \
        if (!(condition)) {                                                                        \
            test_note_skipped(__func__, need);                                                     \
            return;                                                                                \
        }                                                                                          \
    } while (0)
void test_note_skipped(const char *name, const char *need);

/* Compiling kernels takes most of the tests' time, so of a long list `make test` takes one item in
 * so many. With TESTS=all, as in CI, this is always true. */
bool in_sample(long item, int one_in);

/* A string that lives as long as the test. */
#define FORMAT(...) scope_printf(test_scope, __VA_ARGS__)

/* Tests write JSON with single quotes, to be legible. This returns it with double ones, and with
 * the padding that a scanner needs. */
char *requote(const char *json) __attribute__((returns_nonnull));

/* Checks the code, and the path and a part of the message where they are not NULL. */
void expect_error(const char *label, const Error *error, ErrorCode code, const char *path,
                  const char *part);
