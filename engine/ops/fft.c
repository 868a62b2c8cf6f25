/* The discrete Fourier transform in O(n log n) for every length, as stages of small CONTRACTs. */
#include "engine/ops/complex.h"

#include <math.h>

enum { RADIX = 16, LARGEST_PRIME = 61, LONGEST = 1 << 25 };

/* sin(2 pi k / (4 n)) for k in [-2n, 2n]. Whole numbers mirror the angle into the first quarter
 * turn, so the zeros are exact, and values that should cancel are equal. */
static Node *quarter_sine(Graph *g, Node *k, int n)
{
    Node *size = apply(g, FN_abs, k);
    k = mul(g, apply(g, FN_sign, k), minimum(g, size, sub(g, like(g, k, 2 * n), size)));
    return apply(g, FN_sin, scale(g, cast(g, k, DT_FLOAT32), M_PI_2 / n));
}

/* exp(-2 pi i k / n) for k in [0, n). The angle is taken the short way round. */
static Value root_of_unity(Graph *g, Node *k, int n)
{
    k = scale(g, where(g, less(g, like(g, k, n >> 1), k), offset(g, k, -n), k), -4);
    return (Value){quarter_sine(g, sub(g, like(g, k, n), apply(g, FN_abs, k)), n),
                   quarter_sine(g, k, n)};
}

static Node *modulo(Graph *g, Node *x, int n)
{
    return apply2(g, FN_modulo, x, like(g, x, n));
}

static Value reshaped(Graph *g, Value z, Shape shape)
{
    return (Value){reshape(g, z.real, shape), reshape(g, z.imag, shape)};
}

static Value viewed(Graph *g, Value z, IndexMap map)
{
    return (Value){view(g, z.real, &map), view(g, z.imag, &map)};
}

static Value swapped(Value z)
{
    return (Value){z.imag, z.real};
}

/* Transforms the middle axis of [outer, n, inner] by its matrix. */
static Value by_matrix(Graph *g, Value z)
{
    const int *size = z.real->shape.dim;
    Shape square = SHAPE(size[1], size[1]), loop = SHAPE(size[0], size[1], size[2], size[1]);
    Value w = root_of_unity(g, modulo(g, mul(g, iota(g, square, 0), iota(g, square, 1)), size[1]),
                            size[1]);
    IndexMap map_w = map_constant(loop, square), map_y = map_aligned(loop, z.real->shape),
             map_z = map_y;
    map_w.step[0][1] = map_w.step[1][3] = map_z.step[1][3] = 1;
    map_z.step[1][1] = 0;
    Node *parts[2][2];
    for (int i = 0; i < 2; i++)
        for (int j = 0; j < 2; j++)
            parts[i][j] =
                contract(g, i ? w.imag : w.real, &map_w, j ? z.imag : z.real, &map_z, &map_y);
    return (Value){sub(g, parts[0][0], parts[1][1]), add(g, parts[0][1], parts[1][0])};
}

static Value transform(Graph *g, Value z);

/* Cooley and Tukey: transform the columns of n = radix * rest, twist, and transform the rows. */
static Value by_factor(Graph *g, Value z, int radix)
{
    int rows = z.real->shape.dim[0], n = z.real->shape.dim[1], rest = n / radix;
    Shape grid = SHAPE(radix, rest), split = SHAPE(rows, radix, rest);
    z = by_matrix(g, reshaped(g, z, split));
    z = complex_product(g, z, root_of_unity(g, mul(g, iota(g, grid, 0), iota(g, grid, 1)), n));
    z = reshaped(g, transform(g, reshaped(g, z, SHAPE(rows * radix, rest))), split);
    return reshaped(g, (Value){move_axis(g, z.real, 1, 2), move_axis(g, z.imag, 1, 2)},
                    SHAPE(rows, n));
}

/* exp(-pi i k^2 / n). The square is reduced four bits at a time, so that it stays within int32. */
static Value chirp(Graph *g, Node *k, int n)
{
    Node *square = like(g, k, 0);
    for (int unit = 1 << 24; unit > 0; unit >>= 4) {
        Node *digit = modulo(g, apply2(g, FN_floor_divide, k, like(g, k, unit)), 16);
        square =
            unit < n ? modulo(g, add(g, scale(g, square, 16), mul(g, digit, k)), 2 * n) : square;
    }
    return root_of_unity(g, square, 2 * n);
}

