#include "engine/ops/complex.h"

Value complex_product(Graph *g, Value a, Value b)
{
    return (Value){sub(g, mul(g, a.real, b.real), mul(g, a.imag, b.imag)),
                   add(g, mul(g, a.real, b.imag), mul(g, a.imag, b.real))};
}

/* Dividing by |b| twice avoids its square, which may overflow. */
Value complex_quotient(Graph *g, Value a, Value b)
{
    Node *size = apply2(g, FN_hypot, b.real, b.imag);
    Value turned =
        complex_product(g, a, (Value){divide(g, b.real, size), neg(g, divide(g, b.imag, size))});
    return (Value){divide(g, turned.real, size), divide(g, turned.imag, size)};
}

static Node *complex_op(Graph *g, Call *c)
{
    Shape shape = broadcast_shapes(g, c->in[0]->shape, c->in[1]->shape);
    return output_value(c, (Value){broadcast(g, c->in[0], shape), broadcast(g, c->in[1], shape)});
}

static Node *real_part(Graph *g, Call *c)
{
    (void)g;
    return c->in[0];
}

static Node *imaginary_part(Graph *g, Call *c)
{
    return c->imag[0] ? c->imag[0] : like(g, c->in[0], 0);
}

static Node *complex_abs(Graph *g, Call *c)
{
    return apply2(g, FN_hypot, c->in[0], imaginary_part(g, c));
}

// clang-format off
const Op COMPLEX_OPS[] = {
    {"Complex", "A complex64 tensor from its two parts.", complex_op, {{"real", FLOAT}, {"imag", FLOAT}}},
    {"Real", "The real part.", real_part, {{"input", FLOAT | COMPLEX}}},
    {"Imag", "The imaginary part.", imaginary_part, {{"input", FLOAT | COMPLEX}}},
    {"ComplexAbs", "The magnitude.", complex_abs, {{"x", FLOAT | COMPLEX}}},
    {0},
};
// clang-format on
