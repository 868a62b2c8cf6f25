/* Defines BLOCKS, for vectors of VECTOR_BYTES. The C compiler vectorises each loop over a chunk. */
#ifdef __clang__
#pragma clang diagnostic ignored "-Wpass-failed" /* sanitizers keep loops scalar */
#endif

#include "engine/device/interpreter/blocks.h"

#include "engine/graph/scalar_functions.h"
#include "shaders/native/dot.inc"

#if VECTOR_BYTES == 64 || defined __aarch64__
#define REGISTERS 32
#else
#define REGISTERS 16
#endif

#ifdef __clang__
#define ALONG_CHUNK _Pragma("clang loop vectorize(assume_safety) unroll(disable)") for (int i = 0; i < CHUNK; i++)
#else
#define ALONG_CHUNK _Pragma("GCC ivdep") _Pragma("GCC unroll 1") for (int i = 0; i < CHUNK; i++)
#endif
#define UNROLLED _Pragma("GCC unroll 8")

// NOLINTBEGIN(bugprone-macro-parentheses): these macros take types

/* `formula` is over a[i], b[i] and c[i], of which the last two have one type. */
#define ELEMENTWISE(name, A, B, formula)                                                           \
    static void name(void *out, const Stream *in, int count)                                       \
    {                                                                                              \
        const A *a = in[0].at;                                                                     \
        const B *b = in[1].at, *c = in[2].at;                                                      \
        const int steps[] = {in[0].step, in[1].step, in[2].step};                                  \
        for (int done = 0; done < count; done += CHUNK) {                                          \
            ALONG_CHUNK((__typeof__((void)0, formula) *)out + done)[i] = formula;                  \
            a += steps[0], b += steps[1], c += steps[2];                                           \
        }                                                                                          \
    }

/* By a row's letter for its operands, each of its types with the function's suffix and the dtype. */
#define TYPES_F(each, ...) each(float, , DT_FLOAT32, __VA_ARGS__)
#define TYPES_I(each, ...) each(int, , DT_INT32, __VA_ARGS__)
#define TYPES_f(each, ...) TYPES_F(each, __VA_ARGS__) each(float64, _float64, DT_FLOAT64, __VA_ARGS__)
#define TYPES_i(each, ...)                                                                         \
    TYPES_I(each, __VA_ARGS__)                                                                     \
    each(int64, _int64, DT_INT64, __VA_ARGS__) each(uint64, _uint64, DT_UINT64, __VA_ARGS__)

#define CALL_OF_ONE(T, suffix, dtype, name) ELEMENTWISE(call_##name##_##T, T, T, fn_##name##suffix(a[i]))
#define CALL_OF_TWO(T, suffix, dtype, name) ELEMENTWISE(call_##name##_##T, T, T, fn_##name##suffix(a[i], b[i]))
#define UNARY(name, result, operand, ...) TYPES_##operand(CALL_OF_ONE, name)
#define BINARY(name, result, operand, ...) TYPES_##operand(CALL_OF_TWO, name)
#include "engine/graph/functions.def"

/* A double divides 32 bits exactly, and unlike an integer it does so in vectors. */
FN uint quotient(uint a, uint b)
{
    return (uint)(int64)((float64)a / (float64)(b + !b));
}

ELEMENTWISE(term, uint, uint, a[i] + b[i] * c[i])
ELEMENTWISE(divided, uint, uint, quotient(a[i], b[i]))
ELEMENTWISE(rest, uint, uint, a[i] - quotient(a[i], b[i]) * b[i])
ELEMENTWISE(below, uint, uint, (int)(a[i] < b[i]))
ELEMENTWISE(nonzero, uint, uint, (int)(a[i] != 0))
ELEMENTWISE(both_hold, int, int, a[i] & b[i])
ELEMENTWISE(pick_32, int, uint, pick_uint(a[i], b[i], c[i]))
ELEMENTWISE(pick_64, int, uint64, pick_uint64(a[i], b[i], c[i]))
ELEMENTWISE(multiply_add_32, float, float, a[i] * b[i] + c[i])
ELEMENTWISE(multiply_add_64, float64, float64, a[i] * b[i] + c[i])

