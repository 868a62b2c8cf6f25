// Calls compute(item) for each of ITEMS items. For elementwise work an item is four consecutive
// elements, and compute() is all generated.

void main()
{
    int item = first_item(STEPS);
    int end = min(item + STEPS * GROUP_SIZE, ITEMS);
    if (item >= end)
        return;
    // Loops test at the bottom, because llvmpipe runs a body once more after a test at the top.
    do {
        compute(item);
        item += GROUP_SIZE;
    } while (item < end);
}
