/* Brings a layer's inputs into the form that its function expects, and reads its options. */
#include "engine/formats/keras/layers.h"

#include <ctype.h>
#include <string.h>

bool same_word(const char *a, const char *b)
{
    for (;; a++, b++) {
        while (*a == '_')
            a++;
        while (*b == '_')
            b++;
        if (!*a || tolower((unsigned char)*a) != tolower((unsigned char)*b))
            return !*a && !*b;
    }
}

const LayerClass *layer_class_in(const LayerClass *family, const char *name)
{
    for (const LayerClass *row = family; row->name; row++)
        if (!strcmp(row->name, name))
            return row;
    return NULL;
}

const cJSON *option(const cJSON *config, const char *key)
{
    for (const cJSON *at = cJSON_IsObject(config) ? config->child : NULL; at; at = at->next)
        if (same_word(at->string, key))
            return cJSON_IsNull(at) ? NULL : at;
    return NULL;
}

bool option_flag(const cJSON *config, const char *key, bool fallback)
{
    const cJSON *value = option(config, key);
    if (!value)
        return fallback;
    return cJSON_IsNumber(value) ? value->valuedouble != 0 : !cJSON_IsFalse(value);
}

double option_number(LayerCall *c, const char *key, double fallback)
{
    const cJSON *value = option(c->config, key);
    /* Keras 2.2 wrote some numbers as {"type": "ndarray", "value": 6}. */
    const cJSON *number = cJSON_IsObject(value) ? option(value, "value") : value;
    Number exact = fallback;
    require(c, !value || json_number(number, &exact), ERR_INVALID_MODEL,
            "%s must be a number, not %s", key, json_kind(value));
    return (double)exact;
}

int option_choice(LayerCall *c, const char *key, const char *const *choices)
{
    const cJSON *value = option(c->config, key);
    const char *word = cJSON_IsString(value) ? value->valuestring : json_kind(value);
    for (int i = 0; choices[i]; i++)
        if (!value || same_word(word, choices[i]))
            return i;
    fail(c, ERR_UNSUPPORTED_MODEL, "the %s \"%.60s\" is not supported", key, word);
}

int whole_number(LayerCall *c, const cJSON *value, const char *key, int least)
{
    /* Small enough that products of three stay within an int64_t. */
    enum { GREATEST = 1 << 20 };
    require(c,
            value && cJSON_IsNumber(value) && value->valuedouble == value->valueint &&
                value->valueint >= least && value->valueint <= GREATEST,
            ERR_INVALID_MODEL, "%s takes whole numbers from %d to %d", key, least, GREATEST);
    return value->valueint;
}

Shape option_sizes(LayerCall *c, const char *key, int count, int least, int fallback)
{
    const cJSON *value = option(c->config, key);
    int given = cJSON_IsArray(value) ? cJSON_GetArraySize(value) : 1;
    require(c, given == 1 || given == count, ERR_INVALID_MODEL, "%s must have %d numbers, not %d",
            key, count, given);
    Shape sizes = {count};
    for (int i = 0; i < count; i++) {
        const cJSON *item = cJSON_IsArray(value) ? cJSON_GetArrayItem(value, i % given) : value;
        sizes.dim[i] = value || fallback < 0 ? whole_number(c, item, key, least) : fallback;
    }
    return sizes;
}

int axis_from(LayerCall *c, const cJSON *value, const Node *x)
{
    int rank = x->shape.rank, axis = value ? whole_number(c, value, "axis", -MAX_RANK) : -1;
    require(c, axis >= -rank && axis < rank, ERR_INVALID_MODEL, "the shape %s has no axis %d",
            shape_text(c->scope, &x->shape), axis);
    return axis < 0 ? axis + rank : axis;
}

Axes option_axes(LayerCall *c)
{
    const cJSON *value = option(c->config, "axis"), *item;
    if (!cJSON_IsArray(value))
        return AXIS(axis_from(c, value, c->x[0]));
    Axes axes = 0;
    cJSON_ArrayForEach (item, value)
        axes |= AXIS(axis_from(c, item, c->x[0]));
    return axes;
}

Node *input_with_rank(LayerCall *c, int least, int most)
{
    const Shape *shape = &c->x[0]->shape;
    require(c, shape->rank >= least && shape->rank <= most, ERR_SHAPE_MISMATCH,
            "the input must have %s%d axes, but its shape is %s", least == most ? "" : "at least ",
            least, shape_text(c->scope, shape));
    return c->x[0];
}