/* A long row is dealt out to a chunk of totals, which are then folded in halves. */
#define FOLD(T, suffix, dtype, name)                                                               \
    static void fold_##name##_##T(void *totals, const void *terms, int rows, int length)           \
    {                                                                                              \
        const T *x = terms;                                                                        \
        for (T *total = totals; rows > 0; rows--, total++, x += length) {                          \
            T sum = *total, parts[CHUNK];                                                          \
            int done = length - length % CHUNK;                                                    \
            if (done) {                                                                            \
                ALONG_CHUNK parts[i] = x[i];                                                       \
                for (int k = CHUNK; k < done; k += CHUNK)                                          \
                    ALONG_CHUNK parts[i] = fn_##name##suffix(parts[i], x[k + i]);                  \
                UNROLLED for (int half = CHUNK / 2; half > 0; half /= 2)                           \
                    for (int i = 0; i < half; i++)                                                 \
                        parts[i] = fn_##name##suffix(parts[i], parts[half + i]);                   \
                sum = fn_##name##suffix(sum, parts[0]);                                            \
            }                                                                                      \
            for (; done < length; done++)                                                          \
                sum = fn_##name##suffix(sum, x[done]);                                             \
            *total = sum;                                                                          \
        }                                                                                          \
    }

#define REDUCTIONS(each)                                                                           \
    TYPES_f(each, add) TYPES_f(each, multiply) TYPES_f(each, maximum) TYPES_f(each, minimum)       \
    TYPES_i(each, add_int) TYPES_i(each, multiply_int) TYPES_i(each, maximum_int) TYPES_i(each, minimum_int)
REDUCTIONS(FOLD)

/* Tiles of `height` rows by some vectors stay in registers for the whole depth. The last repeats a
 * row rather than be shorter. Both sizes are constants wherever this is inlined. */
