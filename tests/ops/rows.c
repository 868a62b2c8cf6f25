/* Runs the tables of cases, and holds the op table to them. */
#include "engine/ops/op.h"
#include "tests/ops/case.h"
#include "tests/ops/differences.h"
#include "tests/ops/jacobians.h"
#include "tests/support/test.h"

static void check_derivatives(const Case *c, const char *label, Tensor y, bool batched)
{
    Draft draft = case_draft(c);
    const char *of = FORMAT("y:%d", c->output);
    if (y.dtype == DT_COMPLEX64) {
        draft_node(&draft, "re", "Real", FORMAT("'%s'", of), NULL);
        draft_node(&draft, "im", "Imag", FORMAT("'%s'", of), NULL);
        draft_node(&draft, of = "parts", "Pack", "'re', 'im'", "'axis': -1");
        y.shape.dim[y.shape.rank++] = 2;
    }
    Tensor inputs[CASE_INPUTS];
    for (int i = 0; i < case_input_count(c); i++)
        inputs[i] = tensor_from(c->inputs[i]);
    expect_derivatives(label, text_string(&draft.nodes), of, y.shape, inputs, case_input_count(c));
    if (batched)
        expect_jacobians(label, &draft, of, y.shape, inputs[0].dtype == DT_FLOAT32 ? "a" : "b",
                         inputs[inputs[0].dtype != DT_FLOAT32].shape);
}

static void check_case(const Case *c, const char *label, Variant variant)
{
    Draft draft = case_draft(c);
    const Reply *reply = try_request(draft_json(&draft, case_fields(c)));
    expect_error(label, &test_scope->error, c->error, NULL, NULL);
    if (!reply || c->error)
        return;

    const Result *result = reply->results;
    Tolerance tolerance = {TO_ROUNDING.relative, c->slack};
    expect_tensor(label, result->tensor, case_wanted(c), tolerance);
    for (int i = 0; i < COUNT_OF(c->more) && c->more[i]; i++)
        expect_tensor(FORMAT("%s, output %d", label, c->output + 1 + i), (++result)->tensor,
                      tensor_from(c->more[i]), tolerance);
    for (int i = 0; i < CASE_INPUTS; i++)
        if (c->gradients[i])
            expect_tensor(FORMAT("%s, gradient for %c", label, 'a' + i), (++result)->tensor,
                          tensor_from(c->gradients[i]), tolerance);
    if (c->smooth)
        check_derivatives(c, label, reply->results->tensor,
                          c->batched && (variant <= NATIVE || variant >= ANY_SIZE_INTERPRETER));
}

static void check_family(int family, Variant variant)
{
    /* GLES leaves factorisations to a cpu beside it. */
    bool on_gles = variant == DEFAULT_ENGINE || variant == MINIMUM_LIMITS;
    use_engine(family == FAMILY_FACTORISE && on_gles ? GPU_AND_CPU : variant);
    for (const Case *c = FAMILIES[family].rows; c->op; c++)
        if (variant >= ANY_SIZE_INTERPRETER ||
            in_sample(c - FAMILIES[family].rows + variant, DEVICES_AND_LIMITS))
            check_case(c, case_label(family, c), variant);
}

TEST_EACH(every_case_of_a_family_holds, FAMILY_COUNT)
{
    check_family(row, DEFAULT_ENGINE);
}

TEST_EACH(every_case_of_a_family_holds_natively, FAMILY_COUNT)
{
    check_family(row, NATIVE);
}

TEST_EACH(every_case_of_a_family_holds_at_the_minimum_limits, FAMILY_COUNT)
{
    check_family(row, MINIMUM_LIMITS);
}

TEST_EACH(every_case_of_a_family_holds_interpreted, FAMILY_COUNT)
{
    check_family(row, INTERPRETER);
    check_family(row, ANY_SIZE_INTERPRETER);
}

/* The BATCHED cases have each primitive, and take its rule to the second order in both modes. */
TEST_EACH(careful_rules_are_derivatives_too, FAMILY_COUNT)
{
    use_engine(CAREFUL);
    int seen = 0;
    for (const Case *c = FAMILIES[row].rows; c->op; c++)
        if (c->batched && in_sample(row + seen++, 6))
            check_case(c, case_label(row, c), CAREFUL);
}

static bool takes_floats(const Op *op)
{
    for (int i = 0; i < MAX_INPUTS && op->inputs[i].name; i++)
        if ((op->inputs[i].flags & KIND_MASK) <= FLOAT ||
            (op->inputs[i].flags & KIND_MASK) == TANGENT)
            return true;
    return false;
}

static bool is_given_floats(const Case *c)
{
    for (int i = 0; i < case_input_count(c); i++)
        if (tensor_from(c->inputs[i]).dtype >= DT_FLOAT32)
            return true;
    return false;
}

/* The engine is asked, since a case need not state every output. */
static bool gives_floats(const Case *c)
{
    Draft draft = case_draft(c);
    for (int i = 0;; i++) {
        const Reply *reply = try_request(draft_json(&draft, FORMAT("'outputs': ['y:%d']", i)));
        if (!reply || reply->results->tensor.dtype >= DT_FLOAT32)
            return reply;
    }
}

static void check_coverage(const Op *op)
{
    const Case *any = NULL, *with_floats = NULL;
    for (int family = 0; family < FAMILY_COUNT; family++) {
        for (const Case *c = FAMILIES[family].rows; c->op; c++) {
            if (strcmp(c->op, op->name) != 0 || c->error)
                continue;
            if (c->smooth)
                return;
            any = c;
            with_floats = is_given_floats(c) ? c : with_floats;
        }
    }
    /* To disagree with finite differences is the purpose of StopGradient. */
    if (!EXPECT(any, "%s has no case", op->name) || !takes_floats(op) ||
        !strcmp(op->name, "StopGradient"))
        return;
    EXPECT(with_floats && !gives_floats(with_floats), "%s has no %s case", op->name,
           with_floats ? "SMOOTH" : "float32");
}

TEST(every_op_has_a_case_and_every_differentiable_one_a_smooth_case)
{
    use_engine(DEFAULT_ENGINE);
    for (const Op *const *family = OP_FAMILIES; *family; family++)
        for (const Op *op = *family; op->name; op++)
            check_coverage(op);
}

TEST(a_kernel_that_is_left_out_is_said_to_be)
{
    static const char *const names[] = {"StaticRegexReplace",     "StringNGrams", "StringSplit",
                                        "StringToHashBucketFast", "Draw",         "FromPixels"};
    use_engine(DEFAULT_ENGINE);
    for (int i = 0; i < COUNT_OF(names); i++) {
        try_request(FORMAT("{'nodes': [{'name': 'y', 'op': '%s', 'inputs': [1]}]}", names[i]));
        expect_error(names[i], &test_scope->error, ERR_UNKNOWN_OP, "/nodes/0/op", "left out");
    }
}
