#include "engine/ops/attrs.h"

#include <math.h>
#include <string.h>

bool dtype_holds(DType dtype, double value)
{
    if (dtype == DT_BOOL)
        return value == 0 || value == 1;
    if (dtype == DT_INT32)
        return value == floor(value) && value >= INT32_MIN && value <= INT32_MAX;
    return !isfinite(value) || fabs(value) < 0x1.ffffffp127; /* from there it rounds to infinity */
}

const char *attr_type_name(AttrType type)
{
    static const char *const names[] = {
        [ATTR_BOOL] = "true or false",
        [ATTR_INT] = "an integer",
        [ATTR_NUMBER] = "a number",
        [ATTR_STRING] = "a string",
        [ATTR_INTS] = "an integer or a list of integers",
        [ATTR_NUMBERS] = "a number or a list of numbers",
        [ATTR_STRINGS] = "a list of strings",
        [ATTR_PAIRS] = "a list of pairs of integers",
        [ATTR_PADDING] = "\"same\", \"valid\", an integer or a list of pairs of integers",
    };
    return names[type];
}

static bool is_int(const cJSON *value)
{
    return cJSON_IsNumber(value) && dtype_holds(DT_INT32, value->valuedouble);
}

static bool is_number(const cJSON *value)
{
    double number;
    return json_number(value, &number) || cJSON_IsBool(value);
}

static bool is_string(const cJSON *value)
{
    return cJSON_IsString(value);
}

static bool is_list_of(const cJSON *value, bool (*is_item)(const cJSON *))
{
    const cJSON *item;
    cJSON_ArrayForEach (item, value)
        if (!is_item(item))
            return false;
    return cJSON_IsArray(value);
}

static bool is_pair(const cJSON *value)
{
    return is_list_of(value, is_int) && cJSON_GetArraySize(value) == 2;
}

static bool has_type(const cJSON *value, AttrType type)
{
    switch (type) {
    case ATTR_BOOL:
        return cJSON_IsBool(value) ||
               (cJSON_IsNumber(value) && dtype_holds(DT_BOOL, value->valuedouble));
    case ATTR_INT:
        return is_int(value);
    case ATTR_NUMBER:
        return is_number(value);
    case ATTR_STRING:
        return cJSON_IsString(value);
    case ATTR_INTS:
        return is_int(value) || is_list_of(value, is_int);
    case ATTR_NUMBERS:
        return is_number(value) || is_list_of(value, is_number);
    case ATTR_STRINGS:
        return is_list_of(value, is_string);
    case ATTR_PAIRS:
        return is_list_of(value, is_pair);
    default:
        return cJSON_IsString(value) || is_int(value) || is_list_of(value, is_pair);
    }
}

/* To say that a size of a trillion is no integer would mislead. */
static bool is_vast_shape(const AttrSpec *spec, const cJSON *value)
{
    const cJSON *item;
    cJSON_ArrayForEach (item, value)
        if (item->valuedouble > MAX_ELEMENTS && strcasestr(spec->name, "shape"))
            return true;
    return false;
}

void attrs_bind(Call *c, const cJSON *attrs)
{
    const AttrSpec *specs = c->op->attrs;
    const char *names[2 * MAX_ATTRS];
    const cJSON *given[2 * MAX_ATTRS];
    for (int i = 0; i < MAX_ATTRS; i++) {
        names[i] = specs[i].name;
        names[MAX_ATTRS + i] = specs[i].alias;
    }
    const Path *path = path_key(c->scope, c->path, "attrs");
    json_members(c->scope, attrs, path, names, COUNT_OF(names), c->op->name, "attr", given);

    for (int i = 0; i < MAX_ATTRS && specs[i].name; i++) {
        const cJSON *aliased = given[MAX_ATTRS + i], *value = aliased ? aliased : given[i];
        c->scope->at = c->attr_paths[i] =
            path_key(c->scope, path, aliased ? specs[i].alias : specs[i].name);
        require(c, !aliased || !given[i], ERR_DUPLICATE, "\"%s\" and \"%s\" are the same attr",
                specs[i].alias, specs[i].name);
        require(c, value || specs[i].fallback, ERR_INVALID_ATTR, "%s needs the attr \"%s\"",
                c->op->name, specs[i].name);
        if (!value && strcmp(specs[i].fallback, "null") != 0)
            value = json_parse(c->scope, specs[i].fallback);
        require(c, !is_vast_shape(&specs[i], value), ERR_LIMIT_EXCEEDED,
                "an axis would pass the limit of %d elements, the most that --max-tensor allows",
                MAX_ELEMENTS);
        require(c, !value || has_type(value, specs[i].type), ERR_INVALID_ATTR,
                "%s of %s must be %s", specs[i].name, c->op->name, attr_type_name(specs[i].type));
        c->attrs[i] = value;
    }
}

