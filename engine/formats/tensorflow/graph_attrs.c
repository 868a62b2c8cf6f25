#include "engine/formats/tensorflow/graph_attrs.h"

#include "engine/base/base64.h"
#include "engine/formats/json/values.h"
#include "engine/ops/attrs.h"

#include <stdlib.h>
#include <string.h>

const GraphNode *graph_node_of(const Lowering *l)
{
    return l->node->data;
}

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

/* `field` is the protocol buffer's. Its numbers may be written as strings. */
static AttrValue read_scalar(Scope *scope, const char *field, const cJSON *value)
{
    if (!strcmp(field, "s"))
        return a_string(decoded_string(scope, value));
    if (is_one_of(field, "b type"))
        return attr_value_from_json(scope, value, false);
    char *end = NULL;
    double number = cJSON_IsString(value) ? strtod(value->valuestring, &end) : value->valuedouble;
    if (!is_one_of(field, "i f") ||
        (end ? *end || end == value->valuestring : !cJSON_IsNumber(value)))
        return (AttrValue){VALUE_OTHER};
    /* A float32 is written with few digits, which as a double are another number. */
    return a_number(*field == 'f' ? (float)number : number);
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

Shape graph_shape(Scope *scope, const cJSON *attrs, const char *name)
{
    const cJSON *shape = json_get(json_get(attrs, name), "shape"), *dim;
    if (!shape || cJSON_IsTrue(json_get(shape, "unknownRank")))
        return (Shape){.rank = -1};
    Shape sizes = SCALAR;
    cJSON_ArrayForEach (dim, json_get(shape, "dim")) {
        const cJSON *size = json_get(dim, "size");
        shape_push_declared(scope, &sizes,
                            cJSON_IsString(size) ? strtod(size->valuestring, NULL)
                            : size               ? size->valuedouble
                                                 : 0,
                            true);
    }
    return sizes;
}

DType graph_dtype_if_any(AttrValue type)
{
    /* Early converters wrote the numbers of TensorFlow's enum. */
    static const int numbers[DTYPE_COUNT] = {
        [DT_FLOAT32] = 1, [DT_FLOAT64] = 2,   [DT_INT32] = 3,   [DT_UINT8] = 4,  [DT_INT16] = 5,
        [DT_INT8] = 6,    [DT_COMPLEX64] = 8, [DT_INT64] = 9,   [DT_BOOL] = 10,  [DT_BFLOAT16] = 14,
        [DT_UINT16] = 17, [DT_FLOAT16] = 19,  [DT_UINT32] = 22, [DT_UINT64] = 23};
    for (int dtype = 0; dtype < DTYPE_COUNT; dtype++)
        if (type.string ? !strcmp(type.string, DTYPES[dtype].tensorflow_name)
                        : type.number == numbers[dtype])
            return dtype;
    return DTYPE_COUNT;
}

DType graph_dtype(Scope *scope, AttrValue type, DType fallback)
{
    if (type.kind == VALUE_NONE)
        return fallback;
    DType dtype = graph_dtype_if_any(type);
    require_in(scope, dtype != DTYPE_COUNT, ERR_UNSUPPORTED_MODEL,
               "the type %.40s is not supported", type.string ? type.string : "with that number");
    return dtype;
}

AttrValue node_attr(Lowering *l, const char *name)
{
    return graph_attr(l->scope, graph_node_of(l)->attrs, name);
}

double node_number(Lowering *l, const char *name, double fallback)
{
    AttrValue value = node_attr(l, name);
    require(l, value.kind == VALUE_NONE || value.kind == VALUE_NUMBER, ERR_INVALID_MODEL,
            "%s must be a number", name);
    return value.kind == VALUE_NONE ? fallback : (double)value.number;
}

int node_int(Lowering *l, const char *name, int fallback)
{
    double value = node_number(l, name, fallback);
    require(l, dtype_holds(DT_INT32, value), ERR_INVALID_MODEL, "%s must be an integer", name);
    return (int)value;
}

bool node_flag(Lowering *l, const char *name, bool fallback)
{
    AttrValue value = node_attr(l, name);
    require(l, value.kind == VALUE_NONE || value.kind == VALUE_FLAG, ERR_INVALID_MODEL,
            "%s must be true or false", name);
    return value.kind == VALUE_NONE ? fallback : value.number != 0;
}

DType node_dtype(Lowering *l, const char *name, DType fallback)
{
    return graph_dtype(l->scope, node_attr(l, name), fallback);
}

bool node_channels_first(Lowering *l)
{
    const char *format = node_attr(l, "data_format").string;
    return format && !strncmp(format, "NC", 2);
}

AttrValue node_input_value(Lowering *l, int input)
{
    if (input >= graph_node_of(l)->data_inputs)
        return (AttrValue){VALUE_NONE};
    Node *x = lowering_input(l, input);
    const Word *data = known_value(l->g, l->host, x);
    if (!data)
        return (AttrValue){VALUE_NONE};
    if (x->shape.rank == 0)
        return a_number(element_number(x->dtype, data, 0));
    double *numbers = NEW(l->scope, double, x->size);
    for (int k = 0; k < x->size; k++)
        numbers[k] = (double)element_number(x->dtype, data, (size_t)k);
    ValueKind kind = x->shape.rank == 1 || x->size == 0           ? VALUE_NUMBERS
                     : x->shape.rank == 2 && x->shape.dim[1] == 2 ? VALUE_PAIRS
                                                                  : VALUE_OTHER;
    return (AttrValue){kind, x->size, .numbers = numbers};
}
