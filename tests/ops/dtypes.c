/* Every op in the other dtypes, by running its cases with their tensors converted. */
#include "tests/ops/case.h"
#include "tests/support/random.h"
#include "tests/support/test.h"

#include <math.h>

/* Makes each input of the dtype `from` one of the dtype `to`. Returns false if there is none, or if
 * a value does not fit. */
static bool retype(Case *c, DType from, DType to)
{
    bool any = false;
    for (int i = 0; i < case_input_count(c); i++) {
        Tensor x = tensor_from(c->inputs[i]);
        if (x.dtype != from)
            continue;
        for (size_t k = 0; k < tensor_numbers(&x); k++)
            if (!dtype_holds(to, tensor_at(&x, k)))
                return false;
        x = tensor_convert(test_scope, &x, to);
        c->inputs[i] = tensor_json(&x, true);
        any = true;
    }
    return any;
}

static bool has_input_of(const Case *c, DType dtype)
{
    for (int i = 0; i < case_input_count(c); i++)
        if (tensor_from(c->inputs[i]).dtype == dtype)
            return true;
    return false;
}

static bool has_complex(const Case *c)
{
    return has_input_of(c, DT_COMPLEX64) || case_wanted(c).dtype == DT_COMPLEX64 ||
           (c->nodes && strstr(c->nodes, "Complex"));
}

static const Reply *run_case(const Case *c, const char *fields)
{
    Draft draft = case_draft(c);
    return try_request(draft_json(&draft, FORMAT("%s, %s", case_fields(c), fields)));
}

/* A dry run compiles nothing, so every dtype is affordable. It shows that each formula takes it. */
TEST_EACH(every_case_keeps_its_shapes_in_every_dtype_or_is_refused, FAMILY_COUNT)
{
    use_engine(NATIVE);
    for (const Case *c = FAMILIES[row].rows; c->op; c++) {
        const Reply *usual = c->error ? NULL : run_case(c, "'dryRun': true");
        for (DType dtype = DT_UINT8; usual && dtype <= DT_FLOAT64; dtype++) {
            Case changed = *c;
            DType from = dtype_is_float(dtype) ? DT_FLOAT32 : DT_INT32;
            if (dtype == from || !retype(&changed, from, dtype))
                continue;
            const char *label = FORMAT("%s in %s", case_label(row, c), dtype_name(dtype));
            const Reply *reply = run_case(&changed, "'dryRun': true");
            ErrorCode code = test_scope->error.code;
            if (!reply) {
                EXPECT(code == ERR_DTYPE_MISMATCH || (dtype_is_narrow(dtype) || dtype == DT_UINT64),
                       "%s: %s", label, test_scope->error.message);
                continue;
            }
            const Tensor *got = &reply->results->tensor, *wanted = &usual->results->tensor;
            EXPECT(shape_equal(&got->shape, &wanted->shape), "%s has another shape", label);
            /* A float of 16 bits meets an integer in float32. */
            bool follows = wanted->dtype == DT_FLOAT32 && from == DT_FLOAT32 &&
                           strcmp(c->op, "Cast") != 0 && !has_complex(c) &&
                           (dtype == DT_FLOAT64 || !has_input_of(c, DT_INT32));
            EXPECT(!follows || got->dtype == dtype, "%s gives %s", label, dtype_name(got->dtype));
        }
    }
}

static double weighted_sum(const Tensor *x, const Tensor *weights)
{
    double total = 0;
    for (size_t i = 0; i < tensor_numbers(x); i++)
        total += tensor_at(x, i) * tensor_at(weights, i);
    return total;
}

/* The sum of w y and its gradient, with the input a moved along v. */
static const Result *at_distance(Case c, const Tensor *w, const Tensor *v, double distance)
{
    Tensor a = tensor_from(c.inputs[0]);
    for (size_t i = 0; i < tensor_numbers(&a); i++)
        element_set(a.dtype, a.data, i,
                    (Scalar){.d = tensor_at(&a, i) + distance * tensor_at(v, i)});
    c.inputs[0] = tensor_json(&a, true);
    Draft draft = case_draft(&c);
    draft_input(&draft, "w", *w);
    return run_request(
        draft_json(&draft, FORMAT("'defaultFloat': 'float64', 'outputs': ['y:%d'], "
                                  "'gradients': {'of': 'y:%d', 'wrt': 'a', 'dy': 'w'}",
                                  c.output, c.output)));
}

/* One rounding to float32 on the way would spoil these differences a thousandfold. */
static void check_in_doubles(const char *label, const Case *c)
{
    const double step = 1e-6;
    Tensor wanted = case_wanted(c), w = random_tensor(wanted.shape),
           v = random_tensor(tensor_from(c->inputs[0]).shape);
    const Result *exact = at_distance(*c, &w, &v, 0);
    expect_tensor(label, exact->tensor, tensor_convert(test_scope, &wanted, DT_FLOAT64),
                  (Tolerance){TO_ROUNDING.relative, c->slack});
    double slope = weighted_sum(&exact[1].tensor, &v),
           difference = (weighted_sum(&at_distance(*c, &w, &v, step)->tensor, &w) -
                         weighted_sum(&at_distance(*c, &w, &v, -step)->tensor, &w)) /
                        (2 * step);
    EXPECT(fabs(slope - difference) <= 1e-6 * (1 + fabs(slope)),
           "%s: the slope is %.12g, but differences give %.12g", label, slope, difference);
}

TEST_EACH(each_differentiable_op_keeps_the_digits_of_float64, FAMILY_COUNT)
{
    use_engine(NATIVE);
    const char *last = "";
    for (const Case *c = FAMILIES[row].rows; c->op; c++) {
        Case changed = *c;
        if (!c->smooth || !strcmp(c->op, last) || !strcmp(c->op, "Cast") || has_complex(c) ||
            tensor_from(c->inputs[0]).dtype != DT_FLOAT32 ||
            !retype(&changed, DT_FLOAT32, DT_FLOAT64))
            continue;
        last = c->op;
        if (in_sample(c - FAMILIES[row].rows, 3))
            check_in_doubles(case_label(row, c), &changed);
    }
}

/* On GLES that goes by way of int32. A case that wraps in int32 would not do so here. */
TEST_EACH(cases_with_integers_hold_in_int64, BOTH_DEVICES *FAMILY_COUNT)
{
    int family = row / BOTH_DEVICES;
    use_engine(row % BOTH_DEVICES);
    const char *last = "";
    for (const Case *c = FAMILIES[family].rows; c->op; c++) {
        Case changed = *c;
        bool small = !c->error && strcmp(c->op, last) != 0;
        for (int i = 0; small && i < case_input_count(c); i++) {
            Tensor x = tensor_from(c->inputs[i]);
            small = x.dtype != DT_INT32 || relative_to_largest(&x, 1).absolute <= 20;
        }
        if (!small || !retype(&changed, DT_INT32, DT_INT64))
            continue;
        last = c->op;
        if (!in_sample(c - FAMILIES[family].rows + row, 2 * BOTH_DEVICES))
            continue;
        const Reply *reply = run_case(&changed, "'dryRun': false");
        if (!EXPECT(reply, "%s: %s", case_label(family, c), test_scope->error.message))
            continue;
        Tensor got = reply->results->tensor;
        expect_tensor(case_label(family, c),
                      got.dtype == DT_INT64 ? tensor_convert(test_scope, &got, DT_INT32) : got,
                      case_wanted(c), (Tolerance){TO_ROUNDING.relative, c->slack});
    }
}
