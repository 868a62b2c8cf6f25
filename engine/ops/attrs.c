#include "engine/ops/attrs.h"

#include <string.h>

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
        [ATTR_NODES] = "a list of nodes",
        [ATTR_CARRIES] = "an object that gives each name a start and a next",
        [ATTR_OPERANDS] = "an object that gives each name an input",
    };
    return names[type];
}

bool attr_takes_fractions(const Op *op, const char *name)
{
    for (int i = 0; i < MAX_ATTRS && op->attrs[i].name; i++)
        if (!strcmp(op->attrs[i].name, name))
            return op->attrs[i].type == ATTR_NUMBER || op->attrs[i].type == ATTR_NUMBERS;
    return false;
}

static bool all_whole(const double *numbers, int count)
{
    for (int i = 0; i < count; i++)
        if (!dtype_holds(DT_INT32, numbers[i]))
            return false;
    return true;
}

static bool has_type(const AttrValue *value, AttrType type)
{
    ValueKind kind = value->kind;
    bool number = kind == VALUE_NUMBER || kind == VALUE_FLAG,
         whole = kind == VALUE_NUMBER && dtype_holds(DT_INT32, value->number),
         empty = kind == VALUE_NUMBERS && value->count == 0,
         pairs = empty || (kind == VALUE_PAIRS && all_whole(value->numbers, value->count));
    switch (type) {
    case ATTR_BOOL:
        return number && dtype_holds(DT_BOOL, value->number);
    case ATTR_INT:
        return whole;
    case ATTR_NUMBER:
        return number;
    case ATTR_STRING:
        return kind == VALUE_STRING;
    case ATTR_INTS:
        return whole || (kind == VALUE_NUMBERS && all_whole(value->numbers, value->count));
    case ATTR_NUMBERS:
        return number || kind == VALUE_NUMBERS;
    case ATTR_STRINGS:
        return empty || kind == VALUE_STRINGS;
    case ATTR_PAIRS:
        return pairs;
    default:
        return kind == VALUE_STRING || whole || pairs;
    }
}

/* A size of a trillion gets the error for a limit, where "must be an integer" would mislead. */
static bool is_vast_shape(const AttrSpec *spec, const AttrValue *value)
{
    for (int i = 0; value->kind == VALUE_NUMBERS && i < value->count; i++)
        if (value->numbers[i] > MAX_ELEMENTS && strcasestr(spec->name, "shape"))
            return true;
    return false;
}

/* given[i] is the attr with the name of spec i, and given[MAX_ATTRS + i] the one with its alias. */
static void sort_by_spec(Call *c, Attrs attrs, const Path *path, const AttrValue **given)
{
    const char *names[2 * MAX_ATTRS];
    for (int i = 0; i < MAX_ATTRS; i++) {
        names[i] = c->op->attrs[i].name;
        names[MAX_ATTRS + i] = c->op->attrs[i].alias;
    }
    for (int k = 0; k < attrs.count; k++) {
        const Attr *at = &attrs.at[k];
        c->scope->at = path_key(c->scope, path, at->name);
        int i = name_index(c->scope, at->name, names, COUNT_OF(names), c->op->name, "attr");
        require(c, !given[i], ERR_DUPLICATE, "the attr \"%s\" is given twice", names[i]);
        given[i] = &at->value;
    }
}

static const AttrValue *if_present(const AttrValue *value)
{
    return value && value->kind != VALUE_NONE ? value : NULL;
}

void attrs_bind(Call *c, Attrs attrs)
{
    const AttrSpec *specs = c->op->attrs;
    const AttrValue *given[2 * MAX_ATTRS] = {0};
    const Path *path = path_key(c->scope, c->path, "attrs");
    sort_by_spec(c, attrs, path, given);

    for (int i = 0; i < MAX_ATTRS && specs[i].name; i++) {
        const AttrValue *aliased = if_present(given[MAX_ATTRS + i]), *named = if_present(given[i]),
                        *value = aliased ? aliased
                                 : named ? named
                                         : specs[i].fallback;
        c->scope->at = c->attr_paths[i] =
            path_key(c->scope, path, aliased ? specs[i].alias : specs[i].name);
        require(c, !aliased || !named, ERR_DUPLICATE, "\"%s\" and \"%s\" are the same attr",
                specs[i].alias, specs[i].name);
        require(c, value, ERR_INVALID_ATTR, "%s needs the attr \"%s\"", c->op->name, specs[i].name);
        require(c, !is_vast_shape(&specs[i], value), ERR_LIMIT_EXCEEDED,
                "an axis would pass the limit of %d elements, the most that --max-tensor allows",
                MAX_ELEMENTS);
        c->attrs[i] = if_present(value);
        require(c, !c->attrs[i] || has_type(value, specs[i].type), ERR_INVALID_ATTR,
                "%s of %s must be %s", specs[i].name, c->op->name, attr_type_name(specs[i].type));
    }
}

const AttrValue *attr(Call *c, const char *name)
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
    const AttrValue *value = attr(c, name);
    return value ? (double)value->number : 0;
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

Number attr_value(Call *c, const char *name, DType dtype)
{
    const AttrValue *given = attr(c, name);
    Number value = given ? given->number : 0;
    require(c, dtype_holds(dtype, value), ERR_INVALID_ATTR, "%s is %.10Lg, which %s cannot hold",
            name, value, dtype_name(dtype));
    return value;
}

DType attr_dtype(Call *c, const char *name)
{
    return attr(c, name) ? dtype_named(c->scope, attr(c, name)->string) : c->default_float;
}

DType attr_float_dtype(Call *c, const char *name)
{
    DType dtype = attr_dtype(c, name);
    require(c, dtype_is_float(dtype), ERR_DTYPE_MISMATCH, "%s cannot make %s", c->op->name,
            dtype_name(dtype));
    return dtype;
}

int attr_choice(Call *c, const char *name, const char *const *choices)
{
    int count = 0;
    while (choices[count])
        count++;
    return name_index(c->scope, attr(c, name)->string, choices, count, name, "value");
}

Ints attr_ints(Call *c, const char *name)
{
    const AttrValue *value = attr(c, name);
    bool single = value && value->kind == VALUE_NUMBER;
    Ints ints = {.count = value ? value->count + single : 0};
    ints.at = NEW(c->scope, int, MAX(ints.count, 1));
    for (int i = 0; i < ints.count; i++)
        ints.at[i] = (int)(single ? value->number : value->numbers[i]);
    return ints;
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
