/* Where a model's weights lie. Large ones go to a file that has no name, and are mapped from there:
 * only the pages that are being read then take memory, and the files that they came from may
 * change. Without a disk that has room, they lie in ordinary memory. */
#pragma once

#include "engine/base/scope.h"

enum { WEIGHT_ALIGNMENT = 64 };

/* It is ready with only its scope set, and all in it lives as long as that. */
typedef struct {
    Scope *scope;
    size_t bytes; /* outside the scope's own blocks. They count against the budget too. */
    enum { DISK_UNTRIED, DISK_IN_USE, DISK_CLOSED } disk;
    int fd;
    size_t file_length;
    /* The latest mapping, of which `used` bytes are taken: */
    char *start;
    size_t length, used;
    /* Where the next bytes go: to that address, or if it is NULL to that place in the file. */
    char *cursor;
    size_t file_cursor;
} WeightMemory;

/* Returns the place of a new array, whose bytes must then all be appended. Where mapping_holds()
 * for it, it starts and is padded to a multiple of WEIGHT_ALIGNMENT. It may be read-only. */
void *weight_memory_begin(WeightMemory *memory, size_t bytes);
void weight_memory_append(WeightMemory *memory, const void *bytes, size_t length);
/* Closes the file's descriptor, which the mappings do not need. */
void weight_memory_finish(WeightMemory *memory);
