#include "engine/base/json.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

/* While a thread parses, cJSON allocates from its scope. So a tree counts against the limits on
 * memory, and costs nothing to free. */
static _Thread_local Scope *parsing;

static void *allocate(size_t bytes)
{
    Scope *scope = parsing;
    if (!scope)
        return malloc(bytes);
    parsing = NULL; /* in case this fails the scope */
    void *memory = scope_reserve(scope, bytes);
    parsing = scope;
    return memory;
}

static void release(void *memory)
{
    if (!parsing)
        free(memory);
}

__attribute__((constructor)) static void install_hooks(void)
{
    cJSON_InitHooks(&(cJSON_Hooks){allocate, release});
}

/* A double has all the digits of a whole number only below this. */
static bool is_vast(const cJSON *value)
{
    return cJSON_IsNumber(value) && fabs(value->valuedouble) >= 0x1p53;
}

static bool any_vast(const cJSON *value)
{
    for (; value; value = value->next)
        if (is_vast(value) || any_vast(value->child))
            return true;
    return false;
}

static const char *next_number(const char *text)
{
    for (bool quoted = false; quoted || !strchr("-0123456789", *text); text++) {
        quoted ^= *text == '"';
        text += *text == '\\';
    }
    return text;
}

/* cJSON keeps only a double. This walks the text beside the tree, and leaves the digits of each
 * vast integer in its valuestring. Returns the text that is left. */
static const char *keep_digits(Scope *scope, cJSON *value, const char *text)
{
    for (; value; value = value->next) {
        text = keep_digits(scope, value->child, text);
        if (!cJSON_IsNumber(value))
            continue;
        text = next_number(text);
        size_t length = strspn(text, "+-.0123456789eE");
        if (is_vast(value) && fabs(value->valuedouble) <= 0x1p64 &&
            strspn(text, "-0123456789") == length)
            value->valuestring = scope_printf(scope, "%.*s", (int)length, text);
        text += length;
    }
    return text;
}

const cJSON *json_parse(Scope *scope, const char *text)
{
    const char *end = text;
    parsing = scope;
    cJSON *tree = cJSON_ParseWithOpts(text, &end, true);
    parsing = NULL;
    if (!tree)
        scope_fail(scope, ERR_INVALID_JSON, "the JSON cannot be read past byte %td", end - text);
    if (any_vast(tree))
        keep_digits(scope, tree, text);
    return tree;
}

/* cJSON's own printer may lose a double's last bit. */
void json_print(Text *text, const cJSON *value)
{
    if (cJSON_IsString(value)) {
        text_quote(text, value->valuestring);
    } else if (is_vast(value) && value->valuestring) {
        text_add(text, value->valuestring);
    } else if (cJSON_IsNumber(value)) {
        text_printf(text, "%.17g", fmax(fmin(value->valuedouble, DBL_MAX), -DBL_MAX));
    } else if (cJSON_IsArray(value) || cJSON_IsObject(value)) {
        text_add(text, cJSON_IsArray(value) ? "[" : "{");
        for (const cJSON *item = value->child; item; item = item->next) {
            if (cJSON_IsObject(value)) {
                text_quote(text, item->string);
                text_add(text, ":");
            }
            json_print(text, item);
            text_add(text, item->next ? "," : "");
        }
        text_add(text, cJSON_IsArray(value) ? "]" : "}");
    } else {
        text_add(text, cJSON_IsBool(value) ? (cJSON_IsTrue(value) ? "true" : "false") : "null");
    }
}

const cJSON *json_get(const cJSON *object, const char *key)
{
    const cJSON *member =
        cJSON_IsObject(object) ? cJSON_GetObjectItemCaseSensitive(object, key) : NULL;
    return cJSON_IsNull(member) ? NULL : member;
}

const char *json_text(const cJSON *object, const char *key, const char *fallback)
{
    const cJSON *member = json_get(object, key);
    return cJSON_IsString(member) ? member->valuestring : fallback;
}

const char *json_kind(const cJSON *value)
{
    return cJSON_IsString(value)   ? "a string"
           : cJSON_IsNumber(value) ? "a number"
           : cJSON_IsBool(value)   ? "a boolean"
           : cJSON_IsArray(value)  ? "an array"
           : cJSON_IsObject(value) ? "an object"
           : value                 ? "null"
                                   : "nothing";
}

const char *json_string(Scope *scope, const cJSON *value, const Path *path, const char *what)
{
    scope->at = path;
    if (!value)
        scope_fail(scope, ERR_INVALID_REQUEST, "%s is missing", what);
    if (!cJSON_IsString(value))
        scope_fail(scope, ERR_INVALID_REQUEST, "%s must be a string, not %s", what,
                   json_kind(value));
    return value->valuestring;
}

bool json_number(const cJSON *value, Number *number)
{
    const char *text = cJSON_IsString(value) ? value->valuestring : "";
    if (cJSON_IsNumber(value))
        *number = value->valuestring ? strtold(value->valuestring, NULL) : value->valuedouble;
    else if (!strcmp(text, "NaN"))
        *number = NAN;
    else if (!strcmp(text + (*text == '-'), "Infinity"))
        *number = *text == '-' ? -INFINITY : INFINITY;
    else
        return false;
    return true;
}

void json_members(Scope *scope, const cJSON *object, const Path *path, const char *const *names,
                  int count, const char *owner, const char *noun, const cJSON **members)
{
    scope->at = path;
    if (object && !cJSON_IsObject(object))
        scope_fail(scope, ERR_INVALID_REQUEST, "the %ss of %s must be in an object, not %s", noun,
                   owner, json_kind(object));
    for (int i = 0; i < count; i++)
        members[i] = NULL;
    const cJSON *member;
    cJSON_ArrayForEach (member, object) {
        scope->at = path_key(scope, path, member->string);
        int i = name_index(scope, member->string, names, count, owner, noun);
        if (members[i])
            scope_fail(scope, ERR_DUPLICATE, "the %s \"%s\" is given twice", noun, names[i]);
        members[i] = member;
    }
    for (int i = 0; i < count; i++)
        if (cJSON_IsNull(members[i]))
            members[i] = NULL;
    scope->at = path;
}
