#include "engine/base/mapping.h"

#include <pthread.h>
#include <stdint.h>
#include <sys/mman.h>
#include <sys/queue.h>

typedef struct Mapping {
    TAILQ_ENTRY(Mapping) links;
    char *start; /* NULL until it is mapped */
    size_t bytes;
    bool of_file;
} Mapping;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static TAILQ_HEAD(, Mapping) mappings = TAILQ_HEAD_INITIALIZER(mappings);

static void close_mapping(void *argument)
{
    Mapping *mapping = argument;
    if (!mapping->start)
        return;
    pthread_mutex_lock(&lock);
    TAILQ_REMOVE(&mappings, mapping, links);
    pthread_mutex_unlock(&lock);
    munmap(mapping->start, mapping->bytes);
}

void *mapping_open(Scope *scope, int fd, size_t offset, size_t bytes)
{
    Mapping *mapping = NEW(scope, Mapping, 1);
    scope_defer(scope, close_mapping, mapping);
    void *start =
        fd < 0 ? mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0)
               : mmap(NULL, bytes, PROT_READ, MAP_SHARED, fd, (off_t)offset);
    if (start == MAP_FAILED)
        return NULL;
    *mapping = (Mapping){.start = start, .bytes = bytes, .of_file = fd >= 0};
    pthread_mutex_lock(&lock);
    TAILQ_INSERT_HEAD(&mappings, mapping, links);
    pthread_mutex_unlock(&lock);
    return start;
}

/* The caller is using the address, so its mapping stays after the lock is released. */
static const Mapping *mapping_at(const void *address)
{
    pthread_mutex_lock(&lock);
    const Mapping *mapping = TAILQ_FIRST(&mappings);
    while (mapping && (uintptr_t)address - (uintptr_t)mapping->start >= mapping->bytes)
        mapping = TAILQ_NEXT(mapping, links);
    pthread_mutex_unlock(&lock);
    return mapping;
}

bool mapping_holds(const void *address)
{
    return mapping_at(address);
}

void mapping_give_back(const void *address, size_t bytes)
{
    /* A fault also maps the pages around it, up to those that one page table covers. */
    enum { NEIGHBOURHOOD = 2 << 20 };
    const Mapping *mapping = mapping_at(address);
    if (!mapping || !mapping->of_file)
        return;
    size_t offset = (size_t)((const char *)address - mapping->start),
           first = offset - MIN(offset, (uintptr_t)address % NEIGHBOURHOOD),
           end =
               MIN(ROUND_UP((uintptr_t)address + bytes, NEIGHBOURHOOD) - (uintptr_t)mapping->start,
                   mapping->bytes);
    madvise(mapping->start + first, end - first, MADV_DONTNEED);
}
