#include "server/api/op_schemas.h"

#include "engine/engine.h"

#include <string.h>

static const char *name_of(const cJSON *item)
{
    return json_text(item, "name", "");
}

static bool is_required_input(const cJSON *input)
{
    return !json_get(input, "optional");
}

static const cJSON *default_of(const cJSON *attr)
{
    return cJSON_GetObjectItemCaseSensitive(attr, "default"); /* which may be null */
}

static bool is_required_attr(const cJSON *attr)
{
    return !default_of(attr);
}

static bool any_of(const cJSON *items, bool (*holds)(const cJSON *))
{
    const cJSON *item;
    cJSON_ArrayForEach (item, items)
        if (holds(item))
            return true;
    return false;
}

/* Leaves the schema open for more members. The server takes null for what is absent. */
static void open_reference(Text *json, const char *schema, bool nullable)
{
    if (nullable)
        text_printf(json, "{\"anyOf\":[{" SCHEMA_REF "},{\"type\":\"null\"}]", schema);
    else
        text_printf(json, "{" SCHEMA_REF, schema);
}

static void write_input(Text *json, const cJSON *input)
{
    open_reference(json, json_get(input, "list") ? "Operands" : "Operand",
                   !is_required_input(input));
    text_printf(json, ",\"title\":\"%s\"}", name_of(input));
}

static void write_inputs(Text *json, const cJSON *inputs)
{
    if (json_get(inputs->child, "variadic")) {
        text_printf(json, "{\"type\":\"array\",\"minItems\":1,\"items\":{" SCHEMA_REF "}}",
                    "Operand");
        return;
    }
    Text required = {.scope = json->scope};
    const cJSON *input;
    int count = 0, least = 0;
    text_add(json, "{\"oneOf\":[{\"type\":\"array\"");
    cJSON_ArrayForEach (input, inputs) {
        text_add(json, count++ ? "," : ",\"prefixItems\":[");
        write_input(json, input);
        text_add(json, input->next ? "" : "]");
        if (is_required_input(input)) {
            text_printf(&required, "%s\"%s\"", least ? "," : "", name_of(input));
            least = count;
        }
    }
    text_printf(json,
                ",\"minItems\":%d,\"maxItems\":%d},{\"type\":\"object\",\"required\":[%s],"
                "\"additionalProperties\":false,\"properties\":{",
                least, count, text_string(&required));
    cJSON_ArrayForEach (input, inputs) {
        text_printf(json, "\"%s\":", name_of(input));
        write_input(json, input);
        text_add(json, input->next ? "," : "");
    }
    text_add(json, least ? "}}]}" : "}},{\"type\":\"null\"}]}");
}

static const char *type_of(Text *json, const cJSON *attr, const cJSON *types)
{
    const cJSON *type;
    cJSON_ArrayForEach (type, types)
        if (!strcmp(json_text(type, "description", ""), json_text(attr, "type", "")))
            return type->string;
    fail(json, ERR_UNSUPPORTED, "no schema is described as %s", json_text(attr, "type", ""));
}

static void write_attr(Text *json, const cJSON *attr, const cJSON *types)
{
    const char *type = type_of(json, attr, types), *alias = json_text(attr, "alias", NULL);
    const cJSON *fallback = json_get(attr, "default");
    bool nullable = alias || !is_required_attr(attr);
    text_printf(json, "\"%s\":", name_of(attr));
    open_reference(json, type, nullable);
    text_add(json, fallback ? ",\"default\":" : "");
    if (fallback && cJSON_IsNumber(fallback))
        text_printf(json, "%.15g", fallback->valuedouble); /* as the table spells it */
    else if (fallback)
        json_print(json, fallback);
    if (alias) {
        text_printf(json, "},\"%s\":", alias);
        open_reference(json, type, nullable);
        text_printf(json, ",\"description\":\"Another name for %s\"", name_of(attr));
    }
    text_add(json, "}");
}

static void write_attrs(Text *json, const cJSON *attrs, const cJSON *types)
{
    Text required = {.scope = json->scope}, either = {.scope = json->scope};
    const cJSON *attr;
    text_printf(json, "{\"type\":%s,\"additionalProperties\":false,\"properties\":{",
                any_of(attrs, is_required_attr) ? "\"object\"" : "[\"object\",\"null\"]");
    cJSON_ArrayForEach (attr, attrs) {
        write_attr(json, attr, types);
        text_add(json, attr->next ? "," : "");
        const char *alias = json_text(attr, "alias", NULL);
        if (is_required_attr(attr) && alias)
            text_printf(&either, "%s{\"anyOf\":[{\"required\":[\"%s\"]},{\"required\":[\"%s\"]}]}",
                        either.length ? "," : "", name_of(attr), alias);
        else if (is_required_attr(attr))
            text_printf(&required, "%s\"%s\"", required.length ? "," : "", name_of(attr));
    }
    text_add(json, "}");
    if (required.length)
        text_printf(json, ",\"required\":[%s]", text_string(&required));
    if (either.length)
        text_printf(json, ",\"allOf\":[%s]", text_string(&either));
    text_add(json, "}");
}

static void write_op(Text *json, const cJSON *op, const cJSON *types)
{
    const cJSON *inputs = json_get(op, "inputs"), *attrs = json_get(op, "attrs");
    text_printf(json, ",\"%sNode\":{\"type\":\"object\",\"description\":", name_of(op));
    json_print(json, json_get(op, "summary"));
    text_printf(json,
                ",\"required\":[\"name\",\"op\"%s%s],\"additionalProperties\":false,"
                "\"properties\":{\"name\":{\"type\":\"string\"},"
                "\"op\":{\"type\":\"string\",\"enum\":[\"%s\"",
                any_of(inputs, is_required_input) ? ",\"inputs\"" : "",
                any_of(attrs, is_required_attr) ? ",\"attrs\"" : "", name_of(op));
    if (json_get(op, "alias"))
        text_printf(json, ",\"%s\"", json_text(op, "alias", ""));
    text_add(json, "]},\"inputs\":");
    write_inputs(json, inputs);
    text_add(json, ",\"attrs\":");
    write_attrs(json, attrs, types);
    text_add(json, "}}");
}

static void write_choice(Text *json, const cJSON *ops)
{
    Text mapping = {.scope = json->scope};
    const cJSON *op;
    text_add(json, "\"Node\":{\"type\":\"object\",\"oneOf\":[");
    cJSON_ArrayForEach (op, ops) {
        text_printf(json, "{" SCHEMA_REF "}%s", scope_printf(json->scope, "%sNode", name_of(op)),
                    op->next ? "," : "");
        const char *spellings[] = {name_of(op), json_text(op, "alias", NULL)};
        for (int i = 0; i < COUNT_OF(spellings) && spellings[i]; i++)
            text_printf(&mapping, "%s\"%s\":\"#/components/schemas/%sNode\"",
                        mapping.length ? "," : "", spellings[i], name_of(op));
    }
    text_printf(json, "],\"discriminator\":{\"propertyName\":\"op\",\"mapping\":{%s}}}",
                text_string(&mapping));
}

void op_schemas_write(Text *json, const cJSON *types)
{
    Text table = {.scope = json->scope};
    engine_describe_ops(&table);
    const cJSON *ops = json_parse(json->scope, text_string(&table)), *op;
    write_choice(json, ops);
    cJSON_ArrayForEach (op, ops)
        write_op(json, op, types);
}
