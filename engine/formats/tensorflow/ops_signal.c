/* Complex numbers and Fourier transforms. */
#include "engine/formats/tensorflow/graph_row.h"

/* There is no complex128. A graph that asks for it is refused, unless it is that of a stored model,
 * which goes on in complex64. */
static Node *complex_part(Graph *g, Lowering *l, int input)
{
    Node *x = lowering_input(l, input);
    return graph_node_of(l)->context->lenient ? cast(g, x, DT_FLOAT32) : x;
}

static Node *complex_op(Graph *g, Lowering *l)
{
    Value parts[] = {{complex_part(g, l, 0)}, {complex_part(g, l, 1)}};
    l->outputs = row_apply(l, (ValueList){parts, COUNT_OF(parts)}, NO_ATTRS);
    return NULL;
}

static Node *conjugate(Graph *g, Lowering *l)
{
    as_written(g, l);
    if (l->outputs.count && l->outputs.at[0].imag)
        l->outputs.at[0].imag = neg(g, l->outputs.at[0].imag);
    return NULL;
}

static Node *angle(Graph *g, Call *c)
{
    return apply2(g, FN_atan2, c->imag[0] ? c->imag[0] : like(g, c->in[0], 0), c->in[0]);
}

static Value transformed(Lowering *l, const char *op, Value z)
{
    return lowering_call(l, op, &z, 1, NO_ATTRS).at[0];
}

/* Along each of the last two axes in turn. */
static Node *planar_fft(Graph *g, Lowering *l)
{
    int last = lowering_input(l, 0)->shape.rank - 1;
    require(l, last >= 1, ERR_SHAPE_MISMATCH, "the input must have at least 2 axes");
    Value z = l->in[0];
    for (int pass = 0; pass < 2; pass++) {
        z = transformed(l, row_of(l)->op, z);
        z = (Value){move_axis(g, z.real, last, last - 1), move_axis(g, z.imag, last, last - 1)};
    }
    PUSH(l->scope, l->outputs, z);
    return NULL;
}

/* Returns 0 if the length is still to be fetched. */
static int transform_length(Graph *g, Lowering *l)
{
    require(l, lowering_input(l, 0)->shape.rank > 0 && lowering_input(l, 1)->size == 1,
            ERR_INVALID_MODEL, "it needs a signal and one length");
    const Word *length = known_value(g, l->host, cast(g, lowering_input(l, 1), DT_INT32));
    require(l, !length || length->i > 0, ERR_INVALID_MODEL, "the length must be positive");
    return length ? length->i : 0;
}

static Node *real_fft(Graph *g, Lowering *l)
{
    int n = transform_length(g, l);
    if (n == 0)
        return NULL;
    Value z = transformed(l, "FFT", (Value){with_length(g, complex_part(g, l, 0), n)});
    PUSH(l->scope, l->outputs,
         (Value){with_length(g, z.real, n / 2 + 1), with_length(g, z.imag, n / 2 + 1)});
    return NULL;
}

/* Each frequency between the ends also stands for its mirror image, so it counts twice. */
static Node *inverse_real_fft(Graph *g, Lowering *l)
{
    int n = transform_length(g, l);
    if (n == 0)
        return NULL;
    require(l, l->in[0].imag, ERR_DTYPE_MISMATCH, "the input must be complex64");
    Node *twice = scale(g, positions(g, SHAPE(n)), 2), *length = like(g, twice, n);
    Node *copies =
        add(g, cast(g, less_equal(g, twice, length), DT_FLOAT32),
            cast(g, logical_and(g, is_positive(g, twice), less(g, twice, length)), DT_FLOAT32));
    Value z = {mul(g, with_length(g, l->in[0].real, n), copies),
               mul(g, with_length(g, l->in[0].imag, n), copies)};
    return transformed(l, "IFFT", z).real;
}

// clang-format off
const GraphOp GRAPH_SIGNAL_OPS[] = {
    {"Complex", 2, .lower = complex_op},
    {"Real", 1}, {"Imag", 1}, {"ComplexAbs", 1},
    {"Angle", 1, OWN(angle, {{"input", FLOAT | COMPLEX}})},
    {"Conj", 1, .op = "Identity", .lower = conjugate},
    {"ConjugateTranspose", 2, {{"perm", FROM_INPUT(1)}}, "Transpose", conjugate},

    {"FFT", 1}, {"IFFT", 1},
    {"FFT2D", 1, .op = "FFT", .lower = planar_fft},
    {"IFFT2D", 1, .op = "IFFT", .lower = planar_fft},
    {"RFFT", 2, .lower = real_fft},
    {"IRFFT", 2, .lower = inverse_real_fft},
    {0},
};
// clang-format on
