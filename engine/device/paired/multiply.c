/* AMD's cores have two pipes that multiply and add, and two more that only add, which a plain
 * product leaves idle. Winograd's rule for inner products (1968) gives them work:
 *
 *     a0 b0 + a1 b1  =  (a0 + b1) (a1 + b0)  -  a0 a1  -  b0 b1
 *
 * The last two terms are summed once for a row of a and once for a column of b, and not for each
 * result. With one plain term after each such pair, three terms take two additions and two
 * multiply-adds, so all four pipes are busy and the product is up to 1.5 times as fast.
 *
 * The sums a0 + b1 keep the digits of both only if they are alike in size. So the weights are
 * balanced beforehand (balance.c), and each row of a is scaled to their level by a power of two.
 * Where the weights are unsuitable, or a row is zero, extreme or not finite, all terms are plain.
 *
 * A block of a's rows is copied a chunk of the depth at a time, and meets each panel of b. The
 * kernel's routines, compiled or interpreted, give the elements of a and finish the sums. */
#include "engine/compile/balanced.h"
#include "engine/device/paired/paired.h"
#include "engine/device/paired/vector.h"

#include <math.h>

enum {
    STRIDE = CHUNK_DEPTH + LANES, /* so that rows fall on different cache sets */
    MOST_VECTORS = 3,
    MOST_TILE_ROWS = 8,
    BLOCK_COLUMNS = 768,
    LINE = 64,
    FETCHES = 2, /* for each three vectors of b that a tile reads */
};

typedef struct {
    float scale; /* that undoes the scaling */
    float pairs; /* the sum of a0 a1 */
    bool paired;
} Row;

/* Some rows of a chunk, and one panel. */
typedef struct {
    const float *a;
    const Row *rows;
    const Vector *b, *pair_sums;
    const Vector *column_scales; /* NULL before the last chunk */
    Vector *sums;
    int depth;
    bool adds;         /* to the sums of earlier chunks */
    const char *ahead; /* to fetch, */
    int step;          /* so many bytes at a time */
} Tile;

static Row prepare_row(float *a, const float *row_scales, int depth, float level)
{
    Vector *x = (Vector *)a, squares = {0}, pairs = {0};
    int vectors = CEIL_DIV(depth, LANES);
    for (int k = depth; k < vectors * LANES; k++)
        a[k] = 0;
    for (int v = 0; v < vectors; v++) {
        x[v] *= ((const Vector *)row_scales)[v];
        squares += x[v] * x[v];
    }
    float size = sqrtf(sum_of_lanes(&squares) / (float)depth);
    if (!(level > 0 && size > 0x1p-50F && size < 0x1p50F))
        return (Row){1};
    float scale = power_of_two_below(size / level * 1.125F), inverse = 1 / scale;
    int v = 0;
    for (; (v + 3) * LANES <= depth; v += 3) {
        UNROLLED for (int i = v; i < v + 3; i++) x[i] *= inverse;
        pairs += x[v] * x[v + 1];
    }
    for (; v < vectors; v++)
        x[v] *= inverse;
    return (Row){scale, sum_of_lanes(&pairs), true};
}

#define EACH_SUM UNROLLED for (int i = 0; i < rows; i++) UNROLLED for (int j = 0; j < vectors; j++)

INLINED void multiply_tile(const Tile *t, int rows, int vectors, bool paired)
{
    Vector sums[MOST_TILE_ROWS][MOST_VECTORS];
    EACH_SUM sums[i][j] = paired ? -t->rows[i].pairs - t->pair_sums[j] : (Vector){0};
    const Vector *b = t->b;
    const float *a = t->a, *end = a + t->depth;
    const char *ahead = t->ahead;
    for (ptrdiff_t step = t->step; a + GROUP_DEPTH <= end; a += GROUP_DEPTH - TRIPLES) {
        _Pragma("GCC unroll 1") for (int n = 0; n < TRIPLES; n++, a++, b += 3 * vectors)
        {
            UNROLLED for (int j = 0; j < FETCHES * vectors; j++)
                __builtin_prefetch(ahead += step, 0, 2);
            if (paired) {
                EACH_SUM sums[i][j] +=
                    (a[i * STRIDE] + b[vectors + j]) * (a[i * STRIDE + TRIPLES] + b[j]);
            } else {
                EACH_SUM sums[i][j] += a[i * STRIDE] * b[j];
                EACH_SUM sums[i][j] += a[i * STRIDE + TRIPLES] * b[vectors + j];
            }
            EACH_SUM sums[i][j] += a[i * STRIDE + 2 * TRIPLES] * b[2 * vectors + j];
        }
    }
    for (; a < end; a++, b += vectors)
        EACH_SUM sums[i][j] += a[i * STRIDE] * b[j];
    if (t->adds)
        EACH_SUM sums[i][j] = sums[i][j] * t->rows[i].scale + t->sums[i * vectors + j];
    else
        EACH_SUM sums[i][j] *= t->rows[i].scale;
    if (t->column_scales)
        EACH_SUM sums[i][j] *= t->column_scales[j];
    Vector *out = t->sums;
    EACH_SUM out[i * vectors + j] = sums[i][j];
}

