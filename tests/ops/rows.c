/* Runs the tables of cases, and holds the op table to them. */
#include "engine/ops/op.h"
#include "tests/ops/case.h"
#include "tests/ops/differences.h"
#include "tests/support/test.h"

static const struct {
    const char *name;
    const Case *rows;
} FAMILIES[] = {
#define FAMILY(name) {#name, name##_CASES},
#include "tests/ops/families.def"
};

static int input_count(const Case *c)
{
    int count = 0;
    while (count < CASE_INPUTS && c->inputs[count])
        count++;
    return count;
}

/* The inputs go in as they were written, since their form decides how they may be converted. */
static Draft draft_of(const Case *c)
{
    Draft draft = draft_create();
    Text names = {.scope = test_scope};
    for (int i = 0; i < input_count(c); i++) {
        text_printf(&draft.inputs, "%s'%c': %s", i ? ", " : "", 'a' + i, c->inputs[i]);
        text_printf(&names, "%s'%c'", i ? ", " : "", 'a' + i);
    }
    text_add(&draft.nodes, c->nodes ? c->nodes : "");
    draft_node(&draft, "y", c->op, c->arguments ? c->arguments : text_string(&names), c->attrs);
    return draft;
}

static Tensor wanted_result(const Case *c)
{
    if (!c->formula)
        return tensor_from(c->wanted);
    Tensor x = tensor_from(c->inputs[0]), y = tensor_zeros(DT_FLOAT32, x.shape);
    for (size_t i = 0; i < tensor_words(&x); i++)
        y.data[i].f = (float)c->formula(tensor_at(&x, i));
    return y;
}

static void check_case(const Case *c, const char *label)
{
    Draft draft = draft_of(c);
    const char *y = FORMAT("y:%d", c->output);
    Text wrt = {.scope = test_scope};
    for (int i = 0; i < CASE_INPUTS; i++)
        if (c->gradients[i])
            text_printf(&wrt, "%s'%c'", wrt.length ? ", " : "", 'a' + i);
    const char *gradients =
        wrt.length ? FORMAT(", 'gradients': {'of': '%s', 'wrt': [%s]}", y, text_string(&wrt)) : "";
    const Reply *reply =
        try_request(draft_json(&draft, FORMAT("'outputs': ['%s']%s", y, gradients)));
    expect_error(label, &test_scope->error, c->error, NULL, NULL);
    if (!reply || c->error)
        return;

    const Result *result = reply->results;
    expect_tensor(label, result->tensor, wanted_result(c), TO_ROUNDING);
    Tensor inputs[CASE_INPUTS];
    for (int i = 0; i < input_count(c); i++) {
        inputs[i] = tensor_from(c->inputs[i]);
        if (c->gradients[i])
            expect_tensor(FORMAT("%s, gradient for %c", label, 'a' + i), (++result)->tensor,
                          tensor_from(c->gradients[i]), TO_ROUNDING);
    }
    if (c->smooth)
        expect_derivatives(label, text_string(&draft.nodes), y, reply->results->tensor.shape,
                           inputs, input_count(c));
}

static void check_family(int family, Variant variant)
{
    use_engine(variant);
    for (const Case *c = FAMILIES[family].rows; c->op; c++)
        check_case(c, FORMAT("%s_CASES[%td], %s of %s (%s)", FAMILIES[family].name,
                             c - FAMILIES[family].rows, c->op, c->inputs[0] ? c->inputs[0] : "none",
                             engine_label()));
}

TEST_EACH(every_case_of_a_family_holds, COUNT_OF(FAMILIES))
{
    check_family(row, DEFAULT_ENGINE);
}

TEST_EACH(every_case_of_a_family_holds_at_the_minimum_limits, COUNT_OF(FAMILIES))
{
    check_family(row, MINIMUM_LIMITS);
}

static bool takes_floats(const Op *op)
{
    for (int i = 0; i < MAX_INPUTS && op->inputs[i].name; i++)
        if ((op->inputs[i].flags & KIND_MASK) <= FLOAT)
            return true;
    return false;
}

static void check_coverage(const Op *op)
{
    bool has_case = false, gives_floats = false, differenced = false;
    for (int family = 0; family < COUNT_OF(FAMILIES); family++) {
        for (const Case *c = FAMILIES[family].rows; c->op; c++) {
            if (strcmp(c->op, op->name) != 0 || c->error)
                continue;
            has_case = true;
            gives_floats |= wanted_result(c).dtype == DT_FLOAT32;
            differenced |= c->smooth;
        }
    }
    /* To disagree with finite differences is the purpose of this one. */
    bool exempt = !strcmp(op->name, "StopGradient");
    EXPECT(has_case, "%s has no case", op->name);
    EXPECT(differenced || exempt || !takes_floats(op) || !gives_floats, "%s has no SMOOTH case",
           op->name);
}

TEST(every_op_has_a_case_and_every_differentiable_one_a_smooth_case)
{
    for (const Op *const *family = OP_FAMILIES; *family; family++)
        for (const Op *op = *family; op->name; op++)
            check_coverage(op);
}
