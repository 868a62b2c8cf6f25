// A short reduction. An item is four consecutive results, each folded over TERMS terms in turn.
//
//   VECTOR accumulate(VECTOR total, int item, int term)
//   void finish(int item, VECTOR total)    the fused arithmetic and the stores

void main()
{
    int item = first_item(STEPS);
    int end = min(item + STEPS * GROUP_SIZE, ITEMS);
    if (item >= end)
        return;
    do {
        VECTOR total = VECTOR(IDENTITY);
        int term = 0;
        do {
            total = accumulate(total, item, term);
        } while (++term < TERMS);
        finish(item, total);
        item += GROUP_SIZE;
    } while (item < end);
}