/* Bluestein: between two chirps the transform is a convolution, which may be padded to any length.
 */
static Value by_convolution(Graph *g, Value z)
{
    Shape shape = z.real->shape;
    int n = shape.dim[1], length = 1;
    while (length < 2 * n - 1)
        length *= 2;
    Value twist = chirp(g, positions(g, SHAPE(n)), n);
    Node *k = positions(g, SHAPE(1, length)),
         *distance = minimum(g, k, sub(g, like(g, k, length), k));
    Value kernel = chirp(g, minimum(g, distance, like(g, k, n - 1)), n);
    kernel = transform(
        g, (Value){scale(g, kernel.real, 1.0 / length), scale(g, kernel.imag, -1.0 / length)});

    z = viewed(g, complex_product(g, z, twist), map_aligned(SHAPE(shape.dim[0], length), shape));
    z = swapped(transform(g, swapped(complex_product(g, transform(g, z), kernel))));
    return complex_product(g, viewed(g, z, map_aligned(shape, z.real->shape)), twist);
}

/* Transforms the rows of a matrix. With the parts swapped before and after, it goes backward. */
static Value transform(Graph *g, Value z)
{
    Shape shape = z.real->shape;
    int n = shape.dim[1], radix = 1;
    for (int factor = 2; factor <= (radix > 1 ? RADIX : LARGEST_PRIME); factor++)
        radix = n % factor == 0 ? factor : radix;
    if (n <= 1)
        return z;
    if (n <= 2 * RADIX || radix == n)
        return reshaped(g, by_matrix(g, reshaped(g, z, SHAPE(shape.dim[0], n, 1))), shape);
    return radix > 1 ? by_factor(g, z, radix) : by_convolution(g, z);
}

/* The value of each row that is finite and constant, and 0 for the others, as a column. */
static Node *level_of(Graph *g, Node *rows)
{
    Node *first = detach(g, slice_axis(g, rows, 1, 0, 1));
    Node *level = reduce(g, FN_minimum, equal(g, rows, first), AXIS(1));
    return only_if(g, logical_and(g, level, apply(g, FN_is_finite, first)), first);
}

/* A constant row, such as one of silence, has one bin. Rounding would leave noise in the others,
 * whose magnitudes would then have slopes of full size. So its level goes round the transform. */
static Value transform_exact_for_constants(Graph *g, Value z)
{
    Shape shape = z.real->shape;
    Value level = {level_of(g, z.real), level_of(g, z.imag)};
    z = transform(g, (Value){sub(g, z.real, level.real), sub(g, z.imag, level.imag)});
    Node *first_bin = is_zero(g, iota(g, shape, 1));
    return (Value){add(g, z.real, only_if(g, first_bin, scale(g, level.real, shape.dim[1]))),
                   add(g, z.imag, only_if(g, first_bin, scale(g, level.imag, shape.dim[1])))};
}

static Node *fft(Graph *g, Call *c)
{
    Shape shape = input_of_rank(c, 0, 1, MAX_RANK)->shape;
    int n = shape.dim[shape.rank - 1];
    require(c, n <= LONGEST, ERR_LIMIT_EXCEEDED, "a transform may have at most %d points", LONGEST);
    Value z = {c->in[0], c->imag[0] ? c->imag[0] : like(g, c->in[0], 0)};
    if (z.real->size == 0 || z.real->dtype != DT_FLOAT32) /* float64 is refused there */
        return output_value(c, z);
    z = reshaped(g, z, SHAPE(c->in[0]->size / n, n));
    bool inverse = c->op->variant;
    z = transform_exact_for_constants(g, inverse ? swapped(z) : z);
    if (inverse)
        z = (Value){divide(g, z.imag, like(g, z.imag, n)), divide(g, z.real, like(g, z.real, n))};
    return output_value(c, reshaped(g, z, shape));
}

// clang-format off
const Op FFT_OPS[] = {
    {"FFT", "The discrete Fourier transform along the last axis, of any length.", fft, {{"input", FLOAT | COMPLEX}}, .variant = false},
    {"IFFT", "The inverse of FFT.", fft, {{"input", FLOAT | COMPLEX}}, .variant = true},
    {0},
};
// clang-format on
