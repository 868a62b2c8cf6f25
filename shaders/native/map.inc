// Elementwise work, in rows of RUN elements along which every address is linear. An item is a
// stretch of one row.
//
//   void compute(int row, int lane)    loads, computes and stores one element

KERNEL
{
    for (int item = begin; item < end; item++) {
        int row = item / STRETCHES, first = item % STRETCHES * STRETCH;
        int count = min(STRETCH, RUN - first);
        VECTORISED for (int lane = 0; lane < count; lane++) compute(row, first + lane);
    }
}
