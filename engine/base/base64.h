/* RFC 4648 base64. */
#pragma once

#include "engine/base/text.h"

size_t base64_encoded_length(size_t bytes);
/* Returns the end of the text. */
char *base64_encode(char *out, const void *bytes, size_t length);
/* Adds the bytes as a JSON string. */
void base64_quote(Text *json, const void *bytes, size_t length);

/* Decodes the inside of a JSON string into room for length * 3 / 4 + 32 bytes. It accepts what
 * common encoders write: either alphabet, line breaks, escaped characters and no padding.
 * Returns the number of bytes, or -1 with *fault at the character to blame. */
ptrdiff_t base64_decode(void *out, const char *text, size_t length, const char **fault);
