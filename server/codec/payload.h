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
/* The same for a string, with its quotes. */
Payload payload_find_string(Scanner *s, const Path *path, const char *what);
/* Decodes so many characters, after any header of a data URL, and sets *length to the bytes. */
const uint8_t *payload_decode_base64(Scope *scope, const char *text, size_t *length);
/* The shape is that of the nesting. `dtype` is not complex64. */
Tensor payload_read(const Payload *payload, DType dtype);
/* As float32, or as float64 if a number is beyond that. */
Tensor payload_read_floats(const Payload *payload);
/* Whether its first element is true or false. */
bool payload_is_boolean(const Payload *payload);
