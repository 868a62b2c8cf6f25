#include "engine/base/source.h"

#include "engine/base/files.h"
#include "engine/base/mapping.h"

#include <assert.h>
#include <string.h>

enum { WINDOW = 8 << 10, PIECE = 256 << 10 };

struct Source {
    Scope *scope;
    size_t start, end;
    const char *bytes; /* or, if NULL, these: */
    const char *name;
    int fd;
    char *window; /* a part of the file, which spares short reads a system call each */
    size_t window_start, window_end;
    char *piece;
};

Source *source_of_file(Scope *scope, const char *folder, const char *name)
{
    Source *source = NEW(scope, Source, 1);
    *source = (Source){scope, .name = name, .fd = -1, .window = scope_reserve(scope, WINDOW)};
    scope_defer(scope, files_close, &source->fd);
    source->fd = files_open(scope, folder, name, &source->end);
    return source;
}

Source *source_of_bytes(Scope *scope, const void *bytes, size_t length)
{
    return scope_copy(scope, &(Source){scope, 0, length, bytes ? bytes : ""}, sizeof(Source));
}

size_t source_length(const Source *source)
{
    return source->end - source->start;
}

void source_skip(Source *source, size_t bytes)
{
    source->start += MIN(bytes, source_length(source));
}

void source_read(Source *source, size_t offset, size_t length, void *to)
{
    size_t place = source->start + offset;
    assert(place + length <= source->end);
    if (source->bytes) {
        memcpy(to, source->bytes + place, length);
        if (length > WINDOW)
            mapping_give_back(source->bytes + place, length);
    } else if (length > WINDOW) {
        files_read_at(source->scope, source->fd, source->name, place, length, to);
    } else {
        if (place < source->window_start || place + length > source->window_end) {
            size_t filled = MIN(source->end - place, WINDOW);
            source->window_end = 0;
            files_read_at(source->scope, source->fd, source->name, place, filled, source->window);
            source->window_start = place;
            source->window_end = place + filled;
        }
        memcpy(to, source->window + (place - source->window_start), length);
    }
}

bool source_starts_with(Source *source, const char *prefix)
{
    size_t length = strlen(prefix);
    if (length > source_length(source))
        return false;
    char *head = scope_reserve(source->scope, length);
    source_read(source, 0, length, head);
    return !memcmp(head, prefix, length);
}

void source_append_to(Source *source, size_t offset, size_t length, WeightMemory *memory)
{
    if (!source->piece)
        source->piece = scope_reserve(source->scope, MIN(source_length(source), PIECE));
    for (size_t done = 0; done < length; done += PIECE) {
        size_t size = MIN(length - done, PIECE);
        source_read(source, offset + done, size, source->piece);
        weight_memory_append(memory, source->piece, size);
    }
}
