/* Who may call. On loopback no key is needed, so the pages in a local browser are kept out by
 * their Host and Origin. On any other address callers need a key. */
#pragma once

#include "server/api/exchange.h"
#include "server/http/config.h"

typedef struct {
    const char *full, *predicting; /* either may be NULL; without the first no key is needed */
} Keys;

typedef struct {
    const HttpConfig *config;
    bool loopback;
    bool made_up; /* the full key */
    const Keys *_Atomic keys;
} Access;

/* Keeps the keys in the scope, which it fails if the config is unusable. The config must last. */
void access_init(Access *access, Scope *scope, const HttpConfig *config, bool loopback);
/* Reads the files of keys again, in `scratch`. Keys that changed are kept in `lasting`, and so are
 * the old ones, which a request may still be comparing. */
void access_reload(Access *access, Scope *scratch, Scope *lasting);
/* Whether --cors-origin lets pages from there read replies. */
bool access_shares_with(const Access *access, const char *origin);

/* Each takes header values, NULL where absent, and fails the scope to refuse. */
void access_check_origin(const Access *access, Scope *scope, const char *host, const char *origin);
Role access_check_key(const Access *access, Scope *scope, const char *authorization);
