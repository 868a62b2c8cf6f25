#include "engine/formats/json/values.h"

static bool read_number(const cJSON *json, bool numeric, Number *number)
{
    *number = cJSON_IsTrue(json);
    return (numeric && cJSON_IsBool(json)) ||
           ((numeric || cJSON_IsNumber(json)) && json_number(json, number));
}

/* The first item decides what kind of list it should be. */
static AttrValue read_list(Scope *scope, const cJSON *list, bool numeric)
{
    LIST(double) numbers = {0};
    LIST(const char *) strings = {0};
    ValueKind kind = cJSON_IsArray(list->child)                ? VALUE_PAIRS
                     : cJSON_IsString(list->child) && !numeric ? VALUE_STRINGS
                                                               : VALUE_NUMBERS;
    const cJSON *item;
    cJSON_ArrayForEach (item, list) {
        Number first, second;
        if (kind == VALUE_STRINGS && cJSON_IsString(item)) {
            PUSH(scope, strings, item->valuestring);
        } else if (kind == VALUE_NUMBERS && read_number(item, numeric, &first)) {
            PUSH(scope, numbers, (double)first);
        } else if (kind == VALUE_PAIRS && cJSON_IsArray(item) && cJSON_GetArraySize(item) == 2 &&
                   read_number(item->child, numeric, &first) &&
                   read_number(item->child->next, numeric, &second)) {
            PUSH(scope, numbers, (double)first);
            PUSH(scope, numbers, (double)second);
        } else {
            return (AttrValue){VALUE_OTHER};
        }
    }
    return (AttrValue){kind, numbers.count + strings.count, .numbers = numbers.at,
                       .strings = strings.at};
}

AttrValue attr_value_from_json(Scope *scope, const cJSON *json, bool numeric)
{
    Number number;
    if (cJSON_IsBool(json))
        return (AttrValue){VALUE_FLAG, .number = cJSON_IsTrue(json)};
    if (read_number(json, numeric, &number))
        return (AttrValue){VALUE_NUMBER, .number = number};
    if (cJSON_IsString(json))
        return (AttrValue){VALUE_STRING, .string = json->valuestring};
    if (cJSON_IsArray(json))
        return read_list(scope, json, numeric);
    return (AttrValue){cJSON_IsObject(json) ? VALUE_OTHER : VALUE_NONE};
}

/* `path` may be on the stack, so it is blamed only on the way out. */
static _Noreturn void refuse_element(Scope *scope, const Path *path, const char *message)
{
    scope->at = path_copy(scope, path);
    scope_fail(scope, ERR_INVALID_TENSOR, "%s", message);
}

static void read_values(Scope *scope, Literal *literal, const cJSON *json, const Path *path,
                        int axis)
{
    if (axis == literal->shape.rank) {
        Number value = cJSON_IsTrue(json);
        if (!cJSON_IsBool(json) && !json_number(json, &value))
            refuse_element(
                scope, path,
                scope_printf(scope, "a literal holds %s where a number belongs", json_kind(json)));
        literal->boolean &= cJSON_IsBool(json);
        PUSH(scope, literal->values, value);
        return;
    }
    int length = literal->shape.dim[axis], i = 0;
    if (!cJSON_IsArray(json) || cJSON_GetArraySize(json) != length)
        refuse_element(
            scope, path,
            scope_printf(scope, "a literal is ragged: an array of %d belongs here", length));
    const cJSON *item;
    cJSON_ArrayForEach (item, json)
        read_values(scope, literal, item, &(Path){path, .index = i++}, axis + 1);
}

const Literal *literal_from_json(Scope *scope, const cJSON *json, const Path *path)
{
    Literal *literal = NEW(scope, Literal, 1);
    scope->at = path;
    if (cJSON_IsObject(json) || cJSON_IsNull(json))
        scope_fail(scope, ERR_INVALID_REQUEST,
                   "an input must be a name, a number or an array, not %s", json_kind(json));
    for (const cJSON *first = json; cJSON_IsArray(first); first = first->child) {
        if (literal->shape.rank == MAX_RANK)
            scope_fail(scope, ERR_INVALID_TENSOR, "a literal has more than %d axes", MAX_RANK);
        literal->shape.dim[literal->shape.rank++] = cJSON_GetArraySize(first);
    }
    literal->boolean = shape_size(&literal->shape) > 0;
    read_values(scope, literal, json, path, 0);
    return literal;
}

void shape_push_declared(Scope *scope, Shape *shape, double size, bool open)
{
    require_in(scope,
               shape->rank < MAX_RANK && size >= -open && size <= MAX_ELEMENTS && size == (int)size,
               ERR_INVALID_MODEL, "a shape must be at most %d whole sizes", MAX_RANK);
    shape->dim[shape->rank++] = (int)size;
}

Shape shape_from_json(Scope *scope, const cJSON *sizes, bool open)
{
    Shape shape = SCALAR;
    const cJSON *item;
    cJSON_ArrayForEach (item, sizes)
        shape_push_declared(scope, &shape,
                            cJSON_IsNumber(item) ? item->valuedouble
                            : cJSON_IsNull(item) ? -1
                                                 : -2,
                            open);
    return shape;
}