// clang-format off
#define TILES(X) \
    X(1, 2) X(2, 2) X(3, 2) X(4, 2) X(5, 2) X(6, 2) X(7, 2) X(8, 2) \
    X(1, 3) X(2, 3) X(3, 3) X(4, 3) X(5, 3) X(6, 3)
// clang-format on
#define DEFINE_TILE(rows, vectors)                                                                 \
    static void tile_##rows##_##vectors(const Tile *t, bool paired)                                \
    {                                                                                              \
        if (paired)                                                                                \
            multiply_tile(t, rows, vectors, true);                                                 \
        else                                                                                       \
            multiply_tile(t, rows, vectors, false);                                                \
    }
#define LIST_TILE(rows, vectors) [vectors][rows] = tile_##rows##_##vectors,
TILES(DEFINE_TILE)

/* Some rows of one product, across some of its panels. */
typedef struct {
    const Layout *layout;
    PieceWork *work;
    void *context;
    int piece_rows;
    const float *b;
    Balanced parts;
    int batch, top, rows, first_panel, end_panel;
    Row prepared[PAIRED_BLOCK_ROWS];
    _Alignas(64) float a[PAIRED_BLOCK_ROWS * STRIDE],
        sums[(PAIRED_BLOCK_ROWS + 1) *
             BLOCK_COLUMNS]; /* with a row more, as the interpreter reads ahead */
} Block;

static void copy_chunk(Block *block, int first, int depth)
{
    enum { AT_ONCE = 16 }; /* rows, which stay in the first cache */
    int run = block->layout->product.a_run;
    for (int k = 0; k < depth; k += LANES)
        __builtin_prefetch(block->b + block->parts.row_scales + first + k);
    __builtin_prefetch(block->b + block->parts.level);
    for (int top = 0; top < block->rows; top += AT_ONCE) {
        float *a = block->a + (ptrdiff_t)top * STRIDE;
        Piece piece = {block->batch, block->top + top, MIN(block->rows - top, AT_ONCE),
                       .stride = STRIDE};
        for (int k = 0; k < depth; k += piece.lanes) {
            piece.part = (first + k) / run;
            piece.first_lane = (first + k) % run;
            piece.lanes = MIN(run - piece.first_lane, depth - k);
            piece.data = a + k;
            block->work(block->context, &piece);
        }
        for (int i = 0; i < piece.rows; i++)
            block->prepared[top + i] =
                prepare_row(a + (ptrdiff_t)i * STRIDE, block->b + block->parts.row_scales + first,
                            depth, block->b[block->parts.level]);
    }
}

static const float *panel_chunk(const Block *block, int panel, int first)
{
    const __typeof__(block->layout->product) *p = &block->layout->product;
    return block->b + ((ptrdiff_t)panel * p->depth + first) * p->width;
}

/* What will be read after this chunk of this panel. */
static const float *next_chunk(const Block *block, int panel, int first, bool last)
{
    if (panel + 1 < block->end_panel)
        return panel_chunk(block, panel + 1, first);
    if (!last)
        return panel_chunk(block, block->first_panel, first + CHUNK_DEPTH);
    return panel + 1 < block->layout->product.panels ? panel_chunk(block, panel + 1, 0)
                                                     : block->b + block->parts.end;
}

/* The rows are shared out evenly among as few tiles as can hold them. Each tile fetches its share
 * of what `ahead` points to, which is as long as the panel. */
