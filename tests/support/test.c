#include "tests/support/test.h"

#include "engine/base/scanner.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

enum { COMPLAINTS_SHOWN = 20 };

static Scope scope;
Scope *const test_scope = &scope;
static int complaints;

typedef struct {
    void (*body)(int row);
    int row;
} Entry;

static void run_body(void *argument)
{
    const Entry *entry = argument;
    entry->body(entry->row);
}

void test_enter(void (*body)(int row), int row)
{
    complaints = 0;
    bool finished = scope_try(&scope, run_body, &(Entry){body, row});
    scope_free(&scope);
    ck_assert_msg(finished, "unexpected error at \"%s\": %s", scope.error.path,
                  scope.error.message);
    ck_assert_msg(complaints == 0, "%d expectations failed, as shown above", complaints);
}

void test_complain(const char *file, int line, const char *format, ...)
{
    if (complaints++ >= COMPLAINTS_SHOWN)
        return;
    char message[4000];
    va_list args;
    va_start(args, format);
    vsnprintf(message, sizeof message, format, args);
    va_end(args);
    fprintf(stderr, "%s:%d: %s\n", file, line, message);
}

void test_note_skipped(const char *name, const char *need)
{
    fprintf(stderr, "SKIPPED %s: it needs %s\n", name, need);
}

bool in_sample(long item, int one_in)
{
    const char *form = getenv("TESTS");
    return item % one_in == 0 || (form && !strcmp(form, "all"));
}

char *requote(const char *json)
{
    char *copy = scope_alloc(&scope, strlen(json) + SCANNER_PADDING);
    for (size_t i = 0; json[i]; i++)
        copy[i] = (char)(json[i] == '\'' ? '"' : json[i]);
    return copy;
}

void expect_error(const char *label, const Error *error, ErrorCode code, const char *path,
                  const char *part)
{
    EXPECT(error->code == code && (!path || !strcmp(error->path, path)) &&
               (!part || strstr(error->message, part)),
           "%s: wanted error %d at \"%s\" with \"%s\", got %d at \"%s\": %s", label, code,
           path ? path : "", part ? part : "", error->code, error->path, error->message);
}
