/* Reads the fields of a layer's config. */
#include "engine/formats/keras/layers.h"

#include <ctype.h>
#include <string.h>

/* `a` ends at `end`. */
static bool same_letters(const char *a, const char *end, const char *b)
{
    for (;; a++, b++) {
        while (a < end && *a == '_')
            a++;
        while (*b == '_')
            b++;
        if (a == end || !*b)
            return a == end && !*b;
        if (tolower((unsigned char)*a) != tolower((unsigned char)*b))
            return false;
    }
}

bool same_word(const char *a, const char *b)
{
    return same_letters(a, a + strlen(a), b);
}

int word_place(const char *words, const char *word)
{
    for (int place = 0; words && *words;) {
        const char *end = words + strcspn(words, " |*");
        if (end > words && same_letters(words, end, word))
            return place;
        place += *end == ' ';
        words = end + (*end != 0);
    }
    return -1;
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

bool channels_come_first(LayerCall *c)
{
    return option_choice(c, "data_format",
                         (const char *[]){"channels_last", "channels_first", NULL});
}

DType keras_dtype_named(const char *name)
{
    static const char MIXED[] = "mixed_";
    const char *plain = strncmp(name, MIXED, strlen(MIXED)) ? name : name + strlen(MIXED);
    for (DType dtype = 0; dtype < DTYPE_COUNT; dtype++)
        if (DTYPES[dtype].kind != KIND_COMPLEX && !strcmp(plain, dtype_name(dtype)))
            return dtype;
    return DTYPE_COUNT;
}

DType dtype_of_keras(Scope *scope, const char *name)
{
    DType dtype = keras_dtype_named(name);
    require_in(scope, dtype != DTYPE_COUNT, ERR_UNSUPPORTED_MODEL,
               "the dtype \"%.40s\" is not supported", name);
    return dtype;
}
