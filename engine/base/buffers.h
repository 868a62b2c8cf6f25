/* Memory for requests. Faulting a large buffer's pages in costs more than parsing them, so freed
 * ones are kept for the next request, until they have lain unused for a while. The C library can
 * keep them too, but never gives back what lies at the top of a thread's heap.
 *
 * Any thread may call. */
#pragma once

#include <stddef.h>

/* NULL when out of memory. */
void *buffer_take(size_t bytes);
/* `bytes` are those that it was taken with. It may be NULL. */
void buffer_give(void *buffer, size_t bytes);

/* How much may be kept. At first it is nothing. */
void buffers_set_limit(size_t bytes);
/* Returns to the system those that have been unused for so long. */
void buffers_release(double seconds);
