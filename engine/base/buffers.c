#include "engine/base/buffers.h"

#include "engine/base/macros.h"
#include "engine/base/system.h"

#include <malloc.h>
#include <pthread.h>
#include <sanitizer/asan_interface.h>
#include <stdlib.h>
#include <string.h>

enum { SMALLEST_KEPT = 128 << 10, MOST_KEPT = 256, SIZES_PER_DOUBLING = 8 };

typedef struct {
    void *memory;
    size_t bytes;
    double since;
} Spare;

static struct {
    pthread_mutex_t lock;
    Spare spares[MOST_KEPT]; /* the oldest first */
    int count;
    size_t bytes, limit;
} kept = {PTHREAD_MUTEX_INITIALIZER};

/* Sizes are rounded up, so that requests of about the same size share their buffers. */
static size_t size_class(size_t bytes)
{
    size_t step = SMALLEST_KEPT / SIZES_PER_DOUBLING;
    while (bytes / step >= 2UL * SIZES_PER_DOUBLING)
        step *= 2;
    return ROUND_UP(bytes, step);
}

/* Call it with the lock. */
static void *remove_spare(int i)
{
    Spare spare = kept.spares[i];
    kept.bytes -= spare.bytes;
    memmove(&kept.spares[i], &kept.spares[i + 1], (size_t)(--kept.count - i) * sizeof spare);
    return spare.memory;
}

/* Unmapping is slow, so it is done without the lock. */
static void free_oldest(void)
{
    void *memory = remove_spare(0);
    pthread_mutex_unlock(&kept.lock);
    free(memory);
    pthread_mutex_lock(&kept.lock);
}

void *buffer_take(size_t bytes)
{
    if (bytes < SMALLEST_KEPT)
        return malloc(bytes);
    size_t size = size_class(bytes);
    void *memory = NULL;
    pthread_mutex_lock(&kept.lock);
    for (int i = kept.count - 1; i >= 0 && !memory; i--)
        if (kept.spares[i].bytes == size)
            memory = remove_spare(i);
    pthread_mutex_unlock(&kept.lock);
    if (!memory && !(memory = malloc(size)))
        return NULL;
    ASAN_POISON_MEMORY_REGION(memory, size);
    ASAN_UNPOISON_MEMORY_REGION(memory, bytes);
    return memory;
}

void buffer_give(void *buffer, size_t bytes)
{
    if (buffer && bytes >= SMALLEST_KEPT) {
        Spare spare = {buffer, size_class(bytes), system_seconds()};
        ASAN_POISON_MEMORY_REGION(buffer, spare.bytes);
        pthread_mutex_lock(&kept.lock);
        if (spare.bytes <= kept.limit / 2) {
            while (kept.count == MOST_KEPT || kept.bytes + spare.bytes > kept.limit)
                free_oldest();
            kept.spares[kept.count++] = spare;
            kept.bytes += spare.bytes;
            buffer = NULL;
        }
        pthread_mutex_unlock(&kept.lock);
    }
    free(buffer);
}

void buffers_set_limit(size_t bytes)
{
    pthread_mutex_lock(&kept.lock);
    kept.limit = bytes;
    pthread_mutex_unlock(&kept.lock);
}

void buffers_release(double seconds)
{
    double before = system_seconds() - seconds;
    pthread_mutex_lock(&kept.lock);
    bool had_any = kept.count > 0;
    while (kept.count && kept.spares[0].since <= before)
        free_oldest();
    bool emptied = kept.count == 0 && (had_any || seconds == 0);
    pthread_mutex_unlock(&kept.lock);
    if (emptied) /* large requests leave holes in the heaps too */
        malloc_trim(0);
}
