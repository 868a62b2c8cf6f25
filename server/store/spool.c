#include "server/store/spool.h"

#include "engine/base/system.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

struct Spool {
    Scope *scope;
    SpoolSpace *space;
    int fd;
    size_t length;
    void *mapped;
};

static void close_spool(void *argument)
{
    Spool *spool = argument;
    if (spool->mapped != MAP_FAILED)
        munmap(spool->mapped, spool->length);
    if (spool->fd >= 0)
        close(spool->fd);
    spool->space->held -= spool->length;
}

static void require_disk(Spool *spool, bool worked)
{
    require(spool, worked, system_is_short(errno) ? ERR_UNAVAILABLE : ERR_STORAGE,
            "cannot write the model: %s", strerror(errno));
}

static void check_room(Spool *spool, size_t own, size_t all)
{
    size_t most = spool->space->most_bytes;
    require(spool, all <= most, own > most ? ERR_LIMIT_EXCEEDED : ERR_UNAVAILABLE,
            "the %s the limit (--max-model-memory) of %zu MiB",
            own > most ? "file is larger than" : "uploads under way have reached", most >> 20);
}

Spool *spool_open(Scope *scope, SpoolSpace *space, size_t announced)
{
    Spool *spool =
        scope_copy(scope, &(Spool){scope, space, -1, .mapped = MAP_FAILED}, sizeof *spool);
    char *path = scope_printf(scope, "%s/.draft-XXXXXX", space->folder);
    scope_defer(scope, close_spool, spool);
    check_room(spool, announced, MAX(announced, atomic_load(&space->held) + announced));
    mkdir(space->folder, 0755);
    spool->fd = mkostemp(path, O_CLOEXEC);
    require_disk(spool, spool->fd >= 0 && !unlink(path));
    return spool;
}

void spool_append(Spool *spool, const char *bytes, size_t length)
{
    spool->length += length;
    check_room(spool, spool->length, atomic_fetch_add(&spool->space->held, length) + length);
    for (ssize_t written; length; bytes += written, length -= (size_t)written)
        require_disk(spool, (written = write(spool->fd, bytes, length)) > 0);
}

const char *spool_map(Spool *spool, size_t *length)
{
    require(spool, spool->length, ERR_INVALID_MODEL,
            "the body must be the ONNX file, and is empty");
    spool->mapped = mmap(NULL, spool->length, PROT_READ, MAP_PRIVATE, spool->fd, 0);
    require_disk(spool, spool->mapped != MAP_FAILED);
    *length = spool->length;
    return spool->mapped;
}
