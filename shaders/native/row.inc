// A reduction along the innermost axis. An item is one line, whose terms are dealt out to WIDTH
// totals, and those then to LANES. The totals of LANES lines are folded together, in whole vectors.
//
//   SCALAR term_at(int line, int term)
//   SCALAR combine(SCALAR a, SCALAR b)
//   void finish(int line, SCALAR total)    the fused arithmetic and the stores

KERNEL
{
    for (int first = begin; first < end; first += LANES) {
        int lines = min(LANES, end - first);
        SCALAR all[LANES * LANES], halves[LANES * LANES / 2];
        for (int i = 0; i < LANES * LANES; i++)
            all[i] = IDENTITY;
        for (int i = 0, line = first; i < lines; i++, line++) {
            SCALAR *own = all + i * LANES;
            if (TERMS < LANES) {
                VECTORISED for (int lane = 0; lane < (TERMS & (LANES - 1)); lane++) own[lane] = combine(IDENTITY, term_at(line, lane));
                continue;
            }
            int done = 0;
            SCALAR totals[WIDTH];
            for (int lane = 0; lane < WIDTH; lane++)
                totals[lane] = IDENTITY;
            for (; done + WIDTH <= TERMS; done += WIDTH)
                VECTORISED for (int lane = 0; lane < WIDTH; lane++) totals[lane] = combine(totals[lane], term_at(line, done + lane));
            UNROLLED for (int half = WIDTH / 2; half >= LANES; half /= 2)
                VECTORISED for (int lane = 0; lane < half; lane++) totals[lane] = combine(totals[lane], totals[lane + half]);

            // The last vector moves back to end with the line, and leaves out what is done.
            for (; done < TERMS; done += LANES) {
                int start = min(done, TERMS - LANES);
                VECTORISED for (int lane = 0; lane < LANES; lane++) totals[lane] = combine(totals[lane], PICK(start + lane >= done, term_at(line, start + lane), IDENTITY));
            }
            VECTORISED for (int lane = 0; lane < LANES; lane++) own[lane] = totals[lane];
        }
        SCALAR *from = all, *to = halves, *spare;
        UNROLLED for (int count = LANES * LANES / 2; count >= LANES; count /= 2, spare = from, from = to, to = spare)
            VECTORISED for (int i = 0; i < count; i++) to[i] = combine(from[2 * i], from[2 * i + 1]);
        VECTORISED for (int i = 0; i < lines; i++) finish(first + i, from[i]);
    }
}
