/* The body of /v1/run as a query. */
#include "engine/engine.h"
#include "engine/formats/json/nodes.h"

static const Iterate *read_iterate(Scope *scope, const cJSON *json, const Path *path)
{
    enum { STEPS, CARRY, TRACE, UNTIL };
    static const char *const names[] = {"steps", "carry", "trace", "until"};
    const cJSON *fields[COUNT_OF(names)], *entry;
    json_members(scope, json, path, names, COUNT_OF(names), "iterate", "field", fields);
    Iterate loop = {cJSON_IsNumber(fields[STEPS]) ? fields[STEPS]->valuedouble : 0, .path = path};

    const Path *carry = scope->at = path_key(scope, path, "carry");
    require_in(scope, !fields[CARRY] || cJSON_IsObject(fields[CARRY]), ERR_INVALID_REQUEST,
               "carry must be an object that maps inputs to their next values");
    cJSON_ArrayForEach (entry, fields[CARRY]) {
        const Path *at = path_key(scope, carry, entry->string);
        const char *next = json_string(scope, entry, at, "a carried input's next value");
        PUSH(scope, loop.carry, (Carried){entry->string, {next, at}});
    }
    loop.trace = names_from_json(scope, fields[TRACE], path_key(scope, path, "trace"));
    if (fields[UNTIL]) {
        loop.until.path = path_key(scope, path, "until");
        loop.until.name = json_string(scope, fields[UNTIL], loop.until.path, "until");
    }
    return scope_copy(scope, &loop, sizeof loop);
}

static bool read_flag(Scope *scope, const cJSON *value, const Path *path)
{
    scope->at = path;
    require_in(scope, !value || cJSON_IsBool(value), ERR_INVALID_REQUEST,
               "%s must be true or false, not %s", path->key, json_kind(value));
    return cJSON_IsTrue(value);
}

static bool read_encoding(Scope *scope, const cJSON *value, const Path *path)
{
    static const char *const names[] = {"json", "b64"};
    return value && name_index(scope, json_string(scope, value, path, "encoding"), names,
                               COUNT_OF(names), "encoding", "value");
}

static double read_timeout(Scope *scope, const cJSON *value, const Path *path)
{
    scope->at = path;
    require_in(scope, !value || (cJSON_IsNumber(value) && value->valuedouble > 0),
               ERR_INVALID_REQUEST, "timeoutMs must be a positive number");
    return value ? value->valuedouble / 1000 : 0;
}

const Query *query_from_json(Scope *scope, const char *text)
{
    enum {
        INPUTS,
        NODES,
        OUTPUTS,
        GRADIENTS,
        ITERATE,
        ENCODING,
        DRY_RUN,
        PROFILE,
        TIMEOUT,
        DEFAULT_FLOAT,
        COUNT
    };
    static const char *const names[COUNT] = {"inputs",    "nodes",       "outputs", "gradients",
                                             "iterate",   "encoding",    "dryRun",  "profile",
                                             "timeoutMs", "defaultFloat"};
    const cJSON *json[COUNT];
    const Path *path[COUNT];
    for (int i = 0; i < COUNT; i++)
        path[i] = path_key(scope, NULL, names[i]);
    json_members(scope, json_parse(scope, text), NULL, names, COUNT, "a request", "field", json);

    Query *query = NEW(scope, Query, 1);
    query->base64 = read_encoding(scope, json[ENCODING], path[ENCODING]);
    query->dry_run = read_flag(scope, json[DRY_RUN], path[DRY_RUN]);
    query->profile = read_flag(scope, json[PROFILE], path[PROFILE]);
    query->timeout = read_timeout(scope, json[TIMEOUT], path[TIMEOUT]);
    query->iterate = json[ITERATE] ? read_iterate(scope, json[ITERATE], path[ITERATE]) : NULL;
    query->doubles = doubles_from_json(scope, json[DEFAULT_FLOAT]);
    query->nodes = nodes_from_json(scope, json[NODES], path[NODES], query->doubles);
    if (json[GRADIENTS]) {
        NodeSpec block = block_from_json(scope, "Grad", json[GRADIENTS], path[GRADIENTS]);
        query->gradients = scope_copy(scope, &block, sizeof block);
    }
    if (json[OUTPUTS]) {
        TensorNames outputs = names_from_json(scope, json[OUTPUTS], path[OUTPUTS]);
        query->outputs = scope_copy(scope, &outputs, sizeof outputs);
    }
    return query;
}