static void multiply_panel(const Block *block, Tile t, int panel)
{
    const __typeof__(block->layout->product) *p = &block->layout->product;
    int rows = block->rows, vectors = p->width / LANES;
    Piece done = {block->batch,
                  block->top,
                  0,
                  true,
                  panel,
                  0,
                  MIN(p->width, p->columns - panel * p->width),
                  p->width,
                  (float *)t.sums};
    static void (*const tiles[MOST_VECTORS + 1][MOST_TILE_ROWS + 1])(const Tile *,
                                                                     bool) = {TILES(LIST_TILE)};
    int count = CEIL_DIV(rows, vectors == 2 ? 8 : 6), least = rows / count, taller = rows % count;
    t.step = MIN(CEIL_DIV(3 * LINE, FETCHES * count), LINE);
    for (int tile = 0; tile < count; tile++) {
        int height = least + (tile < taller);
        bool paired = true;
        for (int i = 0; i < height; i++)
            paired &= t.rows[i].paired;
        tiles[vectors][height](&t, paired);
        t.a += (ptrdiff_t)height * STRIDE;
        t.rows += height;
        t.sums += (ptrdiff_t)height * vectors;
        t.ahead += (ptrdiff_t)t.step * FETCHES * vectors * (t.depth / 3);
        done.rows += height;
        if (t.column_scales && (done.rows >= block->piece_rows || tile + 1 == count)) {
            block->work(block->context, &done);
            done.top += done.rows;
            done.rows = 0;
            done.data = (float *)t.sums;
        }
    }
}

static void multiply_chunk(Block *block, int first, int depth)
{
    const __typeof__(block->layout->product) *p = &block->layout->product;
    bool last = first + depth == p->depth;
    for (int panel = block->first_panel; panel < block->end_panel; panel++) {
        ptrdiff_t column = (ptrdiff_t)panel * p->width,
                  kept = last && !first ? 0 : panel - block->first_panel;
        const float *pair_sums = block->b + block->parts.pair_sums +
                                 (ptrdiff_t)first / CHUNK_DEPTH * p->panels * p->width;
        for (int lane = p->width; lane < 2 * p->width; lane += LANES) { /* the next panel's */
            __builtin_prefetch(pair_sums + column + lane);
            __builtin_prefetch(block->b + block->parts.column_scales + column + lane);
        }
        float *sums = block->sums + kept * block->rows * p->width;
        Tile tile = {block->a,
                     block->prepared,
                     (const Vector *)panel_chunk(block, panel, first),
                     (const Vector *)(pair_sums + column),
                     last ? (const Vector *)(block->b + block->parts.column_scales + column) : NULL,
                     (Vector *)sums,
                     depth,
                     first > 0,
                     (const char *)next_chunk(block, panel, first, last)};
        multiply_panel(block, tile, panel);
    }
}

/* An item is one panel for one block of rows. Neighbouring panels share the copy of a. */
void paired_multiply(const Layout *layout, const float *weights, int begin, int end,
                     PieceWork *work, void *context, int piece_rows)
{
    const __typeof__(layout->product) *p = &layout->product;
    Block block; /* too large to clear */
    memset(block.prepared, 0, sizeof block.prepared);
    block.layout = layout;
    block.work = work;
    block.piece_rows = piece_rows;
    block.context = context;
    block.parts = balanced_layout((size_t)p->depth, (size_t)p->panels * (size_t)p->width);
    for (int item = begin; item < end; item += block.end_panel - block.first_panel) {
        block.batch = item / p->panels / p->tiles;
        block.b = weights + (size_t)block.batch * block.parts.end;
        block.top = item / p->panels % p->tiles * p->tile_rows;
        block.rows = MIN(p->tile_rows, p->rows - block.top);
        block.first_panel = item % p->panels;
        int panels = MIN(p->panels - block.first_panel, end - item);
        int most = p->depth <= CHUNK_DEPTH
                       ? panels
                       : PAIRED_BLOCK_ROWS * BLOCK_COLUMNS / (block.rows * p->width);
        block.end_panel = block.first_panel + CEIL_DIV(panels, CEIL_DIV(panels, most));
        for (int first = 0; first < p->depth; first += CHUNK_DEPTH) {
            copy_chunk(&block, first, MIN(p->depth - first, CHUNK_DEPTH));
            multiply_chunk(&block, first, MIN(p->depth - first, CHUNK_DEPTH));
        }
    }
}
