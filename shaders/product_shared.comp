// A matrix product for hardware GPUs. A group of 16 x 16 invocations computes a square of SIDE
// blocks, from slabs of the operands that it copies to shared memory once. Each invocation fetches
// its block of the next slab while it multiplies the current one.

#define SIDE (16 * BLOCKS_M)
#define SLAB (128 / SIDE) // blocks along k: one for each invocation, half from a and half from b

shared VECTOR slab_a[4 * SLAB][SIDE]; // transposed, so that both are read along their rows
shared VECTOR slab_b[4 * SLAB][SIDE];

void main()
{
    int item = group_index();
    int strip = item / TILES_N;
    int n = (item - strip * TILES_N) * SIDE;
    int batch = BATCHED != 0 ? strip / TILES_M : 0;
    int m = (strip - batch * TILES_M) * SIDE;

    int lane = int(gl_LocalInvocationIndex);
    bool copies_a = lane < 128;
    int across = lane % SIDE, along = (lane & 127) / SIDE;
    int x = lane & 15, y = lane >> 4;

    clear_tile();
    Block next;
    for (int k = -SLAB; k < DEPTH_BLOCKS; k += SLAB) {
        bool more = k + SLAB < DEPTH_BLOCKS && item < ITEMS;
        if (more && copies_a)
            next = block_a(batch, m + across, k + SLAB + along);
        else if (more)
            next = block_b(batch, k + SLAB + along, n + across);
        if (k >= 0) {
            for (int step = 0; step < 4 * SLAB; step++) {
                VECTOR a[BLOCKS_M], b[BLOCKS_N];
                for (int i = 0; i < BLOCKS_M; i++)
                    a[i] = slab_a[step][y + 16 * i];
                for (int j = 0; j < BLOCKS_N; j++)
                    b[j] = slab_b[step][x + 16 * j];
                for (int i = 0; i < TILE_ROWS; i++)
                    for (int j = 0; j < BLOCKS_N; j++)
                        sums[i][j] += a[i >> 2][i & 3] * b[j];
            }
        }
        barrier();
        for (int i = 0; i < 4; i++) {
            if (copies_a)
                slab_a[4 * along + i][across] =
                    VECTOR(next.row[0][i], next.row[1][i], next.row[2][i], next.row[3][i]);
            else
                slab_b[4 * along + i][across] = next.row[i];
        }
        barrier();
    }
    if (item < ITEMS)
        finish_tile(batch, m + y, n + x, 16);
}
