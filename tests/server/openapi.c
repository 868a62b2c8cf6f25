/* /openapi.json against the tables that it must mirror. `make manual-test` lints it, and validates
 * real requests and replies with it. */
#include "server/api/assets.h"
#include "server/http/routes.h"
#include "server/monitor/error_codes.h"
#include "tests/server/client.h"
#include "tests/support/test.h"

static const cJSON *schema(Response document, const char *name)
{
    return json_get(member(document, "components/schemas"), name);
}

static int route_count(void)
{
    int count = 0;
    while (ROUTES[count].pattern)
        count++;
    return count;
}

TEST(every_route_is_described_and_nothing_else_is)
{
    const cJSON *entries = json_parse(test_scope, asset_text("openapi/routes.json"));
    for (const Route *route = ROUTES; route->pattern; route++) {
        const char *key = FORMAT("%s %s", route->method, route->pattern);
        EXPECT(json_get(entries, key), "server/assets/openapi/routes.json lacks \"%s\"", key);
    }
    ck_assert_int_eq(cJSON_GetArraySize(entries), route_count());
}

/* Each parameter becomes "7". */
static const char *url_of(const char *path)
{
    Text url = {.scope = test_scope};
    for (; *path; path += *path == '{' ? strcspn(path, "}") + 1 : 1)
        text_append(&url, *path == '{' ? "7" : path, 1);
    return text_string(&url);
}

TEST(every_served_operation_leads_to_its_route)
{
    start_server("");
    int *forms = NEW(test_scope, int, route_count());
    const cJSON *item, *operation;
    cJSON_ArrayForEach (item, member(get("/openapi.json"), "paths")) {
        cJSON_ArrayForEach (operation, item) {
            if (!strcmp(operation->string, "parameters"))
                continue;
            char *method = FORMAT("%s", operation->string);
            for (char *letter = method; *letter; letter++)
                *letter += 'A' - 'a';
            Exchange exchange = {.scope = test_scope};
            ck_assert_msg(route_find(&exchange, method, url_of(item->string)), "no route is %s %s",
                          method, item->string);
            forms[exchange.route - ROUTES]++;
            const cJSON *security = json_get(operation, "security");
            Role open_to = exchange.route->open_to;
            EXPECT(cJSON_GetArraySize(security) ==
                           (open_to == ROLE_FULL || open_to == ROLE_NONE ? 0 : 3) &&
                       !security == (open_to == ROLE_FULL),
                   "%s %s is wrong about the key", method, item->string);
        }
    }
    for (int i = 0; i < route_count(); i++)
        EXPECT(forms[i] == (strstr(ROUTES[i].pattern, "{version}") ? 3 : 1), "%s %s has %d forms",
               ROUTES[i].method, ROUTES[i].pattern, forms[i]);
}

TEST(every_op_has_a_schema_under_each_of_its_names)
{
    start_server("");
    Response document = get("/openapi.json");
    const cJSON *mapping = json_get(json_get(schema(document, "Node"), "discriminator"), "mapping");
    const cJSON *op, *attr;
    cJSON_ArrayForEach (op, member(get("/v1/ops"), "ops")) {
        const char *name = json_text(op, "name", "");
        ck_assert_str_eq(json_text(mapping, json_text(op, "alias", name), ""),
                         FORMAT("#/components/schemas/%sNode", name));
        const cJSON *fields = json_get(schema(document, FORMAT("%sNode", name)), "properties");
        const cJSON *attrs = json_get(json_get(fields, "attrs"), "properties");
        ck_assert_msg(attrs, "%s has no schema", name);
        cJSON_ArrayForEach (attr, json_get(op, "attrs"))
            EXPECT(json_get(attrs, json_text(attr, "name", "")) &&
                       json_get(attrs, json_text(attr, "alias", json_text(attr, "name", ""))),
                   "%s lacks %s", name, json_text(attr, "name", ""));
    }
}

TEST(every_error_code_is_listed)
{
    start_server("");
    const cJSON *listed =
        member(get("/openapi.json"), "components/schemas/Error/properties/code/enum");
    Text all = {.scope = test_scope};
    json_print(&all, listed);
    int distinct = 0;
    for (ErrorCode code = ERR_NONE + 1; code <= ERR_DEVICE; code++) {
        const char *name = error_name(code);
        EXPECT(strstr(text_string(&all), FORMAT("\"%s\"", name)), "%s is not listed", name);
        distinct += error_as_told(code) == code;
    }
    ck_assert_int_eq(cJSON_GetArraySize(listed), distinct);
}
