// One round of a merge sort. Each row of LENGTH entries is in sorted runs of RUN, and each two runs
// become one of at most MERGED_RUN. An item is a stretch of a merged run: a binary search finds how
// many entries of each run come before it, and from there it merges in turn.
//
//   int key_at(int i), int place_at(int i)    the two parts of an entry
//   void put(int i, int key, int place)

FN void compute(OPERANDS int item)
{
    int pair = item / STRETCHES, row = pair / PAIRS;
    int done = (item - pair * STRETCHES) * STRETCH;
    pair -= row * PAIRS;
    int left = row * LENGTH + 2 * pair * RUN;
    int count = min(LENGTH - 2 * pair * RUN, 2 * RUN);
    int right = left + min(count, RUN), end = left + count;
    int stop = min(done + STRETCH, min(count, MERGED_RUN));
    if (done >= stop)
        return;

    // Ties go to the left run, which keeps the sort stable.
    int low = max(done - (end - right), 0), high = min(done, right - left);
    while (low < high) {
        int middle = (low + high) >> 1;
        flag before = key_at(left + middle) <= key_at(right + done - 1 - middle);
        low = before ? middle + 1 : low;
        high = before ? high : middle;
    }

    int i = left + low, j = right + done - low;
    int left_key = key_at(min(i, end - 1)), right_key = key_at(min(j, end - 1));
    int start = row * MERGED_LENGTH + pair * MERGED_RUN;
    do {
        flag from_left = j >= end || (i < right && left_key <= right_key);
        int taken = from_left ? i : j;
        put(start + done, from_left ? left_key : right_key, place_at(taken));
        int next_key = key_at(min(taken + 1, end - 1));
        left_key = from_left ? next_key : left_key;
        right_key = from_left ? right_key : next_key;
        i += to_int(from_left);
        j += to_int(!from_left);
    } while (++done < stop);
}
