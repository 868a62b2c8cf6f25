/* GET /openapi.json, put together from the table of routes, the op table and assets/openapi/:
 *
 *     document.json     the frame
 *     routes.json       for each row of ROUTES an "id", a "summary", and the schemas of its "body"
 *                       and its "reply". A reply may be a media type; without one it only refuses.
 *     requests.json, replies.json, protocols.json     those schemas */
#include "engine/base/table.h"
#include "server/api/assets.h"
#include "server/api/op_schemas.h"
#include "server/api/routes.h"

#include <ctype.h>
#include <string.h>

static const struct {
    const char *tag, *error;
} PROTOCOLS[] = {
    [PROTOCOL_OWN] = {"gradserve", "Error"},
    [PROTOCOL_TF_SERVING] = {"TensorFlow Serving", "PlainError"},
    [PROTOCOL_OIP] = {"Open Inference", "PlainError"},
    [PROTOCOL_UM_BRIDGE] = {"UM-Bridge", "UmError"},
};

#define EITHER_KEY "\"security\":[{\"key\":[]},{\"predictingKey\":[]},{}],"

static const char *const SECURITY[] = {[ROLE_FULL] = "",
                                       [ROLE_EXPLAIN] = EITHER_KEY,
                                       [ROLE_PREDICT] = EITHER_KEY,
                                       [ROLE_NONE] = "\"security\":[],"};

static const cJSON *read_part(Scope *scope, const char *name)
{
    return json_parse(scope, asset_text(scope_printf(scope, "openapi/%s.json", name)));
}

/* These two end with a comma. */
static void write_member(Text *json, const cJSON *member)
{
    text_printf(json, "\"%s\":", member->string);
    json_print(json, member);
    text_add(json, ",");
}

static void write_members(Text *json, const cJSON *object)
{
    const cJSON *member;
    cJSON_ArrayForEach (member, object)
        write_member(json, member);
}

/* The media types that a route's body or reply may have besides JSON, each after a comma. */
static const char *other_types(const cJSON *entry, bool of_body)
{
    if (json_get(entry, "pictures"))
        return of_body ? ",\"image/png\":{},\"image/jpeg\":{}" : ",\"image/png\":{}";
    return json_get(entry, "binary") ? ",\"application/octet-stream\":{}" : "";
}

static void write_content(Text *json, const char *schema, const char *others)
{
    if (strchr(schema, '/'))
        text_printf(json, "\"content\":{\"%s\":{\"schema\":{\"type\":\"string\"}}}", schema);
    else
        text_printf(json, "\"content\":{\"application/json\":{\"schema\":{" SCHEMA_REF "}}%s}",
                    schema, others);
}

static void write_response(Text *json, const char *status, const char *meaning, const char *schema,
                           const char *others)
{
    text_printf(json,
                "\"%s\":{\"description\":\"%s\",\"headers\":{\"X-Request-Id\":{\"$ref\":"
                "\"#/components/headers/RequestId\"}%s},",
                status, meaning,
                *status == '5' ? ",\"Retry-After\":{\"$ref\":\"#/components/headers/RetryAfter\"}"
                               : "");
    write_content(json, schema, others);
    text_add(json, *status == '5' ? "}" : "},");
}

static void write_responses(Text *json, const Route *route, const cJSON *entry)
{
    const char *reply = json_text(entry, "reply", NULL), *error = PROTOCOLS[route->protocol].error;
    text_add(json, "\"responses\":{");
    if (reply)
        write_response(json, "200", "Success", reply, other_types(entry, false));
    if (reply && json_get(entry, "creates"))
        write_response(json, "201", "Created", reply, "");
    write_response(json, "4XX", "The request is wrong, not allowed or past a limit", error, "");
    write_response(json, "5XX", "A failure (500), overload (503) or the deadline (504)", error, "");
    text_add(json, "}");
}

/* What "{version}" may stand for. */
static const struct {
    const char *path, *id;
} FORMS[] = {{"", ""}, {"/versions/{version}", "AtVersion"}, {"/labels/{label}", "AtLabel"}};

