#include "engine/compile/emit/library.h"

#include "engine/base/table.h"

#include <assert.h>
#include <ctype.h>
#include <pthread.h>
#include <string.h>

static const struct {
    const char *name, *text;
} FILES[] = {
#include "shaders.inc"
};

/* A paragraph of the scalar functions. It uses only those before it. */
typedef struct {
    const char *text, *name;
    size_t length, name_length;
} Definition;

enum { MAX_DEFINITIONS = 256 };
static Definition definitions[MAX_DEFINITIONS];
static int definition_count;
static bool uses[MAX_DEFINITIONS][MAX_DEFINITIONS];
static pthread_once_t indexed = PTHREAD_ONCE_INIT;

const char *library_file(const char *name)
{
    for (int i = 0; i < COUNT_OF(FILES); i++)
        if (!strcmp(FILES[i].name, name))
            return FILES[i].text;
    assert(!"no such shader file");
    return "";
}

static size_t word_length(const char *text)
{
    size_t length = 0;
    while (isalnum((unsigned char)text[length]) || text[length] == '_')
        length++;
    return length;
}

/* Holds 1 + the number of the definition with this name, or 0. */
static int *slot_of(const char *name, size_t length)
{
    static int slots[4 * MAX_DEFINITIONS];
    for (size_t i = hash_bytes(name, length);; i++) {
        int *slot = &slots[i % COUNT_OF(slots)];
        if (!*slot || (definitions[*slot - 1].name_length == length &&
                       !memcmp(definitions[*slot - 1].name, name, length)))
            return slot;
    }
}

static void mark_named(const char *text, size_t length, bool *named)
{
    for (const char *end = text + length; text < end;) {
        size_t word = word_length(text);
        int found = word > 2 ? *slot_of(text, word) : 0;
        if (found)
            named[found - 1] = true;
        text += word + 1;
    }
}

/* A definition starts "FN type name" or "#define name". */
static void index_paragraph(const char *text, const char *end)
{
    while (text < end && !strncmp(text, "//", 2))
        text = strchr(text, '\n') + 1;
    if (text >= end)
        return;
    const char *name = strchr(text, ' ') + 1;
    if (*text != '#')
        name = strchr(name, ' ') + 1;
    assert(definition_count < MAX_DEFINITIONS);
    mark_named(text, (size_t)(end - text), uses[definition_count]);
    definitions[definition_count++] =
        (Definition){text, name, (size_t)(end - text), word_length(name)};
    *slot_of(name, word_length(name)) = definition_count;
}

static void index_library(void)
{
    for (const char *text = library_file("scalar"); *text;) {
        const char *blank = strstr(text, "\n\n");
        const char *end = blank ? blank + 1 : text + strlen(text);
        index_paragraph(text, end);
        text = end + strspn(end, "\n");
    }
}

void library_add_functions(Text *text, const char *code)
{
    pthread_once(&indexed, index_library);
    bool needed[MAX_DEFINITIONS] = {0};
    mark_named(code, strlen(code), needed);
    for (int i = definition_count - 1; i >= 0; i--)
        for (int earlier = 0; needed[i] && earlier < i; earlier++)
            needed[earlier] |= uses[i][earlier];
    for (int i = 0; i < definition_count; i++)
        if (needed[i])
            text_append(text, definitions[i].text, definitions[i].length);
}