#define MULTIPLY(N, T, add_product)                                                                \
    typedef T Vector_##N __attribute__((vector_size(VECTOR_BYTES), aligned(4), may_alias));        \
    FN void tiles_##N(T *sums, const Rows *a, int top, int end, const T *panel, int width,         \
                      int height, int vectors)                                                     \
    {                                                                                              \
        for (long length = a->length; top < end; top += height) {                                  \
            const T *row[8], *b = panel;                                                           \
            Vector_##N tile[8][4];                                                                 \
            UNROLLED for (int r = 0; r < height; r++)                                              \
                UNROLLED for (int j = 0; j < vectors; j++) tile[r][j] = (Vector_##N){0};           \
            for (int run = 0; run < a->runs; run++) {                                              \
                UNROLLED for (int r = 0; r < height; r++)                                          \
                    row[r] = a->starts[run][MIN(top + r, end - 1)];                                \
                for (long k = 0; k < length; k++, b += width)                                      \
                    UNROLLED for (int r = 0; r < height; r++)                                      \
                        UNROLLED for (int j = 0; j < vectors; j++)                                 \
                            add_product(tile[r][j], row[r][k], ((const Vector_##N *)b)[j]);        \
            }                                                                                      \
            UNROLLED for (int r = 0; r < height; r++)                                              \
                UNROLLED for (int j = 0; j < vectors; j++)                                         \
                    ((Vector_##N *)(sums + (long)MIN(top + r, end - 1) * width))[j] = tile[r][j];  \
        }                                                                                          \
    }                                                                                              \
    FN void strip_##N(T *sums, const Rows *a, const T *panel, int width, int vectors)              \
    {                                                                                              \
        int height = MIN((REGISTERS - 1) / vectors - 1, 8), rows = a->count;                       \
        int tall = rows % height > 2 ? rows : rows - rows % height;                                \
        tiles_##N(sums, a, 0, tall, panel, width, height, vectors);                                \
        tiles_##N(sums, a, tall, rows, panel, width, 1, vectors);                                  \
    }                                                                                              \
    static void multiply_##N(void *sums, const Rows *a, const void *panel, int width)              \
    {                                                                                              \
        const int lanes = VECTOR_BYTES / sizeof(T);                                                \
        for (int column = 0, vectors; column < width; column += vectors * lanes) {                 \
            T *to = (T *)sums + column;                                                            \
            const T *b = (const T *)panel + column;                                                \
            vectors = MIN((width - column) / lanes, REGISTERS == 32 ? 4 : 3);                      \
            if (vectors == 4)                                                                      \
                strip_##N(to, a, b, width, 4);                                                     \
            else if (vectors == 3)                                                                 \
                strip_##N(to, a, b, width, 3);                                                     \
            else if (vectors == 2)                                                                 \
                strip_##N(to, a, b, width, 2);                                                     \
            else                                                                                   \
                strip_##N(to, a, b, width, 1);                                                     \
        }                                                                                          \
    }

#define ADD_PRODUCT(sum, a, b) sum += (a) * (b)
#define ADD_WORD_PRODUCT(sum, a, b) ADD_BYTE_PRODUCTS(sum, (Vector_bytes){0} + (a), b)

// NOLINTEND(bugprone-macro-parentheses)

/* Integers are unsigned, so that they wrap. */
MULTIPLY(float, float, ADD_PRODUCT)
MULTIPLY(float64, float64, ADD_PRODUCT)
MULTIPLY(uint32_t, uint32_t, ADD_PRODUCT)
MULTIPLY(uint64, uint64, ADD_PRODUCT)
MULTIPLY(bytes, uint32_t, ADD_WORD_PRODUCT)

static void count_up(uint32_t *out, const uint32_t *starts, int rows, int lanes, uint32_t step)
{
    for (int r = 0; r < rows; r++, out += lanes)
        for (int k = 0; k < lanes; k += CHUNK)
            ALONG_CHUNK out[k + i] = starts[r] + (uint32_t)(k + i) * step;
}

/* The last chunk of a row moves back to end with it. */
static void copy_rows(uint32_t *out, const uint32_t *x, const uint32_t *starts, int rows, int lanes)
{
    for (int r = 0; r < rows; r++, out += lanes) {
        const uint32_t *row = x + (int32_t)starts[r];
        if (lanes < CHUNK)
            memcpy(out, row, (size_t)lanes * sizeof *out);
        for (int k = 0; lanes >= CHUNK && k < lanes; k += CHUNK) {
            int first = MIN(k, lanes - CHUNK);
            ALONG_CHUNK out[first + i] = row[first + i];
        }
    }
}

#define CALL_ENTRY(T, suffix, dtype, name) [FN_##name][dtype] = call_##name##_##T,
#define FOLD_ENTRY(T, suffix, dtype, name) [FN_##name][dtype] = fold_##name##_##T,

const Blocks BLOCKS = {
    VECTOR_BYTES / 4,
    REGISTERS,
    .calls = {
#define UNARY(name, result, operand, ...) TYPES_##operand(CALL_ENTRY, name)
#define BINARY UNARY
#include "engine/graph/functions.def"
    },
    .others = {
        [DO_TERM][DT_INT32] = term,
        [DO_QUOTIENT][DT_INT32] = divided,
        [DO_REST][DT_INT32] = rest,
        [DO_BELOW][DT_INT32] = below,
        [DO_NONZERO][DT_INT32] = nonzero,
        [DO_BOTH][DT_INT32] = both_hold,
        [DO_PICK] = {[DT_INT32] = pick_32, [DT_FLOAT32] = pick_32, [DT_INT64] = pick_64,
                     [DT_UINT64] = pick_64, [DT_FLOAT64] = pick_64},
        [DO_MULTIPLY_ADD] = {[DT_FLOAT32] = multiply_add_32, [DT_FLOAT64] = multiply_add_64},
    },
    .folds = {REDUCTIONS(FOLD_ENTRY)},
    .multiply = {[DT_FLOAT32] = multiply_float, [DT_FLOAT64] = multiply_float64,
                 [DT_INT32] = multiply_uint32_t, [DT_INT64] = multiply_uint64,
                 [DT_UINT64] = multiply_uint64},
    .multiply_bytes = multiply_bytes,
    .count_up = count_up,
    .copy_rows = copy_rows,
};
