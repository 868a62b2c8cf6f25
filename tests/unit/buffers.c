#include "engine/base/buffers.h"
#include "tests/support/random.h"
#include "tests/support/test.h"

#include <malloc.h>

TEST(a_large_buffer_serves_the_next_request_of_about_its_size)
{
    buffers_set_limit(8 << 20);
    void *first = buffer_take(1000000);
    buffer_give(first, 1000000);
    buffers_release(3600);
    void *larger = buffer_take(2000000), *second = buffer_take(1000100);
    ck_assert_ptr_ne(larger, first);
    ck_assert_ptr_eq(second, first);
    buffer_give(larger, 2000000);
    buffer_give(second, 1000100);
    buffers_release(0);
}

TEST(buffers_in_use_have_their_room_and_never_overlap)
{
    enum { HELD = 8 };
    unsigned char *held[HELD] = {0};
    size_t sizes[HELD] = {0};
    buffers_set_limit(2 << 20);
    for (int step = 0; step < 2000 + HELD; step++) {
        int i = step < 2000 ? random_int(0, HELD - 1) : step - 2000;
        EXPECT(!held[i] || (held[i][0] == i && held[i][sizes[i] - 1] == i), "step %d", step);
        buffer_give(held[i], sizes[i]);
        if (step >= 2000)
            continue;
        sizes[i] = (size_t)(1 << random_int(15, 20)) + (size_t)random_int(-2, 2);
        held[i] = buffer_take(sizes[i]);
        EXPECT(malloc_usable_size(held[i]) >= sizes[i], "step %d", step);
        held[i][0] = held[i][sizes[i] - 1] = (unsigned char)i;
    }
    buffers_release(0);
}
