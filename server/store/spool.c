#include "server/store/spool.h"

#include "engine/base/files.h"
#include "engine/base/mapping.h"
#include "engine/base/system.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

struct Spool {
    Scope *scope;
    SpoolSpace *space;
    int fd;
    size_t length;
};

static void close_spool(void *argument)
{
    Spool *spool = argument;
    files_close(&spool->fd);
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
    Spool *spool = scope_copy(scope, &(Spool){scope, space, -1}, sizeof *spool);
    scope_defer(scope, close_spool, spool);
    check_room(spool, announced, MAX(announced, atomic_load(&space->held) + announced));
    mkdir(space->folder, 0755);
    spool->fd = files_open_nameless(scope, space->folder);
    require_disk(spool, spool->fd >= 0);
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
    const char *mapped = mapping_open(spool->scope, spool->fd, 0, spool->length);
    require_disk(spool, mapped);
    *length = spool->length;
    return mapped;
}
