/* Who may call. On loopback no key is needed, so the pages in a local browser are kept out by
 * their Host and Origin. On any other address callers need the key. */
#pragma once

#include "server/options.h"

typedef struct {
    bool loopback;
    const char *key; /* NULL if none is needed */
    const char *allowed_hosts;
    char made_up_key[33];
} Access;

/* Returns false if a key is needed and none could be made up. */
bool access_init(Access *access, const Options *options, bool loopback);

/* Each takes header values, NULL where absent, and fails the scope to refuse. */
void access_check_origin(const Access *access, Scope *scope, const char *host, const char *origin);
void access_check_key(const Access *access, Scope *scope, const char *authorization);