Node *weight_with_rank(LayerCall *c, int i, int rank)
{
    const Shape *shape = &c->weights[i]->shape;
    require(c, shape->rank == rank, ERR_INVALID_MODEL,
            "the weight \"%.120s\" must have %d axes, but its shape is %s",
            c->l->node->inputs[c->weights + i - c->x], rank, shape_text(c->scope, shape));
    return c->weights[i];
}

Node *add_bias(Graph *g, LayerCall *c, Node *x, int i)
{
    if (!c->weights[i])
        return x;
    int channels = x->shape.dim[x->shape.rank - 1];
    require(c, weight_with_rank(c, i, 1)->size == channels, ERR_INVALID_MODEL,
            "the bias has %d values for %d channels", c->weights[i]->size, channels);
    return add(g, x, c->weights[i]);
}

/* Under TimeDistributed, every step of time is one more example. */
static Node *fold_time(Graph *g, LayerCall *c, Node *x, const Shape *steps)
{
    Shape shape = SCALAR;
    require(c, x->shape.rank >= steps->rank, ERR_SHAPE_MISMATCH,
            "the input must have at least %d axes, but its shape is %s", steps->rank,
            shape_text(c->scope, &x->shape));
    shape_push(g, &shape, shape_span(&x->shape, 0, steps->rank));
    for (int axis = steps->rank; axis < x->shape.rank; axis++)
        shape_push(g, &shape, x->shape.dim[axis]);
    return reshape(g, x, shape);
}

static Node *unfold_time(Graph *g, LayerCall *c, Node *y, Shape shape)
{
    require(c, y->shape.rank > 0 && y->shape.dim[0] == shape_size(&shape), ERR_SHAPE_MISMATCH,
            "a layer under TimeDistributed must keep the size of its batch");
    for (int axis = 1; axis < y->shape.rank; axis++)
        shape_push(g, &shape, y->shape.dim[axis]);
    return reshape(g, y, shape);
}

static void take_inputs(Graph *g, LayerCall *c, const Shape *steps)
{
    for (int i = 0; i < c->l->node->input_count; i++) {
        Node *x = c->l->in[i].real;
        bool is_mask = c->x + i >= c->masks, is_weight = !is_mask && i >= c->count;
        if (!x)
            continue;
        require(c, !c->l->in[i].imag, ERR_DTYPE_MISMATCH, "a layer cannot take complex64");
        if (is_mask || is_weight || !(c->layer->row->flags & ANY_DTYPE))
            x = cast(g, x, is_mask ? DT_BOOL : DT_FLOAT32);
        c->x[i] = c->layer->time_axes && !is_weight ? fold_time(g, c, x, steps) : x;
    }
}

Node *layer_lower(Graph *g, Lowering *l)
{
    static const char *const formats[] = {"channels_last", "channels_first", NULL};
    const Layer *layer = l->node->data;
    Node **in = NEW(l->scope, Node *, l->node->input_count);
    LayerCall c = {l->scope, l, layer, layer->config, layer->row->rank, layer->data_inputs, in};
    c.weights = in + c.count;
    c.masks = c.weights + layer->weights;

    Shape steps = SCALAR;
    for (int axis = 0; axis <= layer->time_axes; axis++)
        shape_push(g, &steps, lowering_input(l, 0)->shape.dim[axis]);
    take_inputs(g, &c, &steps);

    bool spatial = layer->row->flags & SPATIAL;
    if (spatial && c.rank)
        input_with_rank(&c, c.rank + 2, c.rank + 2);
    int last = in[0]->shape.rank - 1;
    bool moved = spatial && option_choice(&c, "data_format", formats) && last > 1;
    in[0] = moved ? move_axis(g, in[0], 1, last) : in[0];

    Node *y = layer->function(g, &c);
    if (y)
        lowering_output(l, moved && y->shape.rank == last + 1 ? move_axis(g, y, last, 1) : y);
    for (int i = 0; i < l->outputs.count; i++) {
        Node **output = &l->outputs.at[i].real;
        *output = layer->time_axes ? unfold_time(g, &c, *output, steps) : *output;
        require(l, (*output)->shape.rank <= MAX_RANK, ERR_INVALID_MODEL,
                "the output would have more than %d axes", MAX_RANK);
    }
    return NULL;
}
