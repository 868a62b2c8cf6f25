#include "engine/formats/tensorflow/graph_attrs.h"

#include "engine/base/base64.h"
#include "engine/formats/json/values.h"
#include "engine/ops/attrs.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

/* In base64, or as a list of bytes. */
static const char *decoded_string(Scope *scope, const cJSON *value)
{
    size_t length =
        cJSON_IsString(value) ? strlen(value->valuestring) : (size_t)cJSON_GetArraySize(value);
    char *text = scope_alloc(scope, length + 32), *next = text;
    const char *fault;
    const cJSON *byte;
    if (cJSON_IsString(value)) {
        ptrdiff_t decoded = base64_decode(text, value->valuestring, length, &fault);
        text[MAX(decoded, 0)] = '\0';
    }
    cJSON_ArrayForEach (byte, value)
        *next++ = (char)byte->valueint;
    return text;
}

/* `field` is the protocol buffer's: "s", "i", "f", "b" or "type". Numbers may be strings. */
static AttrValue read_scalar(Scope *scope, const char *field, const cJSON *value)
{
    if (!strcmp(field, "s"))
        return a_string(decoded_string(scope, value));
    if (cJSON_IsString(value) && strcmp(field, "type") != 0)
        return a_number(strtod(value->valuestring, NULL));
    return attr_value_from_json(scope, value, false);
}

/* It has a list for each field, of which one may be filled. */
static AttrValue read_list(Scope *scope, const cJSON *fields)
{
    LIST(double) numbers = {0};
    Names strings = {0};
    for (const cJSON *list = cJSON_IsObject(fields) ? fields->child : NULL; list;
         list = list->next) {
        for (const cJSON *item = list->child; item; item = item->next) {
            AttrValue value = read_scalar(scope, list->string, item);
            if (value.kind == VALUE_STRING && !numbers.count)
                PUSH(scope, strings, value.string);
            else if ((value.kind == VALUE_NUMBER || value.kind == VALUE_FLAG) && !strings.count)
                PUSH(scope, numbers, value.number);
            else
                return (AttrValue){VALUE_OTHER};
        }
    }
    return (AttrValue){strings.count ? VALUE_STRINGS : VALUE_NUMBERS, numbers.count + strings.count,
                       .numbers = numbers.at, .strings = strings.at};
}

AttrValue graph_attr(Scope *scope, const cJSON *attrs, const char *name)
{
    const cJSON *wrapper = json_get(attrs, name),
                *value = cJSON_IsObject(wrapper) ? wrapper->child : NULL;
    if (!value)
        return (AttrValue){VALUE_NONE};
    return strcmp(value->string, "list") ? read_scalar(scope, value->string, value)
                                         : read_list(scope, value);
}

AttrValue node_attr(Lowering *l, const char *name)
{
    return graph_attr(l->scope, ((const GraphNode *)l->node->data)->attrs, name);
}

int node_int(Lowering *l, const char *name, int fallback)
{
    AttrValue value = node_attr(l, name);
    if (value.kind == VALUE_NONE)
        return fallback;
    require(l, value.kind == VALUE_NUMBER && dtype_holds(DT_INT32, value.number), ERR_INVALID_MODEL,
            "%s must be an integer", name);
    return (int)value.number;
}

bool node_flag(Lowering *l, const char *name)
{
    return node_attr(l, name).number != 0;
}

bool node_channels_first(Lowering *l)
{
    const char *format = node_attr(l, "data_format").string;
    return format && !strncmp(format, "NC", 2);
}

DType graph_dtype(Scope *scope, AttrValue type)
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
    if (type.kind == VALUE_NONE)
        return DT_FLOAT32;
    for (int i = 0; i < COUNT_OF(types); i++)
        if (type.string ? !strcmp(type.string, types[i].name) : type.number == types[i].number)
            return types[i].dtype;
    scope_fail(scope, ERR_UNSUPPORTED_MODEL, "the type %.40s is not supported",
               type.string ? type.string : "with that number");
}

AttrValue spatial_entries(Lowering *l, AttrValue value)
{
    if (value.kind == VALUE_NUMBERS && value.count > 2) {
        value.numbers += 1 + node_channels_first(l);
        value.count -= 2;
    }
    return value;
}

AttrValue lower_case(Lowering *l, AttrValue value)
{
    if (!value.string)
        return value;
    char *lower = scope_printf(l->scope, "%s", value.string);
    for (char *c = lower; *c; c++)
        *c = (char)tolower((unsigned char)*c);
    return a_string(lower);
}

AttrValue padding_scheme(Lowering *l, AttrValue value)
{
    if (!value.string || strcmp(value.string, "EXPLICIT") != 0)
        return lower_case(l, value);
    AttrValue pairs = node_attr(l, "explicit_paddings");
    pairs.kind = pairs.kind == VALUE_NUMBERS && pairs.count % 2 == 0 ? VALUE_PAIRS : VALUE_OTHER;
    return pairs;
}

AttrValue dtype_by_name(Lowering *l, AttrValue value)
{
    return a_string(dtype_name(graph_dtype(l->scope, value)));
}

AttrValue sole_entry(Lowering *l, AttrValue value)
{
    (void)l;
    return value.kind == VALUE_NUMBERS && value.count == 1 ? a_number(*value.numbers) : value;
}

static int input_of(const Lowering *l, const AttrRule *rule)
{
    return rule->input + (rule->input < 0 ? ((const GraphNode *)l->node->data)->data_inputs : 0);
}

/* None if the input is absent, or its value is still to be fetched. */
static AttrValue input_as_attr(Lowering *l, int i)
{
    if (i >= ((const GraphNode *)l->node->data)->data_inputs)
        return (AttrValue){VALUE_NONE};
    Node *x = lowering_input(l, i);
    const Word *data = known_value(l->g, l->host, x);
    if (!data)
        return (AttrValue){VALUE_NONE};
    double *numbers = NEW(l->scope, double, x->size);
    for (int k = 0; k < x->size; k++)
        numbers[k] = (double)element_number(x->dtype, data, (size_t)k);
    if (x->shape.rank == 0)
        return a_number(*numbers);
    ValueKind kind = x->shape.rank == 1 || x->size == 0           ? VALUE_NUMBERS
                     : x->shape.rank == 2 && x->shape.dim[1] == 2 ? VALUE_PAIRS
                                                                  : VALUE_OTHER;
    return (AttrValue){kind, x->size, .numbers = numbers};
}

Attrs rules_attrs(Lowering *l, const AttrRule *rules)
{
    Attrs attrs = {0};
    for (const AttrRule *rule = rules; rule < rules + MAX_ATTRS && rule->name; rule++) {
        AttrValue value = rule->from_input  ? input_as_attr(l, input_of(l, rule))
                          : rule->from_attr ? node_attr(l, rule->from_attr)
                                            : (AttrValue){VALUE_NONE};
        if (value.kind == VALUE_NONE)
            value = rule->fallback;
        else if (rule->filter)
            value = rule->filter(l, value);
        if (value.kind != VALUE_NONE)
            PUSH(l->scope, attrs, (Attr){rule->name, value});
    }
    return attrs;
}

ValueList rules_operands(Lowering *l, const AttrRule *rules)
{
    ValueList operands = {0};
    for (int i = 0; i < ((const GraphNode *)l->node->data)->data_inputs; i++) {
        bool taken = false;
        for (const AttrRule *rule = rules; rule < rules + MAX_ATTRS; rule++)
            taken |= rule->from_input && input_of(l, rule) == i;
        if (!taken)
            PUSH(l->scope, operands, l->in[i]);
    }
    return operands;
}