static void write_operation(Text *json, const Route *route, const cJSON *entry, int form)
{
    text_add(json, ",\"");
    for (const char *letter = route->method; *letter; letter++)
        text_printf(json, "%c", tolower(*letter));
    text_printf(json, "\":{\"operationId\":\"%s%s\",\"tags\":[\"%s\"],%s\"summary\":",
                json_text(entry, "id", ""), FORMS[form].id, PROTOCOLS[route->protocol].tag,
                SECURITY[route->open_to]);
    json_print(json, json_get(entry, "summary"));
    if (json_get(entry, "description")) {
        text_add(json, ",\"description\":");
        json_print(json, json_get(entry, "description"));
    }
    if (json_get(entry, "body")) {
        text_printf(json, ",\"requestBody\":{\"required\":%s,",
                    json_get(entry, "bodyOptional") ? "false" : "true");
        write_content(json, json_text(entry, "body", ""), other_types(entry, true));
        text_add(json, "}");
    }
    text_add(json, ",");
    write_responses(json, route, entry);
    text_add(json, "}");
}

static const char *replaced(Scope *scope, const char *text, const char *mark, const char *with)
{
    const char *at = strstr(text, mark);
    return at ? scope_printf(scope, "%.*s%s%s", (int)(at - text), text, with, at + strlen(mark))
              : text;
}

/* NULL if the route has no such form. */
static const char *path_of(Scope *scope, const Route *route, int form)
{
    if (form >= (strstr(route->pattern, "{version}") ? COUNT_OF(FORMS) : 1))
        return NULL;
    return replaced(scope, replaced(scope, route->pattern, "{version}", FORMS[form].path),
                    "{number}", "{version}");
}

static Text *open_path(Scope *scope, const char *path)
{
    Text *item = NEW(scope, Text, 1);
    item->scope = scope;
    text_printf(item, "\"%s\":{\"parameters\":[", path);
    const char *first = strchr(path, '{');
    for (const char *at = first; at; at = strchr(at + 1, '{'))
        text_printf(item, "%s{\"$ref\":\"#/components/parameters/%.*s\"}", at == first ? "" : ",",
                    (int)strcspn(at + 1, "}"), at + 1);
    text_add(item, "]");
    return item;
}

static void write_paths(Text *json, const Route *routes)
{
    Scope *scope = json->scope;
    const cJSON *entries = read_part(scope, "routes");
    Table by_path = {.scope = scope};
    LIST(Text *) items = {0};
    for (const Route *route = routes; route->pattern; route++) {
        const cJSON *entry =
            json_get(entries, scope_printf(scope, "%s %s", route->method, route->pattern));
        const char *path;
        for (int form = 0; entry && (path = path_of(scope, route, form)); form++) {
            if (!table_named(&by_path, path)) {
                PUSH(scope, items, open_path(scope, path));
                table_put(&by_path, path, items.at[items.count - 1]);
            }
            write_operation(table_named(&by_path, path), route, entry, form);
        }
    }
    for (int i = 0; i < items.count; i++)
        text_printf(json, "%s%s}", i ? "," : "", text_string(items.at[i]));
}

void route_openapi(Exchange *exchange)
{
    Scope *scope = exchange->scope;
    Text *json = &exchange->reply;
    const cJSON *frame = read_part(scope, "document"), *requests = read_part(scope, "requests");
    text_add(json, "{\"openapi\":\"3.1.0\",\"info\":{");
    write_members(json, json_get(frame, "info"));
    text_add(json, "\"version\":\"" GRADSERVE_VERSION "\"},");
    write_member(json, json_get(frame, "servers"));
    write_member(json, json_get(frame, "security"));
    write_member(json, json_get(frame, "tags"));
    text_add(json, "\"paths\":{");
    write_paths(json, exchange->services->routes);
    text_add(json, "},\"components\":{");
    write_members(json, json_get(frame, "components"));
    text_add(json, "\"schemas\":{");
    write_members(json, requests);
    write_members(json, read_part(scope, "replies"));
    write_members(json, read_part(scope, "protocols"));
    op_schemas_write(json, requests);
    text_add(json, "}}}\n");
}
