/* An uploaded model on its way in. It lies in a file without a name beside the models, so it takes
 * no memory, and leaves nothing behind whatever becomes of the server. */
#pragma once

#include "engine/base/scope.h"

typedef struct {
    const char *folder;
    size_t most_bytes;  /* of all uploads under way */
    atomic_size_t held; /* by those now */
} SpoolSpace;

typedef struct Spool Spool;

/* It lasts as long as the scope. A length of 0 is unknown. */
Spool *spool_open(Scope *scope, SpoolSpace *space, size_t announced);
void spool_append(Spool *spool, const char *bytes, size_t length);
/* Call it once, after the last piece. */
const char *spool_map(Spool *spool, size_t *length);
