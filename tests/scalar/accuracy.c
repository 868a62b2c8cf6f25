/* Every scalar function in both dialects. Some have no op of their own, so the kernels are built
 * from primitives and given straight to the compiler and a device. */
#include "engine/compile/compile.h"
#include "engine/device/compile_service.h"
#include "engine/graph/build.h"
#include "engine/graph/gradient.h"
#include "engine/run/state.h"
#include "tests/scalar/sweep.h"
#include "tests/support/runner.h"
#include "tests/support/test.h"

#include <math.h>

enum { POINTS = 1 << 17, FUSED_POINTS = 1 << 14, SHARES = 2 };

static Device device;
static Context *context;
static CompileService *service;

static void close_device(void *unused)
{
    (void)unused;
    device.close(context);
    compile_service_stop(service);
    if (device.shut_down)
        device.shut_down(&device);
}

static void open_device(Variant variant)
{
    Device found[MAX_DEVICES];
    Error error;
    EngineConfig config = engine_defaults();
    config.minimum_limits = variant == MINIMUM_LIMITS;
    config.compile = COMPILE_WAIT;
    DeviceOptions options = engine_device_options(&config);
    if (variant == NATIVE)
        ck_assert_msg(native_find_device(found, &options, &error), "%s", error.message);
    else
        ck_assert_int_gt(egl_find_devices(found, &options, true), 0);
    device = found[0];
    service = compile_service_start(&device);
    context = device.open(&device, &error);
    ck_assert_msg(context, "%s", error.message);
    scope_defer(test_scope, close_device, NULL);
}

static Word **compute(Graph *g, const Sweep *sweep, Node *const *nodes, int count)
{
    Program program = compile(g, nodes, count, (CompileOptions){&device.target}, g->scope);
    Word **results = NEW(g->scope, Word *, count);
    for (int i = 0; i < count; i++)
        results[i] = NEW(g->scope, Word, nodes[i]->size);
    Run run = {.program = &program,
               .inputs = (const Word *[]){sweep->a.data, sweep->b.data},
               .results = results};
    ck_assert_msg(compile_service_run(service, &device, context, &run), "%s", run.error.message);
    return results;
}

static Node *call(Graph *g, Function function, Node *a, Node *b)
{
    return map_node(g, function, a, FUNCTIONS[function].arity == 2 ? b : NULL);
}

TEST(every_function_has_a_reference_and_every_float_one_derivatives)
{
    for (Function f = 0; f < FUNCTION_COUNT; f++) {
        const Reference *reference = reference_for(f);
        /* Pow's mixed second derivative cancels to zero along a curve, so no bound in ULP can hold.
         * Its cases check it by finite differences. */
        bool smooth =
            FUNCTIONS[f].operand == 'f' && FUNCTIONS[f].result == 'f' && f != FN_power_slope;
        /* Those that give 64 bits are checked in twins.c. */
        EXPECT(dtype_is_64(function_result(f, sweep_dtype(f))) ||
                   (reference && (!smooth || reference->slopes[0])),
               "%s lacks one", FUNCTIONS[f].name);
    }
}

static void for_share(int share, int points, void (*check)(const Sweep *sweep))
{
    for (Function f = share; f < FUNCTION_COUNT; f += SHARES) {
        if (reference_for(f)) {
            Sweep sweep = sweep_create(f, points);
            check(&sweep);
        }
    }
}

static void check_in_c(const Sweep *sweep)
{
    static Word got[POINTS];
    for (int i = 0; i < POINTS; i++)
        got[i].i =
            function_evaluate(sweep->function, sweep->a.dtype, (Scalar){.i = sweep->a.data[i].i},
                              (Scalar){.i = sweep->b.data[i].i})
                .i;
    expect_values("C", sweep, got);
}

TEST_EACH(functions_are_accurate_in_c, SHARES)
{
    for_share(row, POINTS, check_in_c);
}

static const char *kernel_label(void)
{
    return device.contextless             ? "native kernel"
           : device.target.exact_division ? "shader"
                                          : "shader with inexact division";
}

