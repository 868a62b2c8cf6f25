/* The op table as JSON. */
#include "engine/engine.h"
#include "engine/ops/attrs.h"

#include <math.h>

static void describe_input(Text *json, const InputSpec *input)
{
    static const char *const kinds[] = {
        [AS_IS] = "any",     [PROMOTED] = "any", [NUMBER] = "number", [FLOAT] = "float32",
        [INTEGER] = "int32", [INDEX] = "int32",  [BOOL] = "bool",     [TANGENT] = "float32"};
    text_printf(json, "{\"name\":\"%s\",\"dtype\":\"%s\"", input->name,
                kinds[input->flags & KIND_MASK]);
    text_add(json, input->flags & (COMPLEX | EACH_PART) ? ",\"complex\":true" : "");
    text_add(json, input->flags & OPTIONAL ? ",\"optional\":true" : "");
    text_add(json, input->flags & (MANY | MATCHING) ? ",\"list\":true" : "");
    text_add(json, input->flags & VARIADIC ? ",\"variadic\":true}" : "}");
}

static void describe_fallback(Text *json, const AttrValue *value)
{
    text_add(json, ",\"default\":");
    if (value->kind == VALUE_STRING)
        text_quote(json, value->string);
    else if (value->kind == VALUE_FLAG)
        text_add(json, value->number != 0 ? "true" : "false");
    else if (value->kind == VALUE_NONE)
        text_add(json, "null");
    else if (isinf(value->number))
        text_quote(json, value->number < 0 ? "-Infinity" : "Infinity");
    else
        text_printf(json, "%.15Lg", value->number);
}

static void describe_attr(Text *json, const AttrSpec *spec)
{
    text_printf(json, "{\"name\":\"%s\",\"type\":", spec->name);
    text_quote(json, attr_type_name(spec->type));
    if (spec->alias)
        text_printf(json, ",\"alias\":\"%s\"", spec->alias);
    if (spec->fallback)
        describe_fallback(json, spec->fallback);
    text_add(json, "}");
}

static void describe_op(Text *json, const Op *op)
{
    text_printf(json, "{\"name\":\"%s\",\"summary\":", op->name);
    text_quote(json, op->summary);
    if (op->alias)
        text_printf(json, ",\"alias\":\"%s\"", op->alias);
    text_add(json, ",\"inputs\":[");
    for (int i = 0; i < MAX_INPUTS && op->inputs[i].name; i++) {
        text_add(json, i ? "," : "");
        describe_input(json, &op->inputs[i]);
    }
    text_add(json, "],\"attrs\":[");
    for (int i = 0; i < MAX_ATTRS && op->attrs[i].name; i++) {
        text_add(json, i ? "," : "");
        describe_attr(json, &op->attrs[i]);
    }
    text_add(json, "]}");
}

void engine_describe_ops(Text *json)
{
    const char *separator = "[";
    for (const Op *const *family = OP_FAMILIES; *family; family++) {
        for (const Op *op = *family; op->name; op++, separator = ",") {
            text_add(json, separator);
            describe_op(json, op);
        }
    }
    text_add(json, "]");
}
