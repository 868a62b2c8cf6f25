/* Prepares a weight matrix for paired products, and decides whether those are safe with it.
 *
 * A paired product's error is in proportion to the sizes of all the elements that meet in a sum,
 * whether or not they are multiplied together. A plain product is that accurate too if all the
 * weights are of one size, as those of a trained layer are once its rows and columns are scaled. It
 * is far more accurate if many are 0 or nearly so, as in a bank of filters, where a quiet band must
 * not hear a loud one. Such a matrix is not paired. */
#include "engine/compile/balanced.h"
#include "engine/device/paired/paired.h"
#include "engine/device/paired/vector.h"

#include <math.h>

/* Beside the mean size. Of normally distributed weights, 0.25% are that small. */
static const float SMALL = 1.0F / 256;
static const double MOST_SMALL = 0.03, MOST_ZEROS = 1e-4;

typedef struct {
    const float *from; /* [panels, depth, width] */
    float *to, *row_scales, *column_scales, *pair_sums;
    int depth, width, columns;
} Matrix;

/* Of a vector of columns. */
static size_t offset_of(const Matrix *m, int row, int column)
{
    return ((size_t)(column / m->width) * (size_t)m->depth + (size_t)row) * (size_t)m->width +
           (size_t)(column % m->width);
}

#define MAGNITUDE(v) ((Vector)((Mask)(v)&INT32_MAX))

/* Turns sums of sizes into powers of two, of which the greatest is 1. Only zeros get 0. Returns
 * false if that cannot be done. */
static bool make_scales(float *sums, int count)
{
    float greatest = 0;
    for (int i = 0; i < count; i++) {
        if (!isfinite(sums[i]))
            return false;
        greatest = MAX(greatest, sums[i]);
    }
    for (int i = 0; i < count && greatest > 0; i++)
        sums[i] = sums[i] > 0
                      ? MAX(power_of_two_below(MIN(1.5F * (sums[i] / greatest), 1)), 0x1p-60F)
                      : 0;
    return greatest > 0x1p-30F && greatest < 0x1p30F;
}

static void invert(Vector *inverse, const float *scales)
{
    for (int i = 0; i < LANES; i++)
        (*inverse)[i] = scales[i] != 0 ? 1 / scales[i] : 0;
}

static bool find_scales(const Matrix *m)
{
    for (int column = 0; column < m->columns; column += LANES) {
        const float *x = m->from + offset_of(m, 0, column);
        Vector sum = {0};
        for (int row = 0; row < m->depth; row++, x += m->width)
            sum += MAGNITUDE(*(const Vector *)x);
        *(Vector *)(m->column_scales + column) = sum;
    }
    if (!make_scales(m->column_scales, m->columns))
        return false;
    Vector *sums = (Vector *)m->to; /* which is not yet written */
    memset(sums, 0, (size_t)m->depth * sizeof *sums);
    for (int column = 0; column < m->columns; column += LANES) {
        const float *x = m->from + offset_of(m, 0, column);
        Vector inverse;
        invert(&inverse, m->column_scales + column);
        for (int row = 0; row < m->depth; row++, x += m->width)
            sums[row] += MAGNITUDE(*(const Vector *)x) * inverse;
    }
    for (int row = 0; row < m->depth; row++)
        m->row_scales[row] = sum_of_lanes(&sums[row]);
    return make_scales(m->row_scales, m->depth);
}

/* Activations are often all positive, so the products of their pairs would add up to a large sum,
 * which rounds coarsely. With every other pair's first element negated they cancel. */
static void alternate_signs(const Matrix *m)
{
    for (int row = 0; row < m->depth; row++)
        if (row % GROUP_DEPTH < TRIPLES && row % 2)
            m->row_scales[row] = -m->row_scales[row];
}

static int row_at_place(const Matrix *m, int place)
{
    int within = place % GROUP_DEPTH, group = place - within;
    return group + GROUP_DEPTH > m->depth ? place : group + within % 3 * TRIPLES + within / 3;
}

/* Returns the sum of their sizes. */
static float write_columns(const Matrix *m, int column)
{
    const float *from = m->from + offset_of(m, 0, column);
    float *to = m->to + offset_of(m, 0, column);
    int paired = m->depth / GROUP_DEPTH * GROUP_DEPTH;
    Vector inverse, sizes = {0}, pairs = {0}, before = {0};
    invert(&inverse, m->column_scales + column);
    for (int place = 0; place < m->depth; place++, to += m->width) {
        int row = row_at_place(m, place);
        float scale = m->row_scales[row];
        Vector x = *(const Vector *)(from + (size_t)row * (size_t)m->width) * inverse *
                   (scale != 0 ? 1 / scale : 0);
        *(Vector *)to = x;
        sizes += MAGNITUDE(x);
        if (place % 3 == 1 && place < paired)
            pairs += before * x;
        before = x;
        if ((place + 1) % CHUNK_DEPTH == 0 || place + 1 == m->depth) {
            *(Vector *)(m->pair_sums + (size_t)(place / CHUNK_DEPTH) * (size_t)m->columns +
                        column) = pairs;
            pairs = (Vector){0};
        }
    }
    return sum_of_lanes(&sizes);
}

static double count_nonzero(const float *scales, int count)
{
    int nonzero = 0;
    for (int i = 0; i < count; i++)
        nonzero += scales[i] != 0;
    return nonzero;
}

/* Rows and columns of zeros do not count, since their scales of 0 keep them exact. */
static float level_if_safe(const Matrix *m, double sizes)
{
    size_t all = (size_t)m->depth * (size_t)m->columns;
    double live =
        count_nonzero(m->row_scales, m->depth) * count_nonzero(m->column_scales, m->columns);
    float level = (float)(sizes / live);
    Mask small = {0}, zeros = {0};
    for (const float *x = m->to; x < m->to + all; x += LANES) {
        small -= MAGNITUDE(*(const Vector *)x) < level * SMALL;
        zeros -= *(const Vector *)x == 0;
    }
    double counts[2] = {live - (double)all, live - (double)all};
    for (int i = 0; i < LANES; i++) {
        counts[0] += small[i];
        counts[1] += zeros[i];
    }
    return counts[0] <= MOST_SMALL * live && counts[1] <= MOST_ZEROS * live ? level : 0;
}

static double write_all(const Matrix *m)
{
    double sizes = 0;
    for (int column = 0; column < m->columns; column += LANES)
        sizes += write_columns(m, column);
    return sizes;
}

/* Returns the level. */
static float balance(const Matrix *m)
{
    if (find_scales(m)) {
        alternate_signs(m);
        float level = level_if_safe(m, write_all(m));
        if (level > 0)
            return level;
    }
    for (float *scale = m->row_scales; scale < m->pair_sums; scale++)
        *scale = 1;
    write_all(m);
    return 0;
}

void paired_balance(const RoutineCall *call, void *const *tensors, int begin, int end)
{
    int depth = call->options, columns = call->given_rows / depth * call->side;
    Balanced parts = balanced_layout((size_t)depth, (size_t)columns);
    for (size_t i = (size_t)begin; i < (size_t)end; i++) {
        float *to = (float *)tensors[1] + i * parts.end;
        memset(to + parts.row_scales, 0, (parts.end - parts.row_scales) * sizeof(float));
        to[parts.level] = balance(&(Matrix){(const float *)tensors[0] + i * parts.row_scales, to,
                                            to + parts.row_scales, to + parts.column_scales,
                                            to + parts.pair_sums, depth, call->side, columns});
    }
}
