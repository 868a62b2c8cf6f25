/* Turns an operation's arguments into tensors, and into the integers that decide shapes. */
#include "engine/formats/keras/operations.h"
#include "engine/graph/evaluate.h"
#include "engine/ops/literal.h"

#include <math.h>
#include <string.h>

bool written_for_tensorflow(const LayerCall *c)
{
    return c->layer->writer < BY_KERAS_3;
}

DType option_dtype(LayerCall *c, const char *key, DType fallback)
{
    const cJSON *name = option(c->config, key);
    return name ? dtype_of_keras(c->scope, json_string(c->scope, name, NULL, key)) : fallback;
}

static bool holds_tensors(const cJSON *value)
{
    for (const cJSON *item = cJSON_IsArray(value) ? value->child : NULL; item; item = item->next)
        if (holds_tensors(item))
            return true;
    return cJSON_IsRaw(value);
}

/* JSON does not tell 1 from 1.0. TensorFlow gives a number the dtype of the tensor beside it, but
 * in Keras 3 a float makes the result one, so there the result's dtype decides where the file has
 * it. */
static DType literal_dtype(LayerCall *c, const Literal *literal, const char *declared,
                           const Node *beside)
{
    DType result = c->layer->dtype, own = declared           ? dtype_of_keras(c->scope, declared)
                                          : literal->boolean ? DT_BOOL
                                                             : DT_FLOAT32;
    if (own == DT_BOOL || (declared && !dtype_is_float(own)))
        return own;
    if (beside && dtype_is_float(beside->dtype))
        return beside->dtype;
    if (declared || dtype_is_float(result))
        return beside ? DT_FLOAT32 : own;
    DType whole = beside && beside->dtype != DT_BOOL ? beside->dtype : result;
    whole = beside && whole == DT_BOOL ? DT_INT32 : whole;
    return whole != DT_BOOL && literal_fits(literal, whole) ? whole : DT_FLOAT32;
}

static NodeList operands_from(Graph *g, LayerCall *c, const cJSON *const *values, int count)
{
    NodeList list = {NEW(c->scope, Node *, count), count, count};
    const Node *beside = NULL;
    for (int i = 0; i < count; i++)
        if (!beside && is_call_tensor(values[i]))
            beside = c->x[values[i]->valueint];
    for (int i = 0; i < count; i++)
        list.at[i] = operand_from(g, c, values[i], beside);
    return list;
}

static NodeList items_of(Graph *g, LayerCall *c, const cJSON *list)
{
    LIST(const cJSON *) items = {0};
    const cJSON *item;
    cJSON_ArrayForEach (item, list)
        PUSH(c->scope, items, item);
    return operands_from(g, c, items.at, items.count);
}

Node *operand_from(Graph *g, LayerCall *c, const cJSON *value, const Node *beside)
{
    require(c, value && !cJSON_IsObject(value) && !cJSON_IsNull(value), ERR_INVALID_MODEL,
            "an operand must be a tensor or numbers, not %s", json_kind(value));
    if (is_call_tensor(value))
        return c->x[value->valueint];
    if (cJSON_IsArray(value) && holds_tensors(value)) {
        NodeList items = items_of(g, c, value);
        return OP(c->l, "Pack", items.at, items.count, NO_ATTRS);
    }
    bool wrapped = cJSON_IsRaw(value);
    const Literal *literal = literal_from_json(c->scope, wrapped ? value->child : value, NULL);
    return literal_node(g, literal,
                        literal_dtype(c, literal, wrapped ? value->valuestring : NULL, beside));
}

static const cJSON *required(LayerCall *c, const char *key)
{
    const cJSON *value = option(c->config, key);
    require(c, value, ERR_INVALID_MODEL, "the argument \"%s\" is missing", key);
    return value;
}

Node *operand(Graph *g, LayerCall *c, const char *key)
{
    return operand_from(g, c, required(c, key), NULL);
}

NodeList operand_pair(Graph *g, LayerCall *c, const char *first, const char *second)
{
    return operands_from(g, c, (const cJSON *[]){required(c, first), required(c, second)}, 2);
}

NodeList operand_list(Graph *g, LayerCall *c, const char *key)
{
    const cJSON *list = required(c, key);
    require(c, cJSON_IsArray(list) && list->child, ERR_INVALID_MODEL,
            "the argument \"%s\" must be a list of tensors", key);
    return items_of(g, c, list);
}

typedef LIST(double) Numbers;

/* Any bound beyond the ends of an axis means the same. */
static void add_integer(LayerCall *c, Number value, Numbers *numbers)
{
    require(c, value == floorl(value), ERR_INVALID_MODEL,
            "a size, axis or bound must be a whole number");
    PUSH(c->scope, *numbers, (double)fmaxl(fminl(value, MAX_ELEMENTS), -MAX_ELEMENTS));
}

static void add_integers(Graph *g, LayerCall *c, const cJSON *value, Numbers *numbers)
{
    if (is_call_tensor(value)) {
        Node *x = c->x[value->valueint];
        const Word *known = evaluate(g, x);
        require(c, known, ERR_INVALID_MODEL, "a size, axis or bound may not depend on the data");
        for (int i = 0; i < x->size; i++)
            add_integer(c, element_number(x->dtype, known, (size_t)i), numbers);
    } else if (cJSON_IsRaw(value)) {
        add_integers(g, c, value->child, numbers);
    } else if (cJSON_IsArray(value)) {
        for (const cJSON *item = value->child; item; item = item->next)
            add_integers(g, c, item, numbers);
    } else {
        Number number = NAN;
        json_number(value, &number);
        add_integer(c, number, numbers);
    }
}

AttrValue integers_from(Graph *g, LayerCall *c, const cJSON *value)
{
    Numbers numbers = {0};
    if (value)
        add_integers(g, c, value, &numbers);
    return (AttrValue){VALUE_NUMBERS, numbers.count, .numbers = numbers.at};
}

AttrValue integers(Graph *g, LayerCall *c, const char *key)
{
    return integers_from(g, c, option(c->config, key));
}

int integer(Graph *g, LayerCall *c, const char *key, int fallback)
{
    if (!option(c->config, key))
        return fallback;
    AttrValue given = integers(g, c, key);
    require(c, given.count == 1, ERR_INVALID_MODEL, "%s must be one number, not %d", key,
            given.count);
    return (int)given.numbers[0];
}

int axis_within(LayerCall *c, double axis, int rank)
{
    require(c, axis >= -rank && axis < rank, ERR_INVALID_MODEL, "there is no axis %.0f among %d",
            axis, rank);
    return (int)axis + (axis < 0 ? rank : 0);
}

Axes operand_axes(Graph *g, LayerCall *c, const Node *x)
{
    AttrValue given = integers(g, c, "axis");
    Axes axes = option(c->config, "axis") ? 0 : AXIS(x->shape.rank) - 1;
    for (int i = 0; i < given.count; i++)
        axes |= AXIS(axis_within(c, given.numbers[i], x->shape.rank));
    return axes;
}

Node *flattened(Graph *g, Node *x)
{
    return reshape(g, x, SHAPE(x->size));
}
