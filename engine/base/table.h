/* A hash table from byte strings to pointers, in a scope. Keys are copied and never removed. */
#pragma once

#include "engine/base/scope.h"

#include <stdint.h>

typedef struct {
    uint64_t hash;
    const void *key;
    size_t length;
    void *value;
} TableEntry;

typedef struct {
    Scope *scope;
    TableEntry *entries;
    size_t count, capacity;
} Table;

/* Seeded once per process, so that a client cannot prepare keys that collide. */
uint64_t hash_bytes(const void *bytes, size_t length);

/* The key's entry, added with a NULL value if it is new. It is valid until the next addition. */
TableEntry *table_entry(Table *table, const void *key, size_t length);
void *table_get(const Table *table, const void *key, size_t length);

/* The same for NUL-terminated keys. */
void table_put(Table *table, const char *name, const void *value);
void *table_named(const Table *table, const char *name);

/* A hash long enough to stand for its input. */
typedef struct {
    uint64_t low, high;
} Digest;

Digest digest_bytes(const void *bytes, size_t length);