const cJSON *attr(Call *c, const char *name)
{
    int i = 0;
    while (strcmp(c->op->attrs[i].name, name) != 0)
        i++;
    c->scope->at = c->attr_paths[i];
    return c->attrs[i];
}

bool attr_given(Call *c, const char *name)
{
    for (int i = 0; i < MAX_ATTRS && c->op->attrs[i].name; i++)
        if (!strcmp(c->op->attrs[i].name, name))
            return c->attrs[i];
    return false;
}

double attr_number(Call *c, const char *name)
{
    const cJSON *value = attr(c, name);
    double number = cJSON_IsTrue(value);
    json_number(value, &number);
    return number;
}

bool attr_bool(Call *c, const char *name)
{
    return attr_number(c, name) != 0;
}

int attr_int(Call *c, const char *name)
{
    return (int)attr_number(c, name);
}

int attr_at_least(Call *c, const char *name, int least)
{
    int value = attr_int(c, name);
    require(c, value >= least, ERR_INVALID_ATTR, "%s must be at least %d, not %d", name, least,
            value);
    return value;
}

double attr_value(Call *c, const char *name, DType dtype)
{
    double value = attr_number(c, name);
    require(c, dtype_holds(dtype, value), ERR_INVALID_ATTR, "%s is %.10g, which %s cannot hold",
            name, value, dtype_name(dtype));
    return value;
}

DType attr_dtype(Call *c, const char *name)
{
    return dtype_named(c->scope, attr(c, name)->valuestring);
}

int attr_choice(Call *c, const char *name, const char *const *choices)
{
    int count = 0;
    while (choices[count])
        count++;
    return json_key(c->scope, attr(c, name)->valuestring, choices, count, name, "value");
}

Ints attr_ints(Call *c, const char *name)
{
    const cJSON *value = attr(c, name), *item, *inner;
    LIST(int) ints = {0};
    if (cJSON_IsNumber(value))
        PUSH(c->scope, ints, value->valueint);
    cJSON_ArrayForEach (item, value) {
        if (cJSON_IsNumber(item))
            PUSH(c->scope, ints, item->valueint);
        cJSON_ArrayForEach (inner, item)
            PUSH(c->scope, ints, inner->valueint);
    }
    return (Ints){ints.count ? ints.at : NEW(c->scope, int, 1), ints.count};
}

Ints attr_ints_of(Call *c, const char *name, int count, int least)
{
    Ints ints = attr_ints(c, name);
    require(c, ints.count == count || count == ANY_COUNT, ERR_INVALID_ATTR,
            "%s must hold %d integers here, not %d", name, count, ints.count);
    for (int i = 0; i < ints.count; i++)
        require(c, ints.at[i] >= least && ints.at[i] <= MAX_ELEMENTS,
                ints.at[i] < least ? ERR_INVALID_ATTR : ERR_LIMIT_EXCEEDED,
                "%s holds %d, which is outside %d to %d", name, ints.at[i], least, MAX_ELEMENTS);
    return ints;
}

Shape attr_shape(Call *c, const char *name)
{
    int rank = attr_ints(c, name).count;
    require(c, rank <= MAX_RANK, ERR_INVALID_ATTR, "%s has %d axes, and the most is %d", name, rank,
            MAX_RANK);
    Shape shape = {.rank = rank};
    memcpy(shape.dim, attr_ints_of(c, name, rank, 0).at, (size_t)rank * sizeof(int));
    return shape;
}

int checked_axis(Call *c, int axis, int rank)
{
    require(c, axis >= -rank && axis < rank, ERR_INVALID_ATTR,
            "axis %d does not exist in a tensor of rank %d", axis, rank);
    return axis < 0 ? axis + rank : axis;
}

int attr_axis(Call *c, const char *name, int rank)
{
    Ints axes = attr_ints(c, name);
    require(c, axes.count == 1, ERR_INVALID_ATTR, "%s must name one axis, not %d", name,
            axes.count);
    return checked_axis(c, axes.at[0], rank);
}

Axes attr_axes(Call *c, const char *name, int rank)
{
    Axes axes = attr(c, name) ? 0 : AXIS(rank) - 1;
    Ints list = attr_ints(c, name);
    for (int i = 0; i < list.count; i++) {
        int axis = checked_axis(c, list.at[i], rank);
        require(c, !(axes & AXIS(axis)), ERR_INVALID_ATTR, "%s names axis %d twice", name, axis);
        axes |= AXIS(axis);
    }
    return axes;
}
