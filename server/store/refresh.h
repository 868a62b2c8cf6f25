/* Brings the catalog's entries for one name up to date with the disk. */
#pragma once

#include "server/store/catalog.h"

typedef struct {
    Catalog *catalog;
    Engine *engine;
    const char *root, *name;
    bool forced;   /* versions load even if they are unchanged or unloaded */
    bool scanning; /* no request asked for it */
    bool waits;    /* for the files to stand still, if there is no model to serve meanwhile */
    const Deadline *deadline; /* for that wait; may be NULL */
    /* A model that PUT has just written, which need not be read if this is still its file. */
    Model *stored;
    long stored_version;
    uint64_t stored_stamp;

    Scope *scope; /* for its own use */
} Refresh;

/* Returns false, with an error, if it should be tried again later. A model that fails to load for
 * good is no error, but is listed as failed. */
bool refresh_name(Refresh refresh, Error *error);
