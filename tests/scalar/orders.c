/* The smooth functions to third order against closed forms, at 0, where a formula built on |x|
 * would show its kink, and in the tails, where one built on the result would cancel. */
#include "tests/scalar/special.h"
#include "tests/support/runner.h"
#include "tests/support/test.h"

#include <float.h>
#include <math.h>

#define EVERYWHERE "[0, 1e-6, -0.4, 2, -12, 40, -80]"
#define FAR "[0, 1e-6, -0.4, 2, -1e3, 1e8, -1e12]"
#define POSITIVE "[1e-8, 0.01, 0.5, 1, 3, 1e4, 1e8]"
#define WITHIN_ONE "[0, 1e-6, -0.4, 0.5, -0.99, 0.9999, -0.999999]"

/*   ORDERS(op, points, a common term u, first, second, third) */
// clang-format off
#define FUNCTIONS_TO_THIRD_ORDER \
    ORDERS(Exp,        EVERYWHERE, exp(x), u, u, u) \
    ORDERS(Expm1,      EVERYWHERE, exp(x), u, u, u) \
    ORDERS(Sinh,       EVERYWHERE, cosh(x), u, sinh(x), u) \
    ORDERS(Cosh,       EVERYWHERE, sinh(x), u, cosh(x), u) \
    ORDERS(Sigmoid,    EVERYWHERE, 1 / (2 + 2 * cosh(x)), u, -u * tanh(x / 2), u * (1 - 6 * u)) \
    ORDERS(Softplus,   EVERYWHERE, 1 / (2 + 2 * cosh(x)), 1 / (1 + exp(-x)), u, -u * tanh(x / 2)) \
    ORDERS(Tanh,       EVERYWHERE, pow(cosh(x), -2), u, -2 * u * tanh(x), u * (4 - 6 * u)) \
    ORDERS(Erf,        "[0, 1e-6, -0.4, 2, -5, 9, -1e20]", M_2_SQRTPI * exp(-x * x), u, -2 * x * u, (4 * x * x - 2) * u) \
    ORDERS(Erfinv,     WITHIN_ONE, reference_erfinv_slope(x), u, 2 * reference_erfinv(x) * u * u, (2 + 8 * pow(reference_erfinv(x), 2)) * pow(u, 3)) \
    ORDERS(Ndtri,      "[0.5, 0.500001, 0.3, 0.9, 0.999999, 1e-4, 1e-12]", reference_ndtri_slope(x), u, reference_ndtri(x) * u * u, (1 + 2 * pow(reference_ndtri(x), 2)) * pow(u, 3)) \
    ORDERS(LogNdtr,    "[0, 0.4, 2, 12, -6, -1e3, -1e10]", reference_log_ndtr(x, 1), u, reference_log_ndtr(x, 2), reference_log_ndtr(x, 3)) \
    ORDERS(Lgamma,     "[1e-8, 1, 2.5, 1e12, -0.3, -7.001, -1000.5]", reference_polygamma(x, 0), u, reference_polygamma(x, 1), reference_polygamma(x, 2)) \
    ORDERS(Sin,        FAR, cos(x), u, -sin(x), -u) \
    ORDERS(Cos,        FAR, sin(x), -u, -cos(x), u) \
    ORDERS(Tan,        FAR, pow(cos(x), -2), u, 2 * u * tan(x), u * (6 * u - 4)) \
    ORDERS(Atan,       FAR, 1 / (1 + x * x), u, -2 * x * u * u, (6 * x * x - 2) * pow(u, 3)) \
    ORDERS(Asinh,      FAR, 1 / hypot(1, x), u, -x * pow(u, 3), (2 * x * x - 1) * pow(u, 5)) \
    ORDERS(Square,     FAR, 2, u * x, u, 0) \
    ORDERS(Log,        POSITIVE, 1 / x, u, -u * u, 2 * pow(u, 3)) \
    ORDERS(Log1p,      "[0, 1e-6, -0.4, 2, -0.999999, 1e4, 1e12]", 1 / (1 + x), u, -u * u, 2 * pow(u, 3)) \
    ORDERS(Reciprocal, POSITIVE, 1 / x, -u * u, 2 * pow(u, 3), -6 * pow(u, 4)) \
    ORDERS(Sqrt,       POSITIVE, 1 / sqrt(x), u / 2, -pow(u, 3) / 4, 3 * pow(u, 5) / 8) \
    ORDERS(Rsqrt,      POSITIVE, 1 / sqrt(x), -pow(u, 3) / 2, 3 * pow(u, 5) / 4, -15 * pow(u, 7) / 8) \
    ORDERS(Asin,       WITHIN_ONE, 1 / sqrt(1 - x * x), u, x * pow(u, 3), (1 + 2 * x * x) * pow(u, 5)) \
    ORDERS(Acos,       WITHIN_ONE, -1 / sqrt(1 - x * x), u, x * pow(u, 3), (1 + 2 * x * x) * pow(u, 5)) \
    ORDERS(Atanh,      WITHIN_ONE, 1 / (1 - x * x), u, 2 * x * u * u, (2 + 6 * x * x) * pow(u, 3)) \
    ORDERS(Acosh,      "[1.000001, 1.01, 1.5, 3, 1e3, 1e8, 1e12]", 1 / sqrt(x * x - 1), u, -x * pow(u, 3), (1 + 2 * x * x) * pow(u, 5))
// clang-format on

#define ORDERS(op, points, common, ...)                                                            \
    static double derivative_of_##op(double x, int order)                                          \
    {                                                                                              \
        double u = common;                                                                         \
        return (double[]){__VA_ARGS__}[order - 1];                                                 \
    }
FUNCTIONS_TO_THIRD_ORDER
#undef ORDERS

static const struct Row {
    const char *op, *points;
    double (*derivative)(double x, int order);
} ROWS[] = {
#define ORDERS(op, points, ...) {#op, points, derivative_of_##op},
    FUNCTIONS_TO_THIRD_ORDER};

static void check_orders(const struct Row *function)
{
    Tensor x = tensor_from(function->points), wanted = tensor_zeros(DT_FLOAT32, x.shape);
    Draft draft = draft_create();
    draft_input(&draft, "x", x);
    draft_node(&draft, "d0", function->op, "'x'", NULL);
    for (int order = 1; order <= 3; order++)
        draft_node(&draft, FORMAT("d%d", order), "Grad", FORMAT("'d%d', 'x'", order - 1), NULL);
    const Result *results = run_request(draft_json(&draft, "'outputs': ['d1', 'd2', 'd3']"));
    for (int order = 1; order <= 3; order++) {
        for (size_t i = 0; i < tensor_words(&x); i++)
            wanted.data[i].f = (float)function->derivative(tensor_at(&x, i), order);
        expect_tensor(FORMAT("derivative %d of %s (%s)", order, function->op, engine_label()),
                      results[order - 1].tensor, wanted, (Tolerance){2e-6, FLT_MIN});
    }
}

TEST_EACH(smooth_functions_are_accurate_to_third_order, DEVICES_AND_LIMITS)
{
    use_engine(row);
    for (int i = 0; i < COUNT_OF(ROWS); i++)
        if (in_sample(i + row, DEVICES_AND_LIMITS))
            check_orders(&ROWS[i]);
}
