// Elementwise work. An item is four consecutive elements.
//
//   void compute(int item)    loads, computes and stores them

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
