/* Reads GraphDef attrs, and follows the recipes of graph_ops.h. */
#include "engine/base/base64.h"
#include "engine/formats/tensorflow/graph_ops.h"

#include <ctype.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

static void write_number(Text *json, double value)
{
    text_printf(json,
                isfinite(value) ? "%.17g"
                : isnan(value)  ? "\"NaN\""
                : value > 0     ? "\"Infinity\""
                                : "\"-Infinity\"",
                value);
}

/* Protocol buffers as JSON have strings in base64 or as bytes, and integers as strings. */
static void write_scalar(Text *json, const char *kind, const cJSON *value)
{
    if (!strcmp(kind, "s")) {
        size_t length =
            cJSON_IsString(value) ? strlen(value->valuestring) : (size_t)cJSON_GetArraySize(value);
        char *text = scope_alloc(json->scope, length + 32), *next = text;
        const char *fault;
        const cJSON *byte;
        if (cJSON_IsString(value)) {
            ptrdiff_t decoded = base64_decode(text, value->valuestring, length, &fault);
            text[MAX(decoded, 0)] = '\0';
        }
        cJSON_ArrayForEach (byte, value)
            *next++ = (char)byte->valueint;
        text_quote(json, text);
    } else if (cJSON_IsString(value) && strcmp(kind, "type") != 0) {
        write_number(json, strtod(value->valuestring, NULL));
    } else {
        json_print(json, value);
    }
}

const cJSON *graph_attr(Scope *scope, const cJSON *attrs, const char *name)
{
    const cJSON *wrapper = json_get(attrs, name),
                *value = cJSON_IsObject(wrapper) ? wrapper->child : NULL;
    if (!value)
        return NULL;
    Text json = {.scope = scope};
    if (strcmp(value->string, "list") != 0) {
        write_scalar(&json, value->string, value);
        return json_parse(scope, text_string(&json));
    }
    text_add(&json, "[");
    for (const cJSON *list = cJSON_IsObject(value) ? value->child : NULL; list; list = list->next) {
        for (const cJSON *item = list->child; item; item = item->next) {
            text_add(&json, json.length > 1 ? "," : "");
            write_scalar(&json, list->string, item);
        }
    }
    text_add(&json, "]");
    return json_parse(scope, text_string(&json));
}

const cJSON *node_attr(Lowering *l, const char *name)
{
    return graph_attr(l->scope, ((const GraphNode *)l->node->data)->attrs, name);
}

int node_int(Lowering *l, const char *name, int fallback)
{
    const cJSON *value = node_attr(l, name);
    return cJSON_IsNumber(value) ? value->valueint : fallback;
}

bool node_channels_first(Lowering *l)
{
    const char *format = cJSON_GetStringValue(node_attr(l, "data_format"));
    return format && !strncmp(format, "NC", 2);
}

DType graph_dtype(Scope *scope, const cJSON *type)
{
    static const struct {
        const char *name;
        int number;
        DType dtype;
    } types[] = {{"DT_FLOAT", 1, DT_FLOAT32}, {"DT_DOUBLE", 2, DT_FLOAT32},
                 {"DT_HALF", 19, DT_FLOAT32}, {"DT_INT32", 3, DT_INT32},
                 {"DT_UINT8", 4, DT_INT32},   {"DT_INT16", 5, DT_INT32},
                 {"DT_INT8", 6, DT_INT32},    {"DT_INT64", 9, DT_INT32},
                 {"DT_BOOL", 10, DT_BOOL},    {"DT_COMPLEX64", 8, DT_COMPLEX64}};
    if (!type)
        return DT_FLOAT32;
    for (int i = 0; i < COUNT_OF(types); i++)
        if (cJSON_IsString(type) ? !strcmp(type->valuestring, types[i].name)
                                 : type->valueint == types[i].number)
            return types[i].dtype;
    scope_fail(scope, ERR_INVALID_MODEL, "the type %.40s is not supported",
               cJSON_IsString(type) ? type->valuestring : "with that number");
}

