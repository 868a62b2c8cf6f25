/* A growing string in a scope, and helpers for text that users wrote. */
#pragma once

#include "engine/base/scope.h"

typedef struct {
    Scope *scope;
    char *bytes;
    size_t length, capacity;
} Text;

/* Makes room for `bytes` more and returns where they go. The caller advances `length`. */
char *text_room(Text *text, size_t bytes);
void text_append(Text *text, const void *bytes, size_t length);
void text_add(Text *text, const char *string);
void text_printf(Text *text, const char *format, ...) PRINTF_LIKE(2);
/* Adds a quoted JSON string. Bytes that are not UTF-8 become U+FFFD. */
void text_quote(Text *text, const char *string);
/* The text so far, NUL-terminated. */
char *text_string(Text *text);

/* The length of the UTF-8 character that starts a NUL-terminated string, or 0 if malformed. */
int utf8_length(const char *string);

/* Finds which of several known names a user most likely meant. */
typedef struct {
    const char *typed;
    const char *nearest;
    int distance;
} Suggestion;

void suggestion_offer(Suggestion *suggestion, const char *name);
/* `; did you mean "NAME"?`, or nothing when no name was close. */
const char *suggestion_text(Scope *scope, const Suggestion *suggestion);

/* The position of `key` among `names`, which may have NULL gaps. An unknown key fails, with the
 * nearest name or the list. `noun` is what a key is to `owner`: "attr" and "Sum", say. */
int name_index(Scope *scope, const char *key, const char *const *names, int count,
               const char *owner, const char *noun);

/* Whether a list of words, with spaces between them, has this one. NULL has none. */
bool is_one_of(const char *word, const char *list);
/* Its place in that list, or -1. */
int place_among(const char *word, const char *list);
