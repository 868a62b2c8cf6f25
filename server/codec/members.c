#include "server/codec/members.h"

#include <string.h>

static bool has_more(Members *members)
{
    Scanner *s = members->s;
    s->scope->at = members->path;
    if (members->opened)
        return scan_next(s, '}');
    if (scan_peek(s) != '{')
        scan_expected(s, "an object");
    members->opened = true;
    return scan_open(s);
}

int members_next(Members *members)
{
    Scanner *s = members->s;
    while (has_more(members)) {
        const char *key = scan_key(s);
        int i = 0;
        while (i < members->count && strcmp(key, members->names[i]) != 0)
            i++;
        if (i == members->count || *s->at == 'n') {
            scan_copy(s, NULL);
            continue;
        }
        s->scope->at = members->at = path_key(s->scope, members->path, key);
        require(s, !(members->seen >> i & 1), ERR_DUPLICATE, "\"%s\" is given twice", key);
        members->seen |= 1U << i;
        return i;
    }
    return -1;
}

const cJSON *members_tree(Scanner *s)
{
    Text text = {.scope = s->scope};
    scan_copy(s, &text);
    return json_parse(s->scope, text_string(&text));
}

bool members_flag(Scope *scope, const cJSON *object, const char *key, bool fallback)
{
    const cJSON *flag = json_get(object, key);
    if (flag && !cJSON_IsBool(flag))
        scope_fail(scope, ERR_INVALID_REQUEST, "%s must be true or false, not %s", key,
                   json_kind(flag));
    return flag ? cJSON_IsTrue(flag) : fallback;
}

int64_t members_whole(Scope *scope, const cJSON *value, const char *what)
{
    if (!value)
        scope_fail(scope, ERR_INVALID_REQUEST, "%s is missing", what);
    double number = cJSON_IsNumber(value) ? MIN(value->valuedouble, 0x1p62) : -1;
    if (number < 0 || number != (double)(int64_t)number)
        scope_fail(scope, ERR_INVALID_REQUEST, "%s must be a whole number that is not negative",
                   what);
    return (int64_t)number;
}
