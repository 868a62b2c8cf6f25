/* Which file at a path is the model. */
#pragma once

#include "engine/engine.h"

typedef struct {
    ModelFind found;
    const char *folder;
    const char *file;   /* in that folder */
    const char *extras; /* the folder that may hold its labels and settings; NULL for a lone file */
    const char *problem; /* why it is not served, if that is known already */
} Location;

Location location_of(Scope *scope, const char *path);