static const Word *write_nested(Text *json, const Node *x, const Word *data, int axis)
{
    if (axis == x->shape.rank) {
        write_number(json, x->dtype == DT_FLOAT32 ? (double)data->f : data->i);
        return data + 1;
    }
    text_add(json, "[");
    for (int i = 0; i < x->shape.dim[axis]; i++) {
        text_add(json, i ? "," : "");
        data = write_nested(json, x, data, axis + 1);
    }
    text_add(json, "]");
    return data;
}

/* NULL if the input is absent, or its value is still to be fetched. */
static const cJSON *input_as_json(Lowering *l, int i)
{
    int count = ((const GraphNode *)l->node->data)->data_inputs;
    if (i >= count)
        return NULL;
    Node *x = lowering_input(l, i < 0 ? count + i : i);
    const Word *data = known_value(l->g, l->host, x);
    if (!data)
        return NULL;
    if (!x->size) /* its other axes may be of any length */
        return json_parse(l->scope, "[]");
    Text json = {.scope = l->scope};
    write_nested(&json, x, data, 0);
    return json_parse(l->scope, text_string(&json));
}

/* Writes an item and those after it, and returns the next. */
static const cJSON *write_ints(Text *json, const cJSON *item, int count)
{
    for (int i = 0; i < count && item; i++, item = item->next)
        text_printf(json, "%c%d", i ? ',' : '[', item->valueint);
    text_add(json, "]");
    return item;
}

static void write_filtered(Lowering *l, Text *json, const cJSON *value, const char *filter)
{
    int length = cJSON_GetArraySize(value);
    const char *string = cJSON_GetStringValue(value);
    if (!strcmp(filter, "space") && length > 2) {
        write_ints(json, cJSON_GetArrayItem(value, 1 + node_channels_first(l)), length - 2);
    } else if (!strcmp(filter, "pad") && string && !strcmp(string, "EXPLICIT")) {
        const cJSON *first = cJSON_GetArrayItem(node_attr(l, "explicit_paddings"), 0);
        text_add(json, "[");
        for (const cJSON *pair = first; pair && pair->next;) {
            text_add(json, pair == first ? "" : ",");
            pair = write_ints(json, pair, 2);
        }
        text_add(json, "]");
    } else if ((!strcmp(filter, "pad") || !strcmp(filter, "lower")) && string) {
        char *lower = scope_printf(l->scope, "%s", string);
        for (char *c = lower; *c; c++)
            *c = (char)tolower((unsigned char)*c);
        text_quote(json, lower);
    } else if (!strcmp(filter, "dtype")) {
        text_quote(json, dtype_name(graph_dtype(l->scope, value)));
    } else {
        json_print(json, !strcmp(filter, "one") && length == 1 ? value->child : value);
    }
}

/* "name=source|filter" */
static void add_attr(Lowering *l, Text *attrs, Table *given, char *word)
{
    const char *name = strsep(&word, "="), *source = strsep(&word, "|");
    const cJSON *value = *source == '$' ? input_as_json(l, (int)strtol(source + 1, NULL, 10))
                         : isalpha((unsigned char)*source) ? node_attr(l, source)
                                                           : json_parse(l->scope, source);
    if (value && !table_named(given, name)) {
        table_put(given, name, value);
        text_printf(attrs, "%s\"%s\":", attrs->length ? "," : "", name);
        write_filtered(l, attrs, value, word ? word : "");
    }
}

ValueList recipe_follow(Lowering *l, const char *recipe, const char *op)
{
    int count = ((const GraphNode *)l->node->data)->data_inputs;
    ValueList in = {0};
    Text attrs = {.scope = l->scope};
    Table given = {.scope = l->scope};
    for (char *rest = scope_printf(l->scope, "%s", recipe), *word; (word = strsep(&rest, " "));) {
        if (strchr(word, '=')) {
            add_attr(l, &attrs, &given, word);
        } else if (*word == '$') {
            int first = isdigit((unsigned char)word[1]) ? word[1] - '0' : word[1] == '>';
            int end = word[1] == '*' || word[1] == '>' ? count
                      : word[1] == '<'                 ? count - 1
                                                       : MIN(first + 1, count);
            for (int i = first; i < end; i++)
                PUSH(l->scope, in, l->in[i]);
        }
    }
    return l->host->pending ? (ValueList){0}
                            : lowering_call(l, op, in.at, in.count, text_string(&attrs));
}
