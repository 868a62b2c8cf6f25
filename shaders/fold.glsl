// A short reduction or scan. An item is four neighbouring lines, each folded over TERMS terms in
// turn.
//
//   VECTOR accumulate(VECTOR total, int item, int term)
//   void finish(int item, VECTOR total)    the fused arithmetic and the stores

void compute(int item)
{
    VECTOR total = VECTOR(IDENTITY);
    int term = 0;
    do {
        total = accumulate(total, item, term);
    } while (++term < TERMS);
    finish(item, total);
}
