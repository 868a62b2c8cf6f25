#include "engine/base/text.h"

#include <ctype.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

char *text_room(Text *text, size_t bytes)
{
    if (text->length + bytes >= text->capacity) {
        size_t capacity = MAX(text->length + bytes + 256, 2 * text->capacity);
        char *larger = scope_reserve(text->scope, capacity); /* if it fails, the text is intact */
        text->bytes = text->length ? memcpy(larger, text->bytes, text->length) : larger;
        text->capacity = capacity;
    }
    return text->bytes + text->length;
}

void text_append(Text *text, const void *bytes, size_t length)
{
    memcpy(text_room(text, length), bytes, length);
    text->length += length;
}

void text_add(Text *text, const char *string)
{
    text_append(text, string, strlen(string));
}

void text_printf(Text *text, const char *format, ...)
{
    for (size_t needed = 0;;) {
        char *end = text_room(text, needed);
        size_t room = text->capacity - text->length;
        va_list args;
        va_start(args, format);
        needed = (size_t)vsnprintf(end, room, format, args);
        va_end(args);
        if (needed < room) {
            text->length += needed;
            return;
        }
    }
}

void text_quote(Text *text, const char *string)
{
    text_add(text, "\"");
    while (*string) {
        int length = utf8_length(string);
        if (length == 0)
            text_add(text, "\\ufffd");
        else if (*string == '"' || *string == '\\')
            text_printf(text, "\\%c", *string);
        else if ((unsigned char)*string < ' ')
            text_printf(text, "\\u%04x", *string);
        else
            text_append(text, string, (size_t)length);
        string += MAX(length, 1);
    }
    text_add(text, "\"");
}

char *text_string(Text *text)
{
    *text_room(text, 0) = '\0';
    return text->bytes;
}

int utf8_length(const char *string)
{
    static const unsigned smallest[] = {0, 0, 0x80, 0x800, 0x10000};
    const unsigned char *bytes = (const unsigned char *)string;
    if (bytes[0] < 0x80)
        return 1;
    if (bytes[0] < 0xc0 || bytes[0] >= 0xf8)
        return 0;
    int length = bytes[0] < 0xe0 ? 2 : bytes[0] < 0xf0 ? 3 : 4;
    unsigned code = bytes[0] & (0x7fU >> length);
    for (int i = 1; i < length; i++) {
        if ((bytes[i] & 0xc0) != 0x80)
            return 0;
        code = code << 6 | (bytes[i] & 0x3f);
    }
    bool surrogate = code >= 0xd800 && code < 0xe000;
    return code >= smallest[length] && code <= 0x10ffff && !surrogate ? length : 0;
}

enum { COMPARED_LENGTH = 48 };

/* Edits between the starts of two names, ignoring case. Swapping neighbours is one edit. */
static int edit_distance(const char *a, const char *b)
{
    int rows = (int)strnlen(a, COMPARED_LENGTH), columns = (int)strnlen(b, COMPARED_LENGTH);
    int cost[COMPARED_LENGTH + 1][COMPARED_LENGTH + 1];
    for (int i = 0; i <= rows; i++) {
        for (int j = 0; j <= columns; j++) {
            if (i == 0 || j == 0) {
                cost[i][j] = i + j;
                continue;
            }
            bool differ = tolower((unsigned char)a[i - 1]) != tolower((unsigned char)b[j - 1]);
            int best = MIN(cost[i - 1][j], cost[i][j - 1]) + 1;
            best = MIN(best, cost[i - 1][j - 1] + differ);
            if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
                best = MIN(best, cost[i - 2][j - 2] + 1);
            cost[i][j] = best;
        }
    }
    return cost[rows][columns];
}

void suggestion_offer(Suggestion *suggestion, const char *name)
{
    int distance = edit_distance(suggestion->typed, name);
    int tolerated = ((int)strnlen(suggestion->typed, COMPARED_LENGTH) + 2) / 3;
    if (distance <= tolerated && (!suggestion->nearest || distance < suggestion->distance)) {
        suggestion->nearest = name;
        suggestion->distance = distance;
    }
}

const char *suggestion_text(Scope *scope, const Suggestion *suggestion)
{
    if (!suggestion->nearest)
        return "";
    return scope_printf(scope, "; did you mean \"%.80s\"?", suggestion->nearest);
}

int name_index(Scope *scope, const char *key, const char *const *names, int count,
               const char *owner, const char *noun)
{
    for (int i = 0; i < count; i++)
        if (names[i] && !strcmp(names[i], key))
            return i;
    Suggestion suggestion = {.typed = key};
    Text known = {.scope = scope};
    for (int i = 0; i < count; i++) {
        if (names[i]) {
            suggestion_offer(&suggestion, names[i]);
            text_printf(&known, "%s%s", known.length ? ", " : "; it takes ", names[i]);
        }
    }
    scope_fail(scope, ERR_UNKNOWN_FIELD, "%s has no %s \"%.80s\"%s", owner, noun, key,
               suggestion.nearest ? suggestion_text(scope, &suggestion) : text_string(&known));
}

int place_among(const char *word, const char *list)
{
    size_t length = strlen(word);
    for (int place = 0; list && *list; place++) {
        size_t span = strcspn(list, " ");
        if (span == length && !strncmp(list, word, length))
            return place;
        list += span + (list[span] == ' ');
    }
    return -1;
}

bool is_one_of(const char *word, const char *list)
{
    return place_among(word, list) >= 0;
}
