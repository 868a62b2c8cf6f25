// Elementwise work, in rows of RUN elements along which every address is linear. An item is a
// stretch of one row. If LANES is not 0 it goes in vectors of so many, of which the last moves back
// to overlap the one before. That is faster than a scalar end where rows are short.
//
//   void compute(int row, int lane)    loads, computes and stores one element

KERNEL
{
    for (int item = begin; item < end; item++) {
        int row = item / STRETCHES, first = item % STRETCHES * STRETCH;
        int count = min(STRETCH, RUN - first);
#if LANES
        if (count >= LANES) {
            _Pragma("GCC unroll 1") for (int done = 0; done < count; done += LANES) {
                int start = first + min(done, count - LANES);
                VECTORISED for (int lane = 0; lane < LANES; lane++) compute(row, start + lane);
            }
            continue;
        }
        count &= LANES - 1; // which tells the compiler that it is short
#endif
        VECTORISED for (int lane = 0; lane < count; lane++) compute(row, first + lane);
    }
}
