#include "engine/base/json.h"

#include "engine/base/text.h"

#include <math.h>
#include <string.h>

static void delete_tree(void *slot)
{
    cJSON_Delete(*(cJSON **)slot);
}

const cJSON *json_parse(Scope *scope, const char *text)
{
    cJSON **slot = NEW(scope, cJSON *, 1);
    scope_defer(scope, delete_tree, slot);
    *slot = cJSON_Parse(text);
    if (!*slot)
        scope_fail(scope, ERR_UNAVAILABLE, "the server ran out of memory while reading JSON");
    return *slot;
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

bool json_number(const cJSON *value, double *number)
{
    const char *text = cJSON_IsString(value) ? value->valuestring : "";
    if (cJSON_IsNumber(value))
        *number = value->valuedouble;
    else if (!strcmp(text, "NaN"))
        *number = NAN;
    else if (!strcmp(text + (*text == '-'), "Infinity"))
        *number = *text == '-' ? -INFINITY : INFINITY;
    else
        return false;
    return true;
}

int json_key(Scope *scope, const char *key, const char *const *names, int count, const char *owner,
             const char *noun)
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
        int i = json_key(scope, member->string, names, count, owner, noun);
        if (members[i])
            scope_fail(scope, ERR_DUPLICATE, "the %s \"%s\" is given twice", noun, names[i]);
        members[i] = member;
    }
    for (int i = 0; i < count; i++)
        if (cJSON_IsNull(members[i]))
            members[i] = NULL;
    scope->at = path;
}
