/* The file is filled with write() and mapped only for reading, so a full disk is an error code and
 * never a SIGBUS. Many arrays share a mapping, since a process may have only so many. */
#include "engine/base/weight_memory.h"

#include "engine/base/budget.h"
#include "engine/base/files.h"
#include "engine/base/mapping.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/vfs.h>
#include <unistd.h>

enum { SMALLEST_MAPPED = 64 << 10, LARGEST_SHARED_MAPPING = 64 << 20 };

void weight_memory_finish(WeightMemory *memory)
{
    if (memory->disk != DISK_IN_USE)
        return;
    close(memory->fd);
    memory->disk = DISK_CLOSED;
    memory->length = memory->used = 0;
}

static void release(void *argument)
{
    WeightMemory *memory = argument;
    weight_memory_finish(memory);
    budget_give(memory->bytes);
}

/* A file in RAM would save nothing, and its pages could not be given back. */
static bool is_on_disk(const char *folder)
{
    struct statfs system;
    return !statfs(folder, &system) && system.f_type != TMPFS_MAGIC && system.f_type != RAMFS_MAGIC;
}

static void open_file(WeightMemory *memory)
{
    const char *chosen = getenv("TMPDIR"), *folder = chosen && *chosen ? chosen : "/var/tmp";
    scope_defer(memory->scope, release, memory);
    memory->fd = is_on_disk(folder) ? files_open_nameless(memory->scope, folder) : -1;
    memory->disk = memory->fd >= 0 ? DISK_IN_USE : DISK_CLOSED;
}

/* Makes room in the latest mapping, and on any disk under it. */
static bool make_room(WeightMemory *memory, size_t bytes)
{
    int fd = memory->disk == DISK_IN_USE ? memory->fd : -1;
    if (bytes > memory->length - memory->used) {
        size_t length =
            ROUND_UP(MAX(bytes, MIN(memory->bytes, LARGEST_SHARED_MAPPING)), (size_t)getpagesize());
        memory->start = mapping_open(memory->scope, fd, memory->file_length, length);
        memory->length = memory->start ? length : 0;
        memory->used = 0;
        memory->file_length += memory->length;
    }
    memory->file_cursor = memory->file_length - memory->length + memory->used;
    return memory->start &&
           (fd < 0 || !posix_fallocate(fd, (off_t)memory->file_cursor, (off_t)bytes));
}

void *weight_memory_begin(WeightMemory *memory, size_t bytes)
{
    if (bytes < SMALLEST_MAPPED)
        return memory->cursor = scope_reserve(memory->scope, bytes);
    if (memory->disk == DISK_UNTRIED)
        open_file(memory);
    size_t padded = ROUND_UP(bytes, WEIGHT_ALIGNMENT);
    Error error;
    scope_check_deadline(memory->scope);
    if (!budget_take(padded, memory->bytes + memory->scope->bytes, &error))
        scope_fail_with(memory->scope, &error);
    memory->bytes += padded;
    if (!make_room(memory, padded)) {
        weight_memory_finish(memory);
        require(memory, make_room(memory, padded), ERR_UNAVAILABLE,
                "the server could not allocate %zu bytes", bytes);
    }
    char *place = memory->start + memory->used;
    memory->used += padded;
    memory->cursor = memory->disk == DISK_IN_USE ? NULL : place;
    return place;
}

void weight_memory_append(WeightMemory *memory, const void *bytes, size_t length)
{
    if (memory->cursor && length) {
        memory->cursor = mempcpy(memory->cursor, bytes, length);
        return;
    }
    for (size_t done = 0; done < length;) {
        ssize_t written = pwrite(memory->fd, (const char *)bytes + done, length - done,
                                 (off_t)memory->file_cursor);
        require(memory, written > 0, ERR_UNAVAILABLE,
                "cannot write the weights to a temporary file: %s", strerror(errno));
        done += (size_t)written;
        memory->file_cursor += (size_t)written;
    }
}
