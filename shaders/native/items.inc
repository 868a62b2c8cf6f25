// Calls compute(item) for each item.

KERNEL
{
    for (int item = begin; item < end; item++)
        compute(operands, item);
}
