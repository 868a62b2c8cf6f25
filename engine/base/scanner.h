/* A strict JSON reader that builds no tree. It checks structure and copies it
 * into a skeleton for cJSON; tensor_read.h takes the numbers straight from the text.
 *
 * Beyond JSON it accepts a byte order mark, UTF-16 after one, and the bare tokens NaN, Infinity and
 * -Infinity. */
#pragma once

#include "engine/base/text.h"

#include <stdint.h>

/* The text must be followed by this many NUL bytes. */
enum { SCANNER_PADDING = 32 };

enum { SCANNER_DEFAULT_DEPTH = 64, SCANNER_GREATEST_DEPTH = 512 };
/* Sets the nesting limit that scanners start with. Call it before other threads start. */
void scanner_limit_depth(int levels);

typedef struct {
    Scope *scope;
    const char *start, *end, *at;
    const char *noun; /* for the text, in messages */
    int max_depth;
    long max_values, values; /* that it may copy, and has so far */
} Scanner;

Scanner scanner_create(Scope *scope, const char *text, size_t length);
/* Fails unless only white space is left. */
void scan_end(Scanner *s);
/* Fails with the line and column of s->at. */
_Noreturn void scan_expected(Scanner *s, const char *what);

/* Skips white space and returns the next character. */
static inline char scan_peek(Scanner *s)
{
    while (*s->at == ' ' || *s->at == '\n' || *s->at == '\r' || *s->at == '\t')
        s->at++;
    return *s->at;
}

/* Whether the next value starts with this character. If not, it fails for broken JSON there, so
 * that the caller complains only of a value of the wrong type. */
bool scan_starts_with(Scanner *s, char first);

/* Loops over an array or object: for (bool more = scan_open(s); more; more = scan_next(s, ']')). */
bool scan_open(Scanner *s);
bool scan_next(Scanner *s, char close);

/* Returns a string's value. */
const char *scan_string(Scanner *s);
/* Reads a member's name and the colon. */
const char *scan_key(Scanner *s);
/* Skips a string without checking its inside. */
void scan_skip_string(Scanner *s);
/* Reads `word` if it is next. */
bool scan_word(Scanner *s, const char *word);

/* Checks the next value and adds it to the skeleton, if there is one. Bare non-finite tokens become
 * strings. */
void scan_copy(Scanner *s, Text *skeleton);
