/* The host memory that this process may hold for requests, models and caches. Counting it lets the
 * server refuse work where the kernel would kill it. Any thread may call. */
#pragma once

#include "engine/base/error.h"

#include <stdbool.h>
#include <stddef.h>

/* There is none at first. */
void budget_set_limit(size_t bytes);
size_t budget_limit(void);
size_t budget_used(void);

/* Counts memory that is about to be allocated. `held` is what the same work has already, which
 * tells a need that can never be met (413) from one that cannot be met now (503). */
bool budget_take(size_t bytes, size_t held, Error *error);
void budget_give(size_t bytes);
