/* A bounded cache that compares whole keys and drops what was used longest ago.
 * It does no locking. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef struct {
    const void *bytes;
    size_t length;
    uint64_t hash;
} LruKey;

typedef struct Lru Lru;

LruKey lru_key(const void *bytes, size_t length);

/* `drop` receives each value that leaves the cache. Returns NULL when out of memory. */
Lru *lru_create(size_t budget, void (*drop)(void *value));
void lru_destroy(Lru *lru);

/* The sum of its values' costs. */
size_t lru_spent(const Lru *lru);
void *lru_get(Lru *lru, LruKey key);
/* Adds a key that is not present, then drops older values until the costs fit the budget.
 * Returns false, leaving the value with the caller, when out of memory. */
bool lru_put(Lru *lru, LruKey key, void *value, size_t cost);
void lru_remove(Lru *lru, LruKey key);
void lru_drop_if(Lru *lru, bool (*unwanted)(const void *value, const void *context),
                 const void *context);
