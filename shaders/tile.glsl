// A tile of a matrix product in registers: BLOCKS_M by BLOCKS_N blocks of 4 x 4 sums.
// Positions count blocks, except `row`.
//
//   Block block_a(int batch, int m, int k)    its rows follow m
//   Block block_b(int batch, int k, int n)    its rows follow k
//   void finish(int batch, int row, int n, VECTOR sums)    the fused arithmetic and the stores

#define TILE_ROWS (4 * BLOCKS_M)

VECTOR sums[TILE_ROWS][BLOCKS_N];

void clear_tile()
{
    for (int i = 0; i < TILE_ROWS; i++)
        for (int j = 0; j < BLOCKS_N; j++)
            sums[i][j] = VECTOR(0);
}

void finish_if_inside(int batch, int row, int n, VECTOR values)
{
    if (row < ROWS && n < COLUMN_BLOCKS)
        finish(batch, row, n, values);
}

// The tile's blocks start at (m, n) and lie `spacing` blocks apart.
void finish_tile(int batch, int m, int n, int spacing)
{
#if LONG_EPILOGUE
    // A copy of a long epilogue for every row would take seconds to compile, and indexing the tile
    // at run time would push it out of registers. So the rows move up past one copy.
    int i = 0;
    do {
        for (int j = 0; j < BLOCKS_N; j++)
            finish_if_inside(batch, 4 * (m + (i >> 2) * spacing) + (i & 3), n + j * spacing,
                             sums[0][j]);
        for (int below = 0; below < TILE_ROWS; below++)
            sums[below] = sums[min(below + 1, TILE_ROWS - 1)];
    } while (++i < keep_int(TILE_ROWS));
#else
    for (int i = 0; i < TILE_ROWS; i++)
        for (int j = 0; j < BLOCKS_N; j++)
            finish_if_inside(batch, 4 * (m + (i >> 2) * spacing) + (i & 3), n + j * spacing,
                             sums[i][j]);
#endif
}
