/* Walks the JSON objects of the other servers' protocols, which ignore what they do not know. */
#pragma once

#include "engine/base/json.h"
#include "engine/base/scanner.h"

#include <stdint.h>

typedef struct {
    Scanner *s;
    const Path *path; /* of the object */
    const char *const *names;
    int count;
    const Path *at; /* of the current member */
    unsigned seen;  /* a bit for each name */
    bool opened;
} Members;

/* Returns the position among `names` of the next member, whose value the caller must read, or -1
 * after the object. It skips nulls and other names, and fails on a repeat. */
int members_next(Members *members);

/* Reads the next value, which should be small, as a tree. */
const cJSON *members_tree(Scanner *s);
/* A member of a tree, which must be a boolean if it is there. */
bool members_flag(Scope *scope, const cJSON *object, const char *key, bool fallback);
/* `value` must be a whole number that is not negative. */
int64_t members_whole(Scope *scope, const cJSON *value, const char *what);
