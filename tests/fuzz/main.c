/* libFuzzer's entry points, and the checks that all targets share. */
#include "engine/base/scanner.h"
#include "server/codec/image.h"
#include "tests/fuzz/fuzz.h"
#include "tests/fuzz/mutate.h"

#include <ftw.h>
#include <sanitizer/common_interface_defs.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

/* An input has at most 32 KiB and the engines' limits are low, so this is work out of all measure,
 * even under the sanitizers. */
enum { MOST_PROCESSOR_SECONDS = 10 };

static const struct FuzzTarget {
    const char *name;
    Fuzzer *run;
    bool has_nodes; /* its inputs are graphs of the op table's ops */
} TARGETS[] = {
    {"tensor", fuzz_tensor},           {"request", fuzz_request, .has_nodes = true},
    {"tf_serving", fuzz_tf_serving},   {"open_inference", fuzz_open_inference},
    {"um_bridge", fuzz_um_bridge},     {"graph_model", fuzz_tfjs_model},
    {"layers_model", fuzz_tfjs_model}, {"stored_model", fuzz_stored_model},
    {"onnx_model", fuzz_onnx_model},   {"http", fuzz_http},
    {"formula", fuzz_formula},
};

static const struct FuzzTarget *target;
static char folder[] = "/tmp/gradserve-fuzz-XXXXXX";

/* The product's own log is closed, so this goes where the sanitizers report. */
void fuzz_fail(const char *format, ...)
{
    char message[1000];
    va_list args;
    va_start(args, format);
    vsnprintf(message, sizeof message, format, args);
    va_end(args);
    __sanitizer_report_error_summary(message);
    abort();
}

static void check_json(void *argument)
{
    const Trial *text = argument;
    char *padded = scope_alloc(text->scope, text->length + SCANNER_PADDING);
    Scanner s =
        scanner_create(text->scope, memcpy(padded, text->bytes, text->length), text->length);
    scan_copy(&s, NULL);
    scan_end(&s);
}

void fuzz_require_json(const char *text, size_t length)
{
    Scope scope = {0};
    if (!scope_try(&scope, check_json, &(Trial){&scope, text, length}))
        fuzz_fail("%s, in the reply %.*s", scope.error.message, (int)MIN(length, 500), text);
    scope_free(&scope);
}

const char *fuzz_folder(void)
{
    return folder;
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *place)
{
    (void)status;
    (void)kind;
    (void)place;
    return remove(path);
}

static void remove_folder(void)
{
    nftw(folder, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
}

// NOLINTNEXTLINE(readability-non-const-parameter): libFuzzer declares it so
int LLVMFuzzerInitialize(int *argc, char ***argv)
{
    for (int i = 1; i < *argc; i++)
        for (int k = 0; k < COUNT_OF(TARGETS); k++)
            if (!strncmp((*argv)[i], "--target=", 9) && !strcmp((*argv)[i] + 9, TARGETS[k].name))
                target = &TARGETS[k];
    if (!target || !mkdtemp(folder)) {
        fputs("This needs --target=NAME, as in tests/fuzz/fuzz.mk, and a writable /tmp.\n", stderr);
        exit(2);
    }
    image_limit_pixels(1 << 18);
    return atexit(remove_folder);
}

static void run_target(void *argument)
{
    Trial *trial = argument;
    char *padded = scope_alloc(trial->scope, trial->length + SCANNER_PADDING);
    trial->bytes = memcpy(padded, trial->bytes, trial->length);
    target->run(trial);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t length)
{
    Scope scope = {0};
    clock_t start = clock();
    scope_try(&scope, run_target, &(Trial){&scope, (const char *)bytes, length});
    scope_free(&scope);
    long seconds = (clock() - start) / CLOCKS_PER_SEC;
    if (seconds >= MOST_PROCESSOR_SECONDS)
        fuzz_fail("this input took %ld seconds of processor time", seconds);
    return 0;
}

size_t LLVMFuzzerCustomMutator(uint8_t *bytes, size_t length, size_t room, unsigned seed)
{
    return mutate(bytes, length, room, seed, target->has_nodes);
}

size_t LLVMFuzzerCustomCrossOver(const uint8_t *first, size_t first_length, const uint8_t *second,
                                 size_t second_length, uint8_t *child, size_t room, unsigned seed)
{
    return cross(first, first_length, second, second_length, child, room, seed);
}
