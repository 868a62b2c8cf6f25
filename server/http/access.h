/* Who may call. On loopback no key is needed, so the pages in a local browser are kept out by
 * their Host and Origin. On any other address callers need the key. */
#pragma once

#include "server/http/config.h"

typedef struct {
    bool loopback;
    const char *key; /* NULL if none is needed */
    bool made_up;
    const char *allowed_hosts, *cors_origins;
} Access;

/* Keeps the key in the scope, which it fails if the config are unusable. */
void access_init(Access *access, Scope *scope, const HttpConfig *config, bool loopback);
/* Whether --cors-origin lets pages from there read replies. */
bool access_shares_with(const Access *access, const char *origin);

/* Each takes header values, NULL where absent, and fails the scope to refuse. */
void access_check_origin(const Access *access, Scope *scope, const char *host, const char *origin);
void access_check_key(const Access *access, Scope *scope, const char *authorization);
