/* The skeletons of shaders/native/, over blocks where those are over single elements. */
#include "engine/device/interpreter/interpreter.h"

#include "engine/device/interpreter/merge.h"
#include "engine/device/paired/paired.h"

const Blocks *interpreter_blocks(int most_lanes)
{
#ifdef __x86_64__
    if (most_lanes >= BLOCKS_512.lanes && __builtin_cpu_supports("avx512vl") &&
        __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512dq"))
        return &BLOCKS_512;
    if (most_lanes >= BLOCKS_256.lanes && __builtin_cpu_supports("avx2") &&
        __builtin_cpu_supports("fma"))
        return &BLOCKS_256;
#endif
    (void)most_lanes;
    return &BLOCKS_128;
}

void interpreter_describe(const Blocks *blocks, Target *target)
{
    target->vector_lanes = blocks->lanes;
    target->vector_registers = blocks->registers;
}

static size_t bytes_of(const Layout *layout, int64_t elements)
{
    return (size_t)elements * dtype_words(layout->dtype) * sizeof(Word);
}

/* The part of a tensor [any, run] that is being worked on: whole rows, or a part of one. */
typedef struct {
    int64_t next, end; /* elements */
    int row, lane, rows, lanes;
} Cursor;

static int64_t item_start(const Layout *layout, int item)
{
    int stretches = CEIL_DIV(layout->sweep.run, layout->sweep.stretch);
    return (int64_t)(item / stretches) * layout->sweep.run +
           item % stretches * layout->sweep.stretch;
}

static bool advance(Cursor *c, int run, int block)
{
    int64_t left = MIN(c->end - c->next, block);
    c->row = (int)(c->next / run);
    c->lane = (int)(c->next % run);
    c->lanes = (int)MIN(run - c->lane, left);
    c->rows = c->lanes == run ? (int)(left / run) : 1;
    c->next += (int64_t)c->rows * c->lanes;
    return left > 0;
}

static void map(Machine *m, const Layout *layout, int begin, int end)
{
    for (Cursor c = {item_start(layout, begin), item_start(layout, end)};
         advance(&c, layout->sweep.run, m->block);)
        machine_call(m, 0, (Cell[]){BY_ROW(c.row), BY_LANE(c.lane)}, c.rows, c.lanes);
}

typedef struct {
    _Alignas(64) Word words[2 * (LARGEST_BLOCK + CHUNK)];
} Totals;

static void start_totals(Totals *totals, const Layout *layout, int count)
{
    for (size_t i = 0; i < (size_t)count; i++)
        element_set(layout->dtype, totals->words, i, layout->sweep.identity);
}

static void fold(Machine *m, const Layout *layout, int begin, int end)
{
    enum { ACCUMULATE, FINISH };
    Totals totals;
    for (Cursor c = {item_start(layout, begin), item_start(layout, end)};
         advance(&c, layout->sweep.run, m->block);) {
        Cell row = BY_ROW(c.row), lane = BY_LANE(c.lane), total = ELEMENTS(&totals);
        start_totals(&totals, layout, c.rows * c.lanes);
        for (int term = 0; term < layout->sweep.terms; term++)
            memmove(&totals,
                    machine_call(m, ACCUMULATE, (Cell[]){total, row, lane, SAME(term)}, c.rows,
                                 c.lanes),
                    bytes_of(layout, (int64_t)c.rows * c.lanes));
        machine_call(m, FINISH, (Cell[]){row, lane, total}, c.rows, c.lanes);
    }
}

static void fold_rows(Machine *m, const Layout *layout, int begin, int end)
{
    enum { TERM_AT, COMBINE, FINISH };
    Fold *fold_each = m->blocks->folds[layout->sweep.function][layout->dtype];
    int terms = layout->sweep.terms;
    Totals totals;
    for (int first = begin; first < end; first += m->block) {
        int lines = MIN(end - first, m->block);
        start_totals(&totals, layout, lines);
        for (Cursor c = {0, (int64_t)lines * terms}; advance(&c, terms, m->block);)
            fold_each((char *)&totals + bytes_of(layout, c.row),
                      machine_call(m, TERM_AT, (Cell[]){BY_ROW(first + c.row), BY_LANE(c.lane)},
                                   c.rows, c.lanes),
                      c.rows, c.lanes);
        machine_call(m, FINISH, (Cell[]){BY_LANE(first), ELEMENTS(&totals)}, 1, lines);
    }
}

/* A paired product has no PANEL_START. */
enum { A_AT, FINISH_SUM, PANEL_START, A_START, ROW_UNIT = 24 };

/* Some rows of one product, whose sums are made together. */
typedef struct {
    Machine *m;
    const Layout *layout;
    int batch, top, rows, depth;
    Rows a;
} Strip;

/* Returns false unless the run lies in memory as it is needed. */
static bool locate_run(const Strip *s, int run, const void **starts)
{
    int slot = s->layout->product.a_slot,
        routine = A_START - (s->layout->skeleton == SKELETON_PAIRED);
    const int *places =
        slot < 0 ? NULL
                 : machine_call(s->m, routine, (Cell[]){SAME(s->batch), BY_ROW(s->top), SAME(run)},
                                s->rows, 1);
    for (int r = 0; places && r < s->rows; r++)
        starts[r] = (const char *)s->m->tensors[slot] + bytes_of(s->layout, places[r]);
    return places;
}

/* `length` lanes from `first` on. The copy's rows are `stride` bytes apart. */
static void copy_run(const Strip *s, int run, int first, int length, char *copy, size_t stride)
{
    const void *starts[MOST_ROWS];
    if (locate_run(s, run, starts)) {
        for (size_t r = 0; r < (size_t)s->rows; r++)
            memcpy(copy + r * stride, (const char *)starts[r] + bytes_of(s->layout, first),
                   bytes_of(s->layout, length));
        return;
    }
    /* All the rows go in each block, since a transposed operand has them side by side. */
    for (int lane = 0, lanes; lane < length; lane += lanes) {
        lanes = MIN(length - lane, s->m->block / s->rows);
        const char *values = machine_call(
            s->m, A_AT, (Cell[]){SAME(s->batch), BY_ROW(s->top), SAME(run), BY_LANE(first + lane)},
            s->rows, lanes);
        for (size_t r = 0, bytes = bytes_of(s->layout, lanes); r < (size_t)s->rows; r++)
            memcpy(copy + r * stride + bytes_of(s->layout, lane), values + r * bytes, bytes);
    }
}

static void find_rows(Strip *s, char *copy)
{
    bool whole = s->layout->product.a_run == s->layout->product.part_depth;
    Rows *a = &s->a;
    a->count = s->rows;
    a->length = whole ? s->depth : s->layout->product.a_run;
    a->runs = whole ? 1 : s->depth / a->length;
    bool in_place = a->runs <= MOST_RUNS;
    for (int run = 0; in_place && run < a->runs; run++)
        in_place = locate_run(s, run, a->starts[run]);
    if (in_place)
        return;
    for (int run = 0; run < a->runs; run++)
        copy_run(s, run, 0, a->length, copy + bytes_of(s->layout, (int64_t)run * a->length),
                 bytes_of(s->layout, s->depth));
    a->runs = 1;
    a->length = s->depth;
    for (int r = 0; r < s->rows; r++)
        a->starts[0][r] = copy + bytes_of(s->layout, (int64_t)r * s->depth);
}

/* The sums have a panel's width, and are overwritten. */
static void finish_panel(const Strip *s, int panel, char *sums)
{
    Machine *m = s->m;
    const Layout *layout = s->layout;
    int width = layout->product.width,
        columns = MIN(width, layout->product.columns - panel * width);
    for (int r = 1; columns < width && r < s->rows; r++)
        memmove(sums + bytes_of(layout, (int64_t)r * columns),
                sums + bytes_of(layout, (int64_t)r * width), bytes_of(layout, columns));
    for (int r = 0, rows; r < s->rows; r += rows) {
        rows = MIN(s->rows - r, m->block / columns);
        machine_call(m, FINISH_SUM,
                     (Cell[]){SAME(s->batch), BY_ROW(s->top + r), SAME(panel), BY_LANE(0),
                              ELEMENTS(sums + bytes_of(layout, (int64_t)r * columns))},
                     rows, columns);
    }
}

static void multiply_panel(const Strip *s, int panel)
{
    Machine *m = s->m;
    const Layout *layout = s->layout;
    _Alignas(64) char sums[sizeof(Word) * 2 * (LARGEST_BLOCK + CHUNK)];
    const int *start = machine_call(m, PANEL_START, (Cell[]){SAME(s->batch), SAME(panel)}, 1, 1);
    (layout->product.of_bytes ? m->blocks->multiply_bytes : m->blocks->multiply[layout->dtype])(
        sums, &s->a, (const char *)m->tensors[layout->product.b_slot] + bytes_of(layout, *start),
        layout->product.width);
    finish_panel(s, panel, sums);
}

static void work_on_piece(void *strip, const Piece *piece)
{
    Strip *s = strip;
    s->batch = piece->batch;
    s->top = piece->top;
    s->rows = piece->rows;
    if (piece->finishes)
        finish_panel(s, piece->part, (char *)piece->data);
    else
        copy_run(s, piece->part, piece->first_lane, piece->lanes, (char *)piece->data,
                 bytes_of(s->layout, piece->stride));
}

static void multiply_paired(Machine *m, const Layout *layout, int begin, int end)
{
    paired_multiply(layout, m->tensors[layout->product.b_slot], begin, end, work_on_piece,
                    &(Strip){m, layout}, MOST_ROWS);
}

/* Every height of tile divides ROW_UNIT. Short rows go more at a time, to fill a block. */
static int strip_rows(const Layout *layout)
{
    enum { CACHED_BYTES = 24 << 10, COPIED_BYTES = 192 << 10 };
    size_t bytes = bytes_of(layout, (int64_t)ROW_UNIT * MAX(layout->product.part_depth, 1));
    int units = MIN((int)(CACHED_BYTES / bytes), LARGEST_BLOCK / ROW_UNIT / layout->product.width);
    return bytes > COPIED_BYTES ? ROW_UNIT / 4 : MIN(MAX(units, 1) * ROW_UNIT, MOST_ROWS);
}

static void multiply(Machine *m, const Layout *layout, int begin, int end)
{
    const __typeof__(layout->product) *p = &layout->product;
    int most = MIN(strip_rows(layout), m->block);
    _Alignas(64) char copy[bytes_of(layout, (int64_t)most * p->part_depth)];
    Strip s = {m, layout};
    for (int item = begin, tiles; item < end; item += tiles) {
        int strip = item / p->tiles, tile = item % p->tiles;
        int first_panel = strip % p->blocks * p->block_panels;
        tiles = MIN(p->tiles - tile, end - item);
        int bottom = (int)MIN((int64_t)(tile + tiles) * p->tile_rows, p->rows);
        s.batch = strip / p->blocks;
        s.top = tile * p->tile_rows;
        s.depth = MAX(MIN(p->part_depth, p->depth - s.batch / p->batches * p->part_depth), 0);
        for (; s.top < bottom; s.top += s.rows) {
            s.rows = MIN(bottom - s.top, most);
            find_rows(&s, copy);
            for (int panel = first_panel; panel < MIN(first_panel + p->block_panels, p->panels);
                 panel++)
                multiply_panel(&s, panel);
        }
    }
}

void interpret(const Blocks *blocks, const Kernel *kernel, void *const *tensors, int begin, int end)
{
    static void (*const skeletons[])(Machine *, const Layout *, int,
                                     int) = {[SKELETON_MAP] = map,
                                             [SKELETON_FOLD] = fold,
                                             [SKELETON_ROW] = fold_rows,
                                             [SKELETON_PRODUCT] = multiply,
                                             [SKELETON_PAIRED] = multiply_paired,
                                             [SKELETON_MERGE] = merge_interpreted};
    machine_use(blocks, kernel, tensors, begin, end, skeletons[kernel->layout.skeleton]);
}
