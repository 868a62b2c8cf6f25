/* Reads numbers and nested arrays of them straight into typed buffers. */
#pragma once

#include "engine/base/scanner.h"
#include "engine/base/tensor.h"

/* A value or nested array in the text. It is found first and read later, when its dtype is known.
 */
typedef struct {
    Scanner text; /* at its start */
    size_t length;
    const Path *path;
    bool strict; /* refuses 1.0 as an integer, 0 and 1 as bools, and "NaN" in quotes */
} Payload;

/* Skips the next value. Only its brackets are looked at; reading it checks the rest. */
Payload payload_find(Scanner *s, const Path *path);
/* The shape is that of the nesting. `dtype` is not complex64. */
Tensor payload_read(const Payload *payload, DType dtype);
/* Whether its first element is true or false. */
bool payload_is_boolean(const Payload *payload);
