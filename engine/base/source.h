/* The bytes of a file or of memory, read in pieces so that they are never all resident. A user's
 * file is not mapped, since truncating it would then kill the process. */
#pragma once

#include "engine/base/weight_memory.h"

typedef struct Source Source;

/* The file is one that files_open() accepts. Either lives with the scope, and fails it. */
Source *source_of_file(Scope *scope, const char *folder, const char *name);
Source *source_of_bytes(Scope *scope, const void *bytes, size_t length);

size_t source_length(const Source *source);
/* From now on, it is only what follows its first bytes. */
void source_skip(Source *source, size_t bytes);
bool source_starts_with(Source *source, const char *prefix);
/* The range must lie inside the source, in both of these. */
void source_read(Source *source, size_t offset, size_t length, void *to);
void source_append_to(Source *source, size_t offset, size_t length, WeightMemory *memory);
