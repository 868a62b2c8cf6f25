// A matrix product in tiles of TILE_ROWS by TILE_VECTORS vectors, which stay in registers for the
// whole depth. b is packed in panels of a tile's width. An item is one row of tiles across a block
// of panels, and consecutive items share the block, so that stays in the cache.
//
//   SCALAR a_at(int batch, int row, int run, int lane)    the depth is run * A_RUN + lane
//   int panel_start(int batch, int panel)                 where it lies in operand B_SLOT
//   void finish(int batch, int row, int panel, int lane, SCALAR sum)
//   int a_start(int batch, int row, int run)              with A_SLOT: where a run lies in that operand

#define BYTES ((long)sizeof(SCALAR))
#define WIDTH (TILE_VECTORS * VECTOR_LANES)
#define LANES (A_RUN == PART_DEPTH ? depth : A_RUN)

// Columns that lie apart are stored one by one, and unrolling works out where.
#if SCATTERS_COLUMNS
#define ACROSS _Pragma("GCC unroll 32")
#else
#define ACROSS VECTORISED
#endif

#if OF_BYTES
#define ADD_PRODUCT(sum, a, b) ADD_BYTE_PRODUCTS(sum, (Vector){0} + (a), b)
#else
#define ADD_PRODUCT(sum, a, b) sum += (a) * (b)
#endif

typedef SCALAR Vector __attribute__((vector_size(BYTES * VECTOR_LANES), aligned(4)));

KERNEL
{
    for (int item = begin; item < end; item++) {
        int strip = item / TILES_M, first_row = item % TILES_M * TILE_ROWS;
        int batch = strip / BLOCKS, first_panel = strip % BLOCKS * BLOCK_PANELS;
        int rows = min(TILE_ROWS, ROWS - first_row);
        int depth = DEPTH == PART_DEPTH ? DEPTH : min(PART_DEPTH, DEPTH - batch / BATCHES * PART_DEPTH);
        int runs = A_RUN == PART_DEPTH ? 1 : depth / A_RUN;

        // The last tile moves up to overlap the one before, so all its rows can be read. Only a
        // kernel for any size may have fewer rows than a tile.
        int skipped = TILE_ROWS - rows, top = first_row - skipped;
#define ROW(i) (ANY_SIZE ? max(top + (i), 0) : top + (i))

        // A copy deals with views and far strides once, for all the panels. It follows a's memory.
#if COPIES_A && A_IS_TRANSPOSED
        SCALAR copy[PART_DEPTH][TILE_ROWS];
#define A(i) copy[run * A_RUN + lane][i]
        for (int run = 0; run < runs; run++)
            for (int lane = 0; lane < LANES; lane++)
                UNROLLED for (int i = 0; i < TILE_ROWS; i++) A(i) = a_at(batch, ROW(i), run, lane);
#elif COPIES_A
        SCALAR copy[TILE_ROWS][PART_DEPTH + VECTOR_LANES];
#define A(i) copy[i][run * A_RUN + lane]
        for (int i = 0; i < TILE_ROWS; i++)
            for (int run = 0; run < runs; run++)
                VECTORISED for (int lane = 0; lane < LANES; lane++) A(i) = a_at(batch, ROW(i), run, lane);
#elif ANY_SIZE
        // With sizes that it does not know, the compiler would work out each address anew.
        const SCALAR *a[TILE_ROWS];
        UNROLLED for (int i = 0; i < TILE_ROWS; i++)
            a[i] = (const SCALAR *)operands.t[A_SLOT] + (a_start(batch, ROW(i), 0) - a_start(batch, 0, 0));
#define A(i) a[i][start + lane]
#else
#define A(i) a_at(batch, ROW(i), run, lane)
#endif

        // Each row of tiles fetches its share of the next block, which would otherwise stall the
        // first row.
        int stride = min(64, (BYTES * WIDTH + TILES_M - 1) / TILES_M);
        const char *ahead = (const char *)operands.t[B_SLOT] + BYTES * panel_start(batch, first_panel) +
                            BYTES * BLOCK_PANELS * DEPTH * WIDTH + (long)(item % TILES_M) * stride * BLOCK_PANELS * DEPTH;

        for (int panel = first_panel; panel < min(first_panel + BLOCK_PANELS, PANELS); panel++) {
            const Vector *b = (const Vector *)((const SCALAR *)operands.t[B_SLOT] + panel_start(batch, panel));
            Vector sums[TILE_ROWS][TILE_VECTORS];
            UNROLLED for (int i = 0; i < TILE_ROWS; i++)
                UNROLLED for (int j = 0; j < TILE_VECTORS; j++) sums[i][j] = (Vector){0};
            for (int run = 0; run < runs; run++) {
#if ANY_SIZE && !COPIES_A
                long start = a_start(batch, 0, run);
#endif
                _Pragma("GCC unroll 4") for (int lane = 0; lane < LANES; lane++, b += TILE_VECTORS) {
                    if (ANY_SIZE || BLOCKS > 1)
                        __builtin_prefetch(ahead += stride, 0, 2);
                    UNROLLED for (int i = 0; i < TILE_ROWS; i++)
                        UNROLLED for (int j = 0; j < TILE_VECTORS; j++) ADD_PRODUCT(sums[i][j], A(i), b[j]);
                }
            }

            SCALAR tile[TILE_ROWS][WIDTH];
            UNROLLED for (int i = 0; i < TILE_ROWS; i++)
                UNROLLED for (int j = 0; j < TILE_VECTORS; j++) *(Vector *)&tile[i][j * VECTOR_LANES] = sums[i][j];
            int columns = ANY_SIZE || COLUMNS % WIDTH ? min(WIDTH, COLUMNS - panel * WIDTH) : WIDTH;
#define FINISH_TILE(first, lanes)                                                                  \
    _Pragma("GCC unroll 1") for (int i = 0; i < rows; i++)                                         \
        ACROSS for (int lane = 0; lane < (lanes); lane++)                                          \
            finish(batch, first_row + i, panel, (first) + lane, tile[i + skipped][(first) + lane])
            // A last panel of any width goes in half vectors, of which the last moves back.
            if (columns == WIDTH)
                FINISH_TILE(0, WIDTH);
            else if (!ANY_SIZE)
                FINISH_TILE(0, COLUMNS % WIDTH);
            else if (columns < VECTOR_LANES / 2)
                FINISH_TILE(0, columns & (VECTOR_LANES / 2 - 1));
            else
                for (int done = 0; done < columns; done += VECTOR_LANES / 2)
                    FINISH_TILE(min(done, columns - VECTOR_LANES / 2), VECTOR_LANES / 2);
        }
    }
}
