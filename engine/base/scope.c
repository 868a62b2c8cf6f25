#include "engine/base/scope.h"

#include "engine/base/budget.h"
#include "engine/base/buffers.h"
#include "engine/base/system.h"

#include <assert.h>
#include <sanitizer/asan_interface.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    ALIGNMENT = 16,
    FIRST_BLOCK = 4 << 10,
    LARGEST_BLOCK = 256 << 10,
    UNCOUNTED_BYTES = 64 << 10, /* so that small requests do not contend for the budget */
};

typedef struct ScopeBlock {
    struct ScopeBlock *next;
    size_t growth; /* the size of the next shared block */
    size_t size;   /* with this header */
    _Alignas(ALIGNMENT) char bytes[];
} Block;

typedef struct Cleanup {
    struct Cleanup *next;
    void (*call)(void *);
    void *argument;
} Cleanup;

bool scope_try(Scope *scope, void (*work)(void *), void *argument)
{
    jmp_buf exit;
    jmp_buf *const outer = scope->exit;
    scope->exit = &exit;
    if (setjmp(exit)) {
        scope->exit = outer;
        return false;
    }
    work(argument);
    scope->exit = outer;
    return true;
}

static void append(char *text, size_t capacity, const char *part)
{
    size_t length = strlen(text);
    snprintf(text + length, capacity - length, "%s", part);
}

/* Writes an RFC 6901 pointer, cut short if it does not fit. */
static void render_path(const Path *path, char *text, size_t capacity)
{
    if (!path)
        return;
    render_path(path->parent, text, capacity);
    append(text, capacity, "/");
    if (!path->key) {
        char digits[24];
        snprintf(digits, sizeof digits, "%ld", path->index);
        append(text, capacity, digits);
        return;
    }
    for (size_t i = 0; i < capacity && path->key[i]; i++) {
        char plain[] = {path->key[i], '\0'};
        append(text, capacity, *plain == '~' ? "~0" : *plain == '/' ? "~1" : plain);
    }
}

Error scope_error(const Scope *scope, ErrorCode code, const char *message)
{
    Error error = {.code = code};
    ModelPlace place = scope->within;
    const Path *at = place.phrase ? NULL : scope->at;
    for (const Path *part = at; part; part = part->parent) {
        at = part->column ? part->parent : at;
        error.column = part->column ? part->column : error.column;
    }
    render_path(at, error.path, sizeof error.path);
    if (place.phrase)
        snprintf(error.message, sizeof error.message, "%.200s: ", place.phrase);
    else if (error.column)
        snprintf(error.message, sizeof error.message, "at column %d: ", error.column);
    if (place.node) {
        append(error.node, sizeof error.node, place.node);
        error.cause = (int)strlen(error.message);
    }
    append(error.message, sizeof error.message, message);
    return error;
}

void scope_fail(Scope *scope, ErrorCode code, const char *format, ...)
{
    char message[sizeof scope->error.message];
    va_list args;
    va_start(args, format);
    vsnprintf(message, sizeof message, format, args);
    va_end(args);
    Error error = scope_error(scope, code, message);
    scope_fail_with(scope, &error);
}

void scope_fail_with(Scope *scope, const Error *error)
{
    while (scope->parent)
        scope = scope->parent;
    scope->error = *error;
    assert(scope->exit && "a scope can fail only under scope_try()");
    longjmp(*scope->exit, 1);
}

void scope_check_deadline(Scope *scope)
{
    Error error;
    if (scope->deadline && !deadline_holds(scope->deadline, system_seconds(), &error))
        scope_fail_with(scope, &error);
}

void scope_free(Scope *scope)
{
    for (Cleanup *cleanup = scope->cleanups; cleanup; cleanup = cleanup->next)
        cleanup->call(cleanup->argument);
    while (scope->blocks) {
        Block *next = scope->blocks->next;
        buffer_give(scope->blocks, scope->blocks->size);
        scope->blocks = next;
    }
    scope->next = scope->end = NULL;
    budget_give(scope->counted);
    scope->bytes = scope->counted = 0;
    scope->cleanups = NULL;
    scope->at = NULL;
    scope->within = (ModelPlace){0};
}

static void free_child(void *child)
{
    scope_free(child);
}

Scope *scope_child(Scope *parent)
{
    Scope *child = NEW(parent, Scope, 1);
    child->parent = parent;
    child->deadline = parent->deadline;
    scope_defer(parent, free_child, child);
    return child;
}

