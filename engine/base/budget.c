#include "engine/base/budget.h"

#include "engine/base/buffers.h"
#include "engine/base/macros.h"
#include "engine/base/system.h"

#include <stdatomic.h>
#include <stdint.h>

enum { BYTES_BETWEEN_LOOKS = 32 << 20, MOST_KEPT_BYTES = 1 << 30 };

static atomic_size_t limit = SIZE_MAX / 2, used, turnover;

void budget_set_limit(size_t bytes)
{
    limit = bytes;
    buffers_set_limit(MIN(bytes / 8, MOST_KEPT_BYTES));
}

size_t budget_limit(void)
{
    return limit;
}

size_t budget_used(void)
{
    return used;
}

/* What was freed but is still resident is not counted, so it must go when memory is short. */
static void return_freed_memory(size_t bytes)
{
    size_t before = atomic_fetch_add(&turnover, bytes);
    if (before / BYTES_BETWEEN_LOOKS != (before + bytes) / BYTES_BETWEEN_LOOKS &&
        system_resident_bytes() + bytes > limit)
        buffers_release(0);
}

bool budget_take(size_t bytes, size_t held, Error *error)
{
    size_t most = limit;
    if (bytes > most || held > most - bytes) {
        error_set(error, ERR_LIMIT_EXCEEDED,
                  "the request needs at least %zu MiB on the host, and the limit "
                  "(--max-host-memory) is %zu MiB",
                  (bytes >> 20) + (held >> 20) + 1, most >> 20);
        return false;
    }
    for (size_t now = used; now + bytes <= most;) {
        if (atomic_compare_exchange_weak(&used, &now, now + bytes)) {
            return_freed_memory(bytes);
            return true;
        }
    }
    error_set(error, ERR_UNAVAILABLE,
              "the server has reached its limit (--max-host-memory) of %zu MiB", most >> 20);
    return false;
}

void budget_give(size_t bytes)
{
    if (bytes)
        used -= bytes;
}
