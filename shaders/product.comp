// A matrix product in which each invocation reads its own operands. It suits devices where shared
// memory is no faster than the cache, and products too small to fill a work group.

void main()
{
    int item = first_item(1);
    if (item >= ITEMS)
        return;
    int strip = item / TILES_N;
    int n = (item - strip * TILES_N) * BLOCKS_N;
    int batch = BATCHED != 0 ? strip / TILES_M : 0;
    int m = (strip - batch * TILES_M) * BLOCKS_M;

    clear_tile();
    int k = 0;
    do {
        Block b[BLOCKS_N], a[BLOCKS_M];
        for (int j = 0; j < BLOCKS_N; j++)
            b[j] = block_b(batch, k, n + j);
        for (int i = 0; i < BLOCKS_M; i++)
            a[i] = block_a(batch, m + i, k);
        for (int i = 0; i < TILE_ROWS; i++) {
            VECTOR x = a[i >> 2].row[i & 3];
            for (int j = 0; j < BLOCKS_N; j++)
                sums[i][j] = sums[i][j] + x.x * b[j].row[0] + x.y * b[j].row[1] +
                             x.z * b[j].row[2] + x.w * b[j].row[3];
        }
    } while (++k < DEPTH_BLOCKS);
    finish_tile(batch, m, n, 1);
}