/* Counts memory against the budget, and takes the chance to look at the deadline. */
static bool count(Scope *scope, size_t bytes, Error *error)
{
    size_t held = scope->bytes;
    for (const Scope *above = scope->parent; above; above = above->parent)
        held += above->bytes;
    if ((scope->deadline && !deadline_holds(scope->deadline, system_seconds(), error)) ||
        !budget_take(bytes, held, error))
        return false;
    scope->counted += bytes;
    return true;
}

/* Returns NULL, with an error, if it cannot. */
static void *take_new_block(Scope *scope, size_t bytes, Error *error)
{
    size_t growth = scope->blocks ? scope->blocks->growth : FIRST_BLOCK;
    bool shared = bytes < growth / 2;
    size_t size = shared ? growth : bytes;
    if (scope->bytes + size > UNCOUNTED_BYTES && !count(scope, size, error))
        return NULL;
    Block *block = buffer_take(sizeof(Block) + size);
    if (!block) {
        error_set(error, ERR_UNAVAILABLE, "the server could not allocate %zu bytes", bytes);
        return NULL;
    }
    *block = (Block){scope->blocks, MIN(2 * growth, LARGEST_BLOCK), sizeof(Block) + size};
    scope->blocks = block;
    scope->bytes += size;
    if (shared) {
        scope->next = block->bytes + bytes;
        scope->end = block->bytes + growth;
    }
    ASAN_POISON_MEMORY_REGION(block->bytes, size);
    return block->bytes;
}

/* At least one spare byte follows, so that AddressSanitizer sees an overrun within a block. */
static void *take(Scope *scope, size_t bytes, Error *error)
{
    size_t padded = ROUND_UP(MIN(bytes, SIZE_MAX / 4) + 1, ALIGNMENT);
    char *memory = scope->next;
    if (memory && padded <= (size_t)(scope->end - memory))
        scope->next += padded;
    else if (!(memory = take_new_block(scope, padded, error)))
        return NULL;
    ASAN_UNPOISON_MEMORY_REGION(memory, bytes);
    return memory;
}

void *scope_reserve(Scope *scope, size_t bytes)
{
    Error error;
    void *memory = take(scope, bytes, &error);
    if (!memory)
        scope_fail_with(scope, &error);
    return memory;
}

void scope_defer(Scope *scope, void (*cleanup)(void *), void *argument)
{
    Error error;
    Cleanup *entry = take(scope, sizeof *entry, &error);
    if (!entry) {
        cleanup(argument);
        scope_fail_with(scope, &error);
    }
    *entry = (Cleanup){scope->cleanups, cleanup, argument};
    scope->cleanups = entry;
}

void *scope_alloc(Scope *scope, size_t bytes)
{
    return memset(scope_reserve(scope, bytes), 0, bytes);
}

void *scope_copy(Scope *scope, const void *source, size_t bytes)
{
    void *copy = scope_reserve(scope, bytes);
    return bytes ? memcpy(copy, source, bytes) : copy;
}

char *scope_printf(Scope *scope, const char *format, ...)
{
    char brief[256];
    va_list args;
    va_start(args, format);
    size_t bytes = (size_t)vsnprintf(brief, sizeof brief, format, args) + 1;
    va_end(args);
    if (bytes <= sizeof brief)
        return scope_copy(scope, brief, bytes);
    char *text = scope_reserve(scope, bytes);
    va_start(args, format);
    vsnprintf(text, bytes, format, args);
    va_end(args);
    return text;
}

void *scope_grow(Scope *scope, void *items, int count, int *capacity, size_t item_bytes)
{
    if (count < *capacity)
        return items;
    int wanted = MAX(4, 2 * count);
    void *larger = scope_reserve(scope, (size_t)wanted * item_bytes);
    *capacity = wanted; /* only now, so that a failure leaves the list intact */
    return count ? memcpy(larger, items, (size_t)count * item_bytes) : larger;
}

const Path *path_key(Scope *scope, const Path *parent, const char *key)
{
    return scope_copy(scope, &(Path){.parent = parent, .key = key}, sizeof(Path));
}

const Path *path_index(Scope *scope, const Path *parent, long index)
{
    return scope_copy(scope, &(Path){.parent = parent, .index = index}, sizeof(Path));
}

const Path *path_column(Scope *scope, const Path *formula, int column)
{
    const Path *parent = formula && formula->column ? formula->parent : formula;
    return scope_copy(scope, &(Path){.parent = parent, .column = column}, sizeof(Path));
}

const Path *path_copy(Scope *scope, const Path *path)
{
    if (!path)
        return NULL;
    const Path *parent = path_copy(scope, path->parent);
    if (path->column)
        return path_column(scope, parent, path->column);
    return path->key ? path_key(scope, parent, scope_printf(scope, "%s", path->key))
                     : path_index(scope, parent, path->index);
}
