// A reduction or scan of neighbouring lines, which advance together. Items are as in map.inc.
//
//   SCALAR accumulate(SCALAR total, int row, int lane, int term)
//   void finish(int row, int lane, SCALAR total)    the fused arithmetic and the stores

KERNEL
{
    for (int item = begin; item < end; item++) {
        int row = item / STRETCHES, first = item % STRETCHES * STRETCH;
        int count = min(STRETCH, RUN - first);
        SCALAR totals[STRETCH];
        for (int lane = 0; lane < STRETCH; lane++)
            totals[lane] = IDENTITY;
        for (int term = 0; term < TERMS; term++)
            VECTORISED for (int lane = 0; lane < count; lane++) totals[lane] = accumulate(totals[lane], row, first + lane, term);
        VECTORISED for (int lane = 0; lane < count; lane++) finish(row, first + lane, totals[lane]);
    }
}
