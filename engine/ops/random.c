/* Random numbers are a function of a key and of each element's position, so they need no state and
 * fuse like any arithmetic. */
#include "engine/graph/sequence.h"
#include "engine/ops/attrs.h"
#include "engine/ops/host.h"

#include <math.h>
#include <string.h>

static Node *scramble(Graph *g, Node *counter, Node *key)
{
    return apply2(g, FN_scramble, counter, key);
}

static Node *integer(Graph *g, int32_t value)
{
    return fill(g, DT_INT32, SCALAR, value);
}

static Node *random_key(Graph *g, Call *c)
{
    Node *key;
    if (attr(c, "seed")) {
        double seed = attr_number(c, "seed");
        int32_t halves[2];
        memcpy(halves, &seed, sizeof halves);
        key = scramble(g, integer(g, halves[0]), integer(g, halves[1]));
    } else {
        key = scramble(g, integer(g, c->host->unseeded++), c->host->entropy);
    }
    return scramble(g, c->host->step, key);
}

/* Multiples of 2^-count in [0, 1), for a count below 32. */
static Node *random_fraction(Graph *g, Node *key, DType dtype, Shape shape, int count)
{
    Node *bits = apply2(g, FN_bitwise_and, scramble(g, positions(g, shape), key),
                        integer(g, (1 << count) - 1));
    return scale(g, cast(g, bits, dtype), ldexp(1, -count));
}

/* In [0, 1), with as many random bits as the dtype has digits, so that none rounds up to 1. */
static Node *uniform(Graph *g, Node *key, DType dtype, Shape shape)
{
    enum { HALF_DIGITS = 11, BFLOAT_DIGITS = 8 };
    int digits = dtype == DT_FLOAT16    ? HALF_DIGITS
                 : dtype == DT_BFLOAT16 ? BFLOAT_DIGITS
                                        : FLT_MANT_DIG;
    Node *x = cast(g, random_fraction(g, key, DTYPES[dtype].held_as, shape, digits), dtype);
    if (dtype != DT_FLOAT64)
        return x;
    Node *rest =
        random_fraction(g, scramble(g, integer(g, 2), key), dtype, shape, DBL_MANT_DIG - digits);
    return add(g, x, scale(g, rest, ldexp(1, -digits)));
}

static Node *random_uniform(Graph *g, Call *c)
{
    DType dtype = attr_float_dtype(c, "dtype");
    return uniform(g, random_key(g, c), dtype, attr_shape(c, "shape"));
}

/* The transform of Box and Muller. */
static Node *random_normal(Graph *g, Call *c)
{
    DType dtype = attr_float_dtype(c, "dtype"), held = DTYPES[dtype].held_as;
    Shape shape = attr_shape(c, "shape");
    Node *key = random_key(g, c), *other_key = scramble(g, integer(g, 1), key);
    Node *radius =
        apply(g, FN_sqrt, scale(g, apply(g, FN_log1p, neg(g, uniform(g, key, held, shape))), -2));
    Node *angle = scale(g, uniform(g, other_key, held, shape), 2 * M_PI);
    return cast(g, mul(g, radius, apply(g, FN_cos, angle)), dtype);
}

static Node *multinomial(Graph *g, Call *c)
{
    Node *x = input_of_rank(c, 0, 1, 2);
    int last = x->shape.rank - 1, classes = x->shape.dim[last];
    require(c, classes > 0, ERR_SHAPE_MISMATCH, "logits must have at least one class");
    Shape shape = shape_inserting(g, shape_without(x->shape, AXIS(last)), last,
                                  attr_at_least(c, "numSamples", 0));
    x = around(g, x, last, last + 1);
    if (!attr_bool(c, "normalized"))
        x = apply(g, FN_exp, sub(g, x, reduce(g, FN_maximum, x, AXIS(1))));
    Node *bounds = squeeze(g, running_sum(g, x), AXIS(2)),
         *total = slice_axis(g, bounds, 1, classes - 1, 1);
    Node *draws = mul(
        g, uniform(g, random_key(g, c), x->dtype, SHAPE(x->shape.dim[0], shape.dim[last])), total);
    return reshape(g, count_below(g, slice_axis(g, bounds, 1, 0, classes - 1), draws, true), shape);
}

#define SEED                                                                                       \
    {                                                                                              \
        "seed", ATTR_NUMBER, MAY_BE_ABSENT                                                         \
    }

// clang-format off
const Op RANDOM_OPS[] = {
    {"RandomUniform", "Random numbers from 0 to below 1.", random_uniform, .attrs = {{"shape", ATTR_INTS}, SEED, {"dtype", ATTR_STRING, MAY_BE_ABSENT}}},
    {"RandomStandardNormal", "Normal random numbers with mean 0 and variance 1.", random_normal, .attrs = {{"shape", ATTR_INTS}, SEED, {"dtype", ATTR_STRING, MAY_BE_ABSENT}}},
    {"Multinomial", "Draws classes for each row of logits, or of probabilities if normalized.", multinomial, {{"logits", FLOAT}},
     {{"numSamples", ATTR_INT}, SEED, {"normalized", ATTR_BOOL, OR_FLAG(false)}}},
    {0},
};
// clang-format on
