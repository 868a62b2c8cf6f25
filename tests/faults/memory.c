/* Failed allocations. A scope seldom asks the system, so its functions are made to. */
#include "engine/base/scope.h"
#include "engine/base/table.h"
#include "tests/faults/wrap.h"

#include <errno.h>
#include <execinfo.h>
#include <stdarg.h>
#include <stdio.h>

enum { FRAMES = 5, SLOTS = 1 << 16 };

static _Thread_local bool doomed; /* this thread's next malloc */

static bool is_new(uint64_t site)
{
    static atomic_ullong seen[SLOTS];
    for (uint64_t slot = site;; slot++) {
        unsigned long long found = 0;
        if (atomic_compare_exchange_strong(&seen[slot % SLOTS], &found, site) || found == site)
            return !found;
    }
}

static bool fails(void)
{
    void *stack[FRAMES] = {0};
    if (!doomed && !(faults->new_allocations_fail && backtrace(stack, FRAMES) &&
                     is_new(hash_bytes(stack, sizeof stack))))
        return false;
    doomed = false;
    faults->injected++;
    errno = ENOMEM;
    return true;
}

WRAP(void *, malloc, size_t bytes)
{
    return fails() ? NULL : real_malloc(bytes);
}

WRAP(void *, calloc, size_t count, size_t bytes)
{
    return fails() ? NULL : real_calloc(count, bytes);
}

WRAP(void *, realloc, void *memory, size_t bytes)
{
    return fails() ? NULL : real_realloc(memory, bytes);
}

WRAP(void *, aligned_alloc, size_t alignment, size_t bytes)
{
    return fails() ? NULL : real_aligned_alloc(alignment, bytes);
}

static Scope *at_risk(Scope *scope)
{
    if (fails()) {
        scope->end = scope->next;
        doomed = true;
    }
    return scope;
}

WRAP(void *, scope_reserve, Scope *scope, size_t bytes)
{
    return real_scope_reserve(at_risk(scope), bytes);
}

WRAP(void *, scope_alloc, Scope *scope, size_t bytes)
{
    return real_scope_alloc(at_risk(scope), bytes);
}

WRAP(void *, scope_copy, Scope *scope, const void *source, size_t bytes)
{
    return real_scope_copy(at_risk(scope), source, bytes);
}

WRAP(void *, scope_grow, Scope *scope, void *items, int count, int *capacity, size_t item_bytes)
{
    return real_scope_grow(count < *capacity ? scope : at_risk(scope), items, count, capacity,
                           item_bytes);
}

WRAP(void, scope_defer, Scope *scope, void (*cleanup)(void *), void *argument)
{
    real_scope_defer(at_risk(scope), cleanup, argument);
}

WRAP(Scope *, scope_child, Scope *parent)
{
    return real_scope_child(at_risk(parent));
}

WRAP(const Path *, path_key, Scope *scope, const Path *parent, const char *key)
{
    return real_path_key(at_risk(scope), parent, key);
}

WRAP(const Path *, path_index, Scope *scope, const Path *parent, long index)
{
    return real_path_index(at_risk(scope), parent, index);
}

/* Its arguments cannot be passed on, so this does the same anew. */
WRAP(char *, scope_printf, Scope *scope, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    size_t bytes = (size_t)vsnprintf(NULL, 0, format, args) + 1;
    va_end(args);
    char *text = real_scope_reserve(at_risk(scope), bytes);
    va_start(args, format);
    vsnprintf(text, bytes, format, args);
    va_end(args);
    return text;
}
