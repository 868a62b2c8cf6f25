/* The routines for one dtype, Real. Tensors are stored by rows and LAPACK takes columns, so it sees
 * each matrix transposed: a lower triangle is its "U", and a solve from the left is its "R".
 * Matrices up to SMALL_MATRIX take plain loops. */
#include "engine/device/lapack/routines.h"

#include "engine/base/macros.h"

#include <assert.h>
#include <math.h>
#include <string.h>

enum {
    TILE = 16,       /* a transposition works on squares of this side, which stay in the cache */
    GRADIENT_BLOCK = 96, /* columns that Cholesky's gradient undoes at once */
};

#define AT(matrix, stride, i, j) ((matrix)[(size_t)(i) * (size_t)(stride) + (size_t)(j)])
#define SCALAR_OF(value) (&(Real){value})

/* Every (i, j) of a square of side n with j <= i, tile by tile. */
#define OVER_LOWER_TRIANGLE(n)                                                               \
    for (int top = 0; top < (n); top += TILE)                                                      \
        for (int left = 0; left <= top; left += TILE)                                              \
            for (int i = top; i < MIN(top + TILE, n); i++)                                     \
                for (int j = left; j < MIN(left + TILE, i + 1); j++)

static void fill_with_nan(Real *x, int stride, int rows, int columns)
{
    for (int i = 0; i < rows; i++)
        for (int j = 0; j < columns; j++)
            AT(x, stride, i, j) = NAN;
}

/* LAPACK's iterations and pivot searches are not meant for other numbers. */
static bool all_finite(const Real *x, int n)
{
    bool finite = true;
    for (size_t i = 0; i < (size_t)n * (size_t)n; i++)
        finite &= isfinite(x[i]);
    return finite;
}

static void small_cholesky(Real *l, int n)
{
    for (int i = 0; i < n; i++) {
        for (int j = 0; j <= i; j++) {
            Real rest = AT(l, n, i, j);
            for (int k = 0; k < j; k++)
                rest -= AT(l, n, i, k) * AT(l, n, j, k);
            AT(l, n, i, j) = j < i ? rest / AT(l, n, j, j) : rest > 0 ? (Real)sqrt(rest) : NAN;
        }
    }
}

static void cholesky(const Blas *blas, const Real *x, Real *l, int n)
{
    OVER_LOWER_TRIANGLE(n)
    {
        AT(l, n, i, j) = AT(x, n, i, j) / 2 + AT(x, n, j, i) / 2;
    }
    int info = 0;
    if (n <= SMALL_MATRIX)
        small_cholesky(l, n);
    else
        blas->potrf("U", &n, l, &n, &info);
    /* A NaN anywhere reaches the diagonal. */
    for (int i = 0; i < n; i++)
        info |= isnan(AT(l, n, i, i));
    for (int i = 0; i < n; i++) {
        fill_with_nan(&AT(l, n, i, 0), n, 1, info ? i + 1 : 0);
        for (int j = i + 1; j < n; j++)
            AT(l, n, i, j) = 0;
    }
}

/* As undo_cholesky(), with one column for each block. */
static void undo_small_cholesky(const Real *l, Real *d, int n, int stride)
{
    for (int j = n - 1; j >= 0; j--) {
        Real half_reciprocal = 1 / (2 * AT(l, stride, j, j)), corner = AT(d, stride, j, j);
        for (int i = j + 1; i < n; i++) {
            Real pull = 0;
            for (int k = j + 1; k < n; k++)
                pull += AT(d, stride, MAX(i, k), MIN(i, k)) * AT(l, stride, k, j);
            AT(d, stride, i, j) = (AT(d, stride, i, j) - 2 * pull) * half_reciprocal;
            corner -= 2 * AT(d, stride, i, j) * AT(l, stride, i, j);
        }
        AT(d, stride, j, j) = corner * half_reciprocal;
    }
}

/* The lower triangle of d turns from the factor's cotangent into the matrix's. In blocks,
 *
 *     l11 = cholesky(x11)      l21 = x21 inverse(l11')      l22 = cholesky(x22 - l21 l21')
 *
 * and those steps are undone from the last:
 *
 *     d22 = undo(l22, d22)     d21 = (d21 - 2 d22 l21) inverse(l11) / 2
 *     d11 = undo(l11, d11 - 2 d21' l21) */
