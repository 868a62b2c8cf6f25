/* Replays the cases that tests/differential has recorded: models from the real converter, with the
 * outputs and gradients that Keras or TensorFlow gave. */
#include "engine/base/files.h"
#include "engine/base/scanner.h"
#include "tests/models/harness.h"

#include <math.h>

/* The folder is listed as the test runs, so each row takes a share of it. */
enum { SHARES = 8 };

/* The rule of tests/differential/check.py. */
static Tolerance tolerance_for(const Tensor *wanted)
{
    double total = 0, finite = 0;
    for (size_t i = 0, count = tensor_numbers(wanted); i < count; i++) {
        double size = fabs(tensor_at(wanted, i));
        total += isfinite(size) ? size : 0;
        finite += isfinite(size) ? 1 : 0;
    }
    return (Tolerance){.relative = 1e-4, .absolute = 1e-4 * total / fmax(finite, 1) + 1e-6};
}

/* As it is written, since cJSON would round the digits of an int64. */
static const char *member_text(const char *object, const char *key)
{
    Scanner s = scanner_create(test_scope, requote(object), strlen(object));
    ck_assert(scan_starts_with(&s, '{'));
    for (bool more = scan_open(&s); more; more = scan_next(&s, '}')) {
        bool wanted = !strcmp(scan_key(&s), key);
        const char *start = s.at;
        scan_copy(&s, NULL);
        if (wanted)
            return FORMAT("%.*s", (int)(s.at - start), start);
    }
    ck_abort_msg("the case has no \"%s\"", key);
}

static bool needs_cpu(const char *folder)
{
    static const char *const marks[] = {"DT_DOUBLE", "DT_INT64", "DT_UINT32", "\"float64\"",
                                        "\"Cholesky\""};
    size_t length;
    const char *source = files_read(test_scope, folder, "model/model.json", &length);
    for (int i = 0; i < COUNT_OF(marks); i++)
        if (strstr(source, marks[i]))
            return true;
    return false;
}

static void replay(const char *name, Variant variant)
{
    const char *folder = FORMAT(RECORDED "/%s", name);
    size_t length;
    const char *text = files_read(test_scope, folder, "case.json", &length);
    Error error = {0};
    Model *model = try_load(FORMAT("%s/model", folder), &error);
    if (!EXPECT(model, "%s: %s", name, error.message))
        return;
    if (variant != NATIVE && needs_cpu(folder))
        return;
    Job *job = prepare_job(model, member_text(text, "request"));
    if (!job->complete)
        run_together(&job, 1);
    if (!EXPECT(!job->error.code, "%s: %s", name, job->error.message))
        return;
    const char *reply = member_text(text, "reply"), *outputs = member_text(reply, "outputs"),
               *gradients = member_text(reply, "gradients");
    ck_assert_int_eq(job->reply.result_count,
                     cJSON_GetArraySize(json_parse(test_scope, outputs)) +
                         cJSON_GetArraySize(json_parse(test_scope, gradients)));
    for (int i = 0; i < job->reply.result_count; i++) {
        const Result *result = &job->reply.results[i];
        bool output = result->section == SECTION_OUTPUTS;
        Tensor wanted = wanted_tensor(member_text(output ? outputs : gradients, result->name));
        expect_tensor(FORMAT("%s, %s %s", name, output ? "output" : "gradient", result->name),
                      result->tensor, wanted, tolerance_for(&wanted));
    }
}

TEST_EACH(a_converted_model_agrees_with_its_framework, SHARES *BOTH_DEVICES)
{
    Variant variant = row / SHARES;
    load_on(variant);
    NameList names = files_list(test_scope, RECORDED, NULL);
    ck_assert_int_gt(names.count, 0);
    for (int i = row % SHARES; i < names.count; i += SHARES)
        if (in_sample(i / SHARES + row, 6))
            replay(names.at[i], variant);
}
