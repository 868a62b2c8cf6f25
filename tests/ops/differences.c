/* The function checked is L = sum((y + w)^2) for random w. The square gives even a linear op second
 * derivatives, which pass through the rules of its gradient's nodes.
 *
 * Each element of each gradient is compared with differences of L, which is summed here from y.
 * Each Hessian block times a random v is compared with differences of the gradient times v.
 * Jvp must be the transpose of Grad: <dy, Jvp(v)> = <Grad(dy), v>, where dy is that of L. */
#include "tests/ops/differences.h"

#include "tests/ops/case.h"
#include "tests/support/random.h"
#include "tests/support/test.h"

#include <math.h>

/* The stencil's own error goes as STEP^4, and that of float32 results as 1e-7 / STEP. */
#define STEP (1.0 / 128)
#define RELATIVE_ERROR 1e-4
/* The two sides differ only by rounding. */
#define TRANSPOSITION_ERROR 4e-6

typedef struct {
    const char *label, *fields;
    Text nodes;
    Tensor *inputs, w;
    int input_count;
    int varied[CASE_INPUTS], count; /* the float32 inputs */
    Tensor v[CASE_INPUTS];
} Problem;

/* The results are y, the gradients, the rows of Hessian blocks, and Jvp(v). */
static void add_derivatives(Problem *p, const char *nodes, const char *of)
{
    Draft draft = draft_create();
    Text wrt = {.scope = test_scope}, outputs = wrt, directions = wrt;
    text_add(&draft.nodes, nodes);
    text_printf(&outputs, "'%s'", of);
    for (int i = 0; i < p->count; i++) {
        text_printf(&wrt, "%s'%c'", i ? ", " : "", 'a' + p->varied[i]);
        text_printf(&outputs, ", 'first:%d'", i);
        text_printf(&directions, "%s'v%d'", i ? ", " : "", i);
    }
    draft_node(&draft, "shifted", "Add", FORMAT("'%s', 'w'", of), NULL);
    draft_node(&draft, "loss", "Square", "'shifted'", NULL);
    draft_node(&draft, "first", "Grad", FORMAT("'loss', [%s]", text_string(&wrt)), NULL);
    for (int i = 0; i < p->count; i++) {
        draft_node(&draft, FORMAT("second%d", i), "Grad",
                   FORMAT("'first:%d', [%s], 'v%d'", i, text_string(&wrt), i), NULL);
        for (int j = 0; j < p->count; j++)
            text_printf(&outputs, ", 'second%d:%d'", i, j);
    }
    draft_node(&draft, "tangent", "Jvp",
               FORMAT("'%s', [%s], [%s]", of, text_string(&wrt), text_string(&directions)), NULL);
    p->nodes = draft.nodes;
    p->fields = FORMAT("'outputs': [%s, 'tangent']", text_string(&outputs));
}

static const Result *evaluate(const Problem *p)
{
    Draft draft = {{test_scope}, p->nodes};
    draft_input(&draft, "w", p->w);
    for (int i = 0; i < p->input_count; i++)
        draft_input(&draft, FORMAT("%c", 'a' + i), p->inputs[i]);
    for (int i = 0; i < p->count; i++)
        draft_input(&draft, FORMAT("v%d", i), p->v[i]);
    return run_request(draft_json(&draft, p->fields));
}

/* An estimate of a derivative, and the size of the terms whose rounding it inherits. */
typedef struct {
    double slope, size;
} Estimate;

/* Quantity 0 is L, and quantity 1 + i is gradient i times v[i]. */
static void accumulate(const Problem *p, const Result *results, int quantity, double weight,
                       Estimate *estimate)
{
    const Tensor *tensor = &results[quantity].tensor;
    for (size_t k = 0; k < tensor_words(tensor); k++) {
        double value = tensor->data[k].f;
        double term =
            quantity ? value * p->v[quantity - 1].data[k].f : pow(value + p->w.data[k].f, 2);
        estimate->slope += weight * term;
        estimate->size = fmax(estimate->size, fabs(term));
    }
}

static void check_element(const Problem *p, const Result *exact, int input, size_t element)
{
    static const double stencil[][2] = {{-2, 1}, {-1, -8}, {1, 8}, {2, -1}};
    float *x = &p->inputs[p->varied[input]].data[element].f, centre = *x;
    Estimate estimates[1 + CASE_INPUTS] = {0};
    for (int s = 0; s < COUNT_OF(stencil); s++) {
        *x = (float)(centre + stencil[s][0] * STEP);
        const Result *results = evaluate(p);
        for (int quantity = 0; quantity <= p->count; quantity++)
            accumulate(p, results, quantity, stencil[s][1] / (12 * STEP), &estimates[quantity]);
    }
    *x = centre;
    for (int quantity = 0; quantity <= p->count; quantity++) {
        double got = exact[1 + quantity * p->count + input].tensor.data[element].f;
        Estimate estimate = estimates[quantity];
        EXPECT(fabs(got - estimate.slope) <=
                   RELATIVE_ERROR * (0.1 + estimate.size + fabs(estimate.slope)),
               "%s: the %s derivative by %c[%zu] is %.7g, but differences give %.7g", p->label,
               quantity ? "second" : "first", 'a' + p->varied[input], element, got, estimate.slope);
    }
}

static void check_transposition(const Problem *p, const Result *exact)
{
    const Tensor *y = &exact->tensor, *tangent = &exact[1 + p->count * (1 + p->count)].tensor;
    if (!EXPECT(shape_equal(&tangent->shape, &y->shape), "%s: Jvp has the wrong shape", p->label))
        return;
    Estimate backward = {0};
    for (int i = 0; i < p->count; i++)
        accumulate(p, exact, 1 + i, 1, &backward);
    double forward = 0;
    for (size_t k = 0; k < tensor_words(y); k++)
        forward += 2 * (tensor_at(y, k) + tensor_at(&p->w, k)) * tensor_at(tangent, k);
    EXPECT(fabs(forward - backward.slope) <= TRANSPOSITION_ERROR * (0.1 + backward.size),
           "%s: <dy, Jvp(v)> is %.7g, but <Grad(dy), v> is %.7g", p->label, forward,
           backward.slope);
}

void expect_derivatives(const char *label, const char *nodes, const char *of, Shape shape,
                        Tensor *inputs, int count)
{
    Problem p = {.label = label, .inputs = inputs, .input_count = count, .w = random_tensor(shape)};
    for (int i = 0; i < count; i++) {
        if (inputs[i].dtype == DT_FLOAT32) {
            p.v[p.count] = random_tensor(inputs[i].shape);
            p.varied[p.count++] = i;
        }
    }
    if (!EXPECT(p.count > 0, "%s: there is no float32 input to vary", label))
        return;
    add_derivatives(&p, nodes, of);
    const Result *exact = evaluate(&p);
    check_transposition(&p, exact);
    for (int i = 0; i < p.count; i++)
        for (size_t element = 0; element < tensor_words(&p.v[i]); element++)
            check_element(&p, exact, i, element);
}