static void undo_cholesky(const Blas *blas, const Real *l, Real *d, int n, int stride)
{
    if (n <= SMALL_MATRIX) {
        undo_small_cholesky(l, d, n, stride);
        return;
    }
    int first = MIN(ROUND_UP(n / 2, SMALL_MATRIX), GRADIENT_BLOCK), rest = n - first;
    const Real *l21 = &AT(l, stride, first, 0);
    Real *d21 = &AT(d, stride, first, 0), *d22 = d21 + first;
    undo_cholesky(blas, l21 + first, d22, rest, stride);
    blas->symm("R", "U", &first, &rest, SCALAR_OF(-2), d22, &stride, l21, &stride, SCALAR_OF(1),
               d21, &stride);
    blas->trsm("L", "U", "N", "N", &first, &rest, SCALAR_OF(0.5F), l, &stride, d21, &stride);
    blas->gemm("N", "T", &first, &first, &rest, SCALAR_OF(-2), l21, &stride, d21, &stride,
               SCALAR_OF(1), d, &stride);
    undo_cholesky(blas, l, d, first, stride);
}

static void cholesky_gradient(const Blas *blas, const Real *l, const Real *dl, Real *dx, int n)
{
    memcpy(dx, dl, (size_t)n * (size_t)n * sizeof(Real));
    undo_cholesky(blas, l, dx, n, n);
    OVER_LOWER_TRIANGLE(n)
    {
        AT(dx, n, j, i) = AT(dx, n, i, j);
    }
}

/* Some neighbouring columns of a right-hand side, which a solve overwrites. */
typedef struct {
    Real *at;
    int count, stride;
} Columns;

static void small_substitute(const Real *a, int n, int options, Columns x)
{
    bool transposed = options & SOLVE_TRANSPOSED, upward = !(options & SOLVE_UPPER) == transposed;
    for (int step = 0; step < n; step++) {
        int i = upward ? n - 1 - step : step;
        for (int column = 0; column < x.count; column++) {
            Real rest = AT(x.at, x.stride, i, column);
            for (int k = upward ? i + 1 : 0; k < (upward ? n : i); k++)
                rest -= (transposed ? AT(a, n, k, i) : AT(a, n, i, k)) *
                        AT(x.at, x.stride, k, column);
            AT(x.at, x.stride, i, column) =
                options & SOLVE_UNIT_DIAGONAL ? rest : rest / AT(a, n, i, i);
        }
    }
}

static void substitute(const Blas *blas, const Real *a, int n, int options, Columns x)
{
    bool transposed = options & SOLVE_TRANSPOSED;
    Letter triangle = options & SOLVE_UPPER ? "L" : "U";
    Letter diagonal = options & SOLVE_UNIT_DIAGONAL ? "U" : "N";
    if (n <= SMALL_MATRIX)
        small_substitute(a, n, options, x);
    else if (x.count == 1)
        blas->trsv(triangle, transposed ? "N" : "T", diagonal, &n, a, &n, x.at, &x.stride);
    else
        blas->trsm("R", triangle, transposed ? "T" : "N", diagonal, &x.count, &n, SCALAR_OF(1), a,
                   &n, x.at, &x.stride);
}

static void swap(Real *a, Real *b)
{
    Real held = *a;
    *a = *b;
    *b = held;
}

/* As getrf does it, on a matrix that is stored by columns. */
static void small_lu(Real *a, int n, Real *pivots)
{
    for (int j = 0; j < n; j++) {
        int best = j;
        for (int i = j + 1; i < n; i++)
            best = fabs(AT(a, n, j, i)) > fabs(AT(a, n, j, best)) ? i : best;
        pivots[j] = (Real)best;
        for (int column = 0; column < n; column++)
            swap(&AT(a, n, column, j), &AT(a, n, column, best));
        for (int i = j + 1; i < n && AT(a, n, j, j) != 0; i++) {
            Real ratio = AT(a, n, j, i) /= AT(a, n, j, j);
            for (int column = j + 1; column < n; column++)
                AT(a, n, column, i) -= ratio * AT(a, n, column, j);
        }
    }
}

/* Row i was exchanged with row pivots[i]. Those are kept as floats, which kernels may copy. */
static void lu(const Blas *blas, const Real *x, Real *factors, int n)
{
    Real *pivots = &AT(factors, n, n, 0);
    if (!all_finite(x, n)) {
        fill_with_nan(factors, n, n + 1, n);
        return;
    }
    OVER_LOWER_TRIANGLE(n)
    {
        AT(factors, n, i, j) = AT(x, n, j, i);
        AT(factors, n, j, i) = AT(x, n, i, j);
    }
    if (n <= SMALL_MATRIX) {
        small_lu(factors, n, pivots);
        return;
    }
    int info, pivot;
    blas->getrf(&n, &n, factors, &n, pivots, &info);
    for (int i = n - 1; i >= 0; i--) {
        memcpy(&pivot, (const char *)pivots + (size_t)i * sizeof pivot, sizeof pivot);
        pivots[i] = (Real)(MIN(MAX(pivot, 1), n) - 1);
    }
}

