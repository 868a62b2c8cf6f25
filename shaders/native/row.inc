// A reduction along the innermost axis. An item is one line, whose terms are dealt out to WIDTH
// totals that are then folded in halves.
//
//   SCALAR term_at(int line, int term)
//   SCALAR combine(SCALAR a, SCALAR b)
//   void finish(int line, SCALAR total)    the fused arithmetic and the stores

KERNEL
{
    for (int line = begin; line < end; line++) {
        SCALAR totals[WIDTH];
        for (int lane = 0; lane < WIDTH; lane++)
            totals[lane] = IDENTITY;
        int done = 0;
        for (; done + WIDTH <= TERMS; done += WIDTH)
            VECTORISED for (int lane = 0; lane < WIDTH; lane++) totals[lane] = combine(totals[lane], term_at(line, done + lane));
        VECTORISED for (int lane = 0; lane < TERMS % WIDTH; lane++) totals[lane] = combine(totals[lane], term_at(line, done + lane));
        UNROLLED for (int halving = 1; WIDTH >> halving; halving++)
            VECTORISED for (int lane = 0; lane < WIDTH >> halving; lane++) totals[lane] = combine(totals[lane], totals[lane + (WIDTH >> halving)]);
        finish(line, totals[0]);
    }
}
