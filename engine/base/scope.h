/* The memory and the one error exit of a piece of work, such as a request or a compilation.
 *
 * Code that runs under scope_try() allocates without freeing and states its needs with require(),
 * so it reads as if nothing could fail. A zeroed Scope is ready. One thread uses it at a time. */
#pragma once

#include "engine/base/deadline.h"
#include "engine/base/macros.h"

#include <setjmp.h>
#include <stdbool.h>
#include <stddef.h>

/* A place in the request's JSON. NULL is the root. */
typedef struct Path {
    const struct Path *parent;
    const char *key; /* NULL for an array element */
    long index;
    int column; /* if set, it is a place within the formula at `parent` and has no parts */
} Path;

/* A place in a model, which a failure names in place of a path. */
typedef struct {
    const char *phrase; /* opens the message: `in the layer "dense"`, or a file's name */
    const char *node;   /* NULL for a file */
} ModelPlace;

typedef struct Scope {
    struct ScopeBlock *blocks;
    char *next, *end; /* the unused part of the current block */
    size_t bytes;     /* taken from the system */
    size_t counted;   /* of those, in the budget */
    struct Cleanup *cleanups;
    const Deadline *deadline; /* if set, it is tested whenever the scope takes more memory */
    struct Scope *parent;     /* if set, it takes this scope's failures */
    jmp_buf *exit;
    const Path *at; /* the place that a failure is blamed on */
    ModelPlace within;
    Error error;
} Scope;

/* Calls work(argument). Returns false, with scope->error set, if it failed. */
bool scope_try(Scope *scope, void (*work)(void *), void *argument);
_Noreturn void scope_fail(Scope *scope, ErrorCode code, const char *format, ...) PRINTF_LIKE(3);
/* The error that scope_fail() would fail with. */
Error scope_error(const Scope *scope, ErrorCode code, const char *message);
/* Passes on a failure from another scope. */
_Noreturn void scope_fail_with(Scope *scope, const Error *error);
/* Fails if its deadline has run out. For long loops that allocate nothing. */
void scope_check_deadline(Scope *scope);

/* `owner` is any struct with a `scope` member. */
#define fail(owner, ...) scope_fail((owner)->scope, __VA_ARGS__)
#define require(owner, ...) require_in((owner)->scope, __VA_ARGS__)
#define require_in(scope, condition, ...) ((condition) ? (void)0 : scope_fail(scope, __VA_ARGS__))

/* Runs the deferred calls and frees all memory. The error stays readable. */
void scope_free(Scope *scope);
/* A scope for memory that may be freed early, and is at the latest with its parent. */
Scope *scope_child(Scope *parent);
/* If this fails, it makes the call at once. */
void scope_defer(Scope *scope, void (*cleanup)(void *), void *argument);

/* Memory is aligned to 16 bytes and lives until scope_free(). Only scope_reserve() leaves it
 * uninitialised. All but a scope's first few blocks count against the budget. */
void *scope_reserve(Scope *scope, size_t bytes) __attribute__((returns_nonnull));
void *scope_alloc(Scope *scope, size_t bytes) __attribute__((returns_nonnull));
void *scope_copy(Scope *scope, const void *source, size_t bytes) __attribute__((returns_nonnull));
char *scope_printf(Scope *scope, const char *format, ...) PRINTF_LIKE(2);

#define NEW(scope, type, count) ((type *)scope_alloc(scope, sizeof(type) * (size_t)(count)))

/* A growing array. Zeroed, it is empty. Pushing may move the items. */
#define LIST(type)                                                                                 \
    struct {                                                                                       \
        type *at;                                                                                  \
        int count, capacity;                                                                       \
    }
#define PUSH(scope, list, ...)                                                                     \
    ((list).at = scope_grow(scope, (list).at, (list).count, &(list).capacity, sizeof *(list).at),  \
     (list).at[(list).count] = (__VA_ARGS__), (void)(list).count++)
void *scope_grow(Scope *scope, void *items, int count, int *capacity, size_t item_bytes)
    __attribute__((returns_nonnull));

const Path *path_key(Scope *scope, const Path *parent, const char *key);
const Path *path_index(Scope *scope, const Path *parent, long index);
/* Within a formula it replaces the column. */
const Path *path_column(Scope *scope, const Path *formula, int column);
const Path *path_copy(Scope *scope, const Path *path);
