#include "engine/base/lru.h"

#include "engine/base/table.h"

#include <stdlib.h>
#include <string.h>
#include <sys/queue.h>

enum { BUCKETS = 4096 };

typedef struct Entry {
    LIST_ENTRY(Entry) in_bucket;
    TAILQ_ENTRY(Entry) by_age;
    void *value;
    uint64_t hash;
    size_t cost, length;
    char key[];
} Entry;

struct Lru {
    LIST_HEAD(, Entry) buckets[BUCKETS];
    TAILQ_HEAD(Entries, Entry) oldest_first;
    size_t budget, spent;
    void (*drop)(void *value);
};

LruKey lru_key(const void *bytes, size_t length)
{
    return (LruKey){bytes, length, hash_bytes(bytes, length)};
}

Lru *lru_create(size_t budget, void (*drop)(void *value))
{
    Lru *lru = calloc(1, sizeof *lru);
    if (lru) {
        TAILQ_INIT(&lru->oldest_first);
        lru->budget = budget;
        lru->drop = drop;
    }
    return lru;
}

static void drop_entry(Lru *lru, Entry *entry)
{
    LIST_REMOVE(entry, in_bucket);
    TAILQ_REMOVE(&lru->oldest_first, entry, by_age);
    lru->spent -= entry->cost;
    lru->drop(entry->value);
    free(entry);
}

void lru_drop_if(Lru *lru, bool (*unwanted)(const void *value, const void *context),
                 const void *context)
{
    for (Entry *entry = TAILQ_FIRST(&lru->oldest_first), *next; entry; entry = next) {
        next = TAILQ_NEXT(entry, by_age);
        if (unwanted(entry->value, context))
            drop_entry(lru, entry);
    }
}

static void shrink_to(Lru *lru, size_t budget)
{
    for (Entry *entry = TAILQ_FIRST(&lru->oldest_first), *next; entry && lru->spent > budget;
         entry = next) {
        next = TAILQ_NEXT(entry, by_age);
        drop_entry(lru, entry);
    }
}

void lru_destroy(Lru *lru)
{
    if (lru)
        shrink_to(lru, 0);
    free(lru);
}

size_t lru_spent(const Lru *lru)
{
    return lru ? lru->spent : 0;
}

void *lru_get(Lru *lru, LruKey key)
{
    Entry *entry = LIST_FIRST(&lru->buckets[key.hash % BUCKETS]);
    for (; entry; entry = LIST_NEXT(entry, in_bucket)) {
        if (entry->hash == key.hash && entry->length == key.length &&
            !memcmp(entry->key, key.bytes, key.length)) {
            TAILQ_REMOVE(&lru->oldest_first, entry, by_age);
            TAILQ_INSERT_TAIL(&lru->oldest_first, entry, by_age);
            return entry->value;
        }
    }
    return NULL;
}

void lru_remove(Lru *lru, LruKey key)
{
    if (lru_get(lru, key))
        drop_entry(lru, TAILQ_LAST(&lru->oldest_first, Entries));
}

bool lru_put(Lru *lru, LruKey key, void *value, size_t cost)
{
    Entry *entry = malloc(sizeof *entry + key.length);
    if (!entry)
        return false;
    *entry = (Entry){.value = value, .hash = key.hash, .cost = MAX(cost, 1), .length = key.length};
    memcpy(entry->key, key.bytes, key.length);
    shrink_to(lru, lru->budget - MIN(entry->cost, lru->budget));
    LIST_INSERT_HEAD(&lru->buckets[key.hash % BUCKETS], entry, in_bucket);
    TAILQ_INSERT_TAIL(&lru->oldest_first, entry, by_age);
    lru->spent += entry->cost;
    return true;
}