static void check_in_kernel(const Sweep *sweep)
{
    int slopes = reference_for(sweep->function)->slopes[0] ? FUNCTIONS[sweep->function].arity : 0;
    Graph *g = graph_create(scope_child(test_scope), 1000);
    Node *operands[] = {mark(g, input(g, 0, sweep->a.dtype, sweep->a.shape)),
                        mark(g, input(g, 1, sweep->b.dtype, sweep->b.shape))};
    Node *nodes[3] = {call(g, sweep->function, operands[0], operands[1])};
    if (slopes)
        vjp(g, nodes[0], like(g, nodes[0], 1), operands, slopes, nodes + 1);
    Word **got = compute(g, sweep, nodes, 1 + slopes);
    expect_values(kernel_label(), sweep, got[0]);
    for (int i = 0; i < slopes; i++)
        expect_slopes(kernel_label(), sweep, i, got[1 + i]);
    scope_free(g->scope);
}

TEST_EACH(functions_and_their_derivatives_are_accurate_in_kernels, DEVICES_AND_LIMITS *SHARES)
{
    open_device(row / SHARES);
    if (in_sample(row / SHARES + row % SHARES, DEVICES_AND_LIMITS))
        for_share(row % SHARES, POINTS, check_in_kernel);
}

/* An operand that a driver can see into. */
typedef struct {
    const char *text;
    enum { PLAIN, PLUS, TIMES, CONSTANT } form;
    float constant;
} Operand;

static Node *operand_node(Graph *g, Operand operand, const Tensor *x, int serial)
{
    Node *node = input(g, serial, x->dtype, x->shape), *constant = like(g, node, operand.constant);
    return operand.form == PLAIN      ? node
           : operand.form == CONSTANT ? constant
           : operand.form == PLUS     ? add(g, node, constant)
                                      : mul(g, node, constant);
}

static Tensor operand_values(Operand operand, const Tensor *x)
{
    Tensor values = tensor_zeros(DT_FLOAT32, x->shape);
    for (size_t i = 0, count = tensor_words(x); i < count; i++)
        values.data[i].f = operand.form == PLAIN      ? x->data[i].f
                           : operand.form == CONSTANT ? operand.constant
                           : operand.form == PLUS     ? x->data[i].f + operand.constant
                                                      : x->data[i].f * operand.constant;
    return values;
}

/* Native code fuses a product into the sum that follows, and so may see 3 a unrounded. Here it is
 * exact: a loses its last two bits, or all of them if it is subnormal and so may be read as 0. */
static void make_triples_exact(const Tensor *x)
{
    for (size_t i = 0, count = tensor_words(x); i < count; i++)
        x->data[i].bits &= fpclassify(x->data[i].f) == FP_SUBNORMAL ? 0 : ~3U;
}

/* Mesa simplifies across calls as if there were no rounding and no NaN: 1 + (x - 1) becomes x. */
static void check_with_constants(const Sweep *sweep)
{
    enum { UNARY_FORMS = 3 };
    static const Operand forms[][2] = {
        {{"a - 1", PLUS, -1}, {"1", CONSTANT, 1}},
        {{"a + 1", PLUS, 1}, {"-1", CONSTANT, -1}},
        {{"3 a", TIMES, 3}, {"3", CONSTANT, 3}},
        {{"a"}, {"0", CONSTANT, 0}},
        {{"0", CONSTANT, 0}, {"b"}},
        {{"2", CONSTANT, 2}, {"b - 1", PLUS, -1}},
    };
    if (sweep->a.dtype != DT_FLOAT32)
        return;
    if (device.contextless)
        make_triples_exact(&sweep->a);
    int count = FUNCTIONS[sweep->function].arity == 1 ? UNARY_FORMS : COUNT_OF(forms);
    Graph *g = graph_create(scope_child(test_scope), 1000);
    Node *nodes[COUNT_OF(forms)];
    for (int i = 0; i < count; i++)
        nodes[i] = call(g, sweep->function, operand_node(g, forms[i][0], &sweep->a, 0),
                        operand_node(g, forms[i][1], &sweep->b, 1));
    Word **got = compute(g, sweep, nodes, count);
    for (int i = 0; i < count; i++) {
        Sweep seen = {sweep->function, operand_values(forms[i][0], &sweep->a),
                      operand_values(forms[i][1], &sweep->b)};
        expect_values(
            FORMAT("%s fused with (%s, %s)", kernel_label(), forms[i][0].text, forms[i][1].text),
            &seen, got[i]);
    }
    scope_free(g->scope);
}

TEST_EACH(functions_stay_accurate_when_fused_with_constants, BOTH_DEVICES *SHARES)
{
    open_device(row / SHARES);
    if (in_sample(row / SHARES + row % SHARES, BOTH_DEVICES))
        for_share(row % SHARES, FUSED_POINTS, check_with_constants);
}