static void exchange_rows(const Real *pivots, int n, bool backward, Columns x)
{
    for (int step = 0; step < n; step++) {
        int i = backward ? n - 1 - step : step, other = (int)pivots[i];
        for (int column = 0; column < x.count && other != i; column++)
            swap(&AT(x.at, x.stride, i, column), &AT(x.at, x.stride, other, column));
    }
}

/* Read by rows, the factors are U' in the lower triangle and L' in the upper. */
static void lu_substitute(const Blas *blas, const Real *factors, int n, int options, Columns x)
{
    const int l_transposed = SOLVE_UPPER | SOLVE_UNIT_DIAGONAL;
    const Real *pivots = &AT(factors, n, n, 0);
    if (options & SOLVE_TRANSPOSED) {
        substitute(blas, factors, n, 0, x);
        substitute(blas, factors, n, l_transposed, x);
        exchange_rows(pivots, n, true, x);
    } else {
        exchange_rows(pivots, n, false, x);
        substitute(blas, factors, n, l_transposed | SOLVE_TRANSPOSED, x);
        substitute(blas, factors, n, SOLVE_TRANSPOSED, x);
    }
}

static void solve(const Blas *blas, const RoutineCall *call, const Real *a, const Real *b,
                  Real *result, int block)
{
    int n = call->side, width = CEIL_DIV(call->columns, call->column_blocks), first = block * width;
    Columns x = {result + first, MIN(width, call->columns - first), call->columns};
    for (int i = 0; i < n; i++) {
        if (AT(a, n, i, i) == 0 || isnan(AT(a, n, i, i))) {
            fill_with_nan(x.at, x.stride, n, x.count);
            return;
        }
    }
    for (int i = 0; i < n; i++)
        for (int j = first; j < first + x.count; j++)
            AT(result, x.stride, i, j) = AT(b, x.stride, i, j);
    (call->routine == ROUTINE_LU_SOLVE ? lu_substitute : substitute)(blas, a, n, call->options, x);
}

static void lu_log_determinant(const Real *factors, Real *result, int n)
{
    double total = 0;
    bool negative = false;
    for (int i = 0; i < n; i++) {
        total += log(fabs(AT(factors, n, i, i)));
        negative ^= (AT(factors, n, i, i) < 0) != (AT(factors, n, n, i) != (Real)i);
    }
    result[0] = (Real)total;
    result[1] = isnan(total) ? NAN : total == -INFINITY ? 0.0F : negative ? -1.0F : 1.0F;
}

static void eigh(const Blas *blas, const Real *x, Real *packed, int n)
{
    Real small[(EIGH_WORK_ROWS(SMALL_MATRIX) + EIGH_INT_ROWS) * SMALL_MATRIX];
    Real *values = &AT(packed, n, n, 0), *work = n <= SMALL_MATRIX ? small : values + n;
    int work_length = EIGH_WORK_ROWS(n) * n, ints_length = EIGH_INT_ROWS * n, info = 1;
    OVER_LOWER_TRIANGLE(n)
    {
        AT(packed, n, j, i) = AT(x, n, i, j) / 2 + AT(x, n, j, i) / 2;
    }
    if (all_finite(x, n))
        blas->syevd("V", "L", &n, packed, &n, values, work, &work_length, work + work_length,
                    &ints_length, &info, 1, 1);
    if (info)
        fill_with_nan(packed, n, n + 1, n);
}

void ROUTINE_RUN(const Blas *blas, const Kernel *kernel, void *const *tensors, int begin, int end)
{
    const RoutineCall *call = &kernel->call;
    bool reads_lu = call->routine == ROUTINE_LU_SOLVE || call->routine == ROUTINE_LU_LOG_DET;
    int n = call->side, size = call->result_rows * call->columns;
    for (int item = begin; item < end; item++) {
        int member = item / call->column_blocks;
        const Real *a = &AT((const Real *)tensors[0], (n + reads_lu) * n, member, 0);
        const Real *b = &AT((const Real *)tensors[1], size, member, 0); /* if there is a second */
        Real *y = &AT((Real *)tensors[kernel->binding_count - 1], size, member, 0);
        switch (call->routine) {
        case ROUTINE_CHOLESKY:
            cholesky(blas, a, y, n);
            break;
        case ROUTINE_CHOLESKY_GRADIENT:
            cholesky_gradient(blas, a, b, y, n);
            break;
        case ROUTINE_TRIANGULAR_SOLVE:
        case ROUTINE_LU_SOLVE:
            solve(blas, call, a, b, y, item % call->column_blocks);
            break;
        case ROUTINE_LU:
            lu(blas, a, y, n);
            break;
        case ROUTINE_LU_LOG_DET:
            lu_log_determinant(a, y, n);
            break;
        default:
            assert(call->routine == ROUTINE_EIGH);
            eigh(blas, a, y, n);
        }
    }
}
