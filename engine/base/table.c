#include "engine/base/table.h"

#include <string.h>
#include <sys/auxv.h>
#include <xxhash.h>

static uint64_t process_seed;

/* The kernel gives every process sixteen random bytes. */
__attribute__((constructor)) static void take_seed(void)
{
    const void *random = (const void *)getauxval(AT_RANDOM); // NOLINT(*-int-to-ptr)
    memcpy(&process_seed, random, sizeof process_seed);
}

uint64_t hash_bytes(const void *bytes, size_t length)
{
    return XXH3_64bits_withSeed(bytes, length, process_seed);
}

Digest digest_bytes(const void *bytes, size_t length)
{
    XXH128_hash_t hash = XXH3_128bits_withSeed(bytes, length, process_seed);
    return (Digest){hash.low64, hash.high64};
}

static TableEntry *probe(const Table *table, uint64_t hash, const void *key, size_t length)
{
    for (size_t i = hash;; i++) {
        TableEntry *entry = &table->entries[i & (table->capacity - 1)];
        if (!entry->key ||
            (entry->hash == hash && entry->length == length && !memcmp(entry->key, key, length)))
            return entry;
    }
}

static void grow(Table *table)
{
    Table old = *table;
    size_t capacity = MAX(16, 2 * old.capacity);
    table->entries = NEW(table->scope, TableEntry, capacity);
    table->capacity = capacity;
    for (size_t i = 0; i < old.capacity; i++) {
        const TableEntry *entry = &old.entries[i];
        if (entry->key)
            *probe(table, entry->hash, entry->key, entry->length) = *entry;
    }
}

TableEntry *table_entry(Table *table, const void *key, size_t length)
{
    if (3 * table->count >= 2 * table->capacity)
        grow(table);
    uint64_t hash = hash_bytes(key, length);
    TableEntry *entry = probe(table, hash, key, length);
    if (!entry->key) {
        *entry = (TableEntry){hash, scope_copy(table->scope, key, length), length, NULL};
        table->count++;
    }
    return entry;
}

void *table_get(const Table *table, const void *key, size_t length)
{
    return table->count ? probe(table, hash_bytes(key, length), key, length)->value : NULL;
}

void table_put(Table *table, const char *name, const void *value)
{
    table_entry(table, name, strlen(name))->value = (void *)value;
}

void *table_named(const Table *table, const char *name)
{
    return table_get(table, name, strlen(name));
}
