/* Random requests that mix every kind of primitive. */
#pragma once

#include <stdint.h>

/* The same seed gives the same request, with several outputs and gradients. Another `shift`
 * moves the elements of its inputs round, and changes nothing else. */
const char *random_request(uint64_t seed, int shift);
