/* Reads what a call passes to a layer, and matches it with the layer's parameters.
 *
 * Keras 3 writes {"args": [...], "kwargs": {...}}. Keras 2 writes the first argument, with each
 * tensor as [layer, call, output, keywords], and all other arguments as those keywords:
 *
 *     x - y    ["x", 0, 0, {"y": ["y", 0, 0]}]
 *     2 - y    ["_CONSTANT_VALUE", -1, 2, {"y": ["y", 0, 0]}]
 *
 * Both become the one form that operations.h describes. */
#include "engine/formats/keras/layer_reader.h"

#include <stdlib.h>
#include <string.h>

typedef struct {
    Scope *scope;
    LayerReader *reader;
    Links *links;
    const cJSON *keywords; /* of Keras 2, once they have been met */
} Reading;

static cJSON *item_like(Scope *scope, cJSON item)
{
    item.next = item.prev = NULL;
    item.string = NULL;
    return scope_copy(scope, &item, sizeof item);
}

/* As in cJSON, the first item's `prev` is the last. */
static void append(cJSON *parent, const char *key, cJSON *item)
{
    item->string = (char *)key;
    if (parent->child)
        parent->child->prev->next = item;
    else
        parent->child = item;
    parent->child->prev = item;
}

static cJSON *tensor_item(Scope *scope, int place)
{
    return item_like(scope, (cJSON){.type = cJSON_Raw, .valueint = place});
}

static cJSON *constant_item(Reading *g, const cJSON *value, const char *dtype)
{
    require(g, value, ERR_INVALID_MODEL, "a constant has no value");
    return item_like(
        g->scope,
        (cJSON){.type = cJSON_Raw, .child = (cJSON *)value, .valuestring = (char *)dtype});
}

static bool starts_as_link(const cJSON *json)
{
    return cJSON_IsArray(json) && cJSON_IsString(json->child) &&
           cJSON_IsNumber(json->child->next) && json->child->next->next;
}

static cJSON *read_link(Reading *g, const cJSON *json, const char *dtype)
{
    require(g, starts_as_link(json), ERR_INVALID_MODEL, "a tensor must be [layer, call, output]");
    const cJSON *layer = json->child, *call = layer->next, *output = call->next;
    g->keywords = g->keywords ? g->keywords : output->next;
    if (!strcmp(layer->valuestring, "_CONSTANT_VALUE"))
        return constant_item(g, output, NULL);
    require(g, cJSON_IsNumber(output), ERR_INVALID_MODEL, "a tensor must be [layer, call, output]");
    PUSH(g->scope, *g->links, (Link){layer->valuestring, call->valueint, output->valueint, dtype});
    return tensor_item(g->scope, g->links->count - 1);
}

static int compare_keys(const void *a, const void *b)
{
    return strcmp((*(const cJSON *const *)a)->string, (*(const cJSON *const *)b)->string);
}

static cJSON *read_value(Reading *g, const cJSON *json);

/* Keras flattens a dictionary in the order of its keys. */
static cJSON *read_members(Reading *g, const cJSON *json)
{
    LayerList members = {0};
    const cJSON *member;
    cJSON_ArrayForEach (member, json)
        PUSH(g->scope, members, member);
    if (cJSON_IsObject(json) && members.count)
        qsort((void *)members.at, (size_t)members.count, sizeof(const cJSON *), compare_keys);
    cJSON *copy = item_like(g->scope, (cJSON){.type = json->type});
    for (int i = 0; i < members.count; i++)
        append(copy, members.at[i]->string, read_value(g, members.at[i]));
    return copy;
}

static cJSON *read_value(Reading *g, const cJSON *json)
{
    reader_spend(g->reader, 1);
    require(g, json, ERR_INVALID_MODEL, "an argument has no value");
    const cJSON *config = option(json, "config");
    if (layer_is_a(json, "__keras_tensor__"))
        return read_link(g, option(config, "keras_history"), json_text(config, "dtype", NULL));
    if (layer_is_a(json, "__tuple__"))
        return read_value(g, config ? option(config, "value") : option(json, "items"));
    if (layer_is_a(json, "__slice__"))
        return read_value(g, config);
    if (layer_is_a(json, "__ellipsis__"))
        return item_like(g->scope, (cJSON){.type = cJSON_String, .valuestring = ELLIPSIS});
    if (layer_is_a(json, "__tensor__") || layer_is_a(json, "__numpy__"))
        return constant_item(g, option(config, "value"), json_text(config, "dtype", NULL));
    if (starts_as_link(json))
        return read_link(g, json, NULL);
    return cJSON_IsArray(json) || cJSON_IsObject(json) ? read_members(g, json)
                                                       : item_like(g->scope, *json);
}

static const cJSON *alone_in_list(Scope *scope, cJSON *item)
{
    cJSON *list = item_like(scope, (cJSON){.type = cJSON_Array});
    append(list, NULL, item);
    return list;
}

Arguments arguments_read(LayerReader *r, const cJSON *call, Links *links)
{
    Reading g = {r->scope, r, links};
    const cJSON *listed = option(call, "args");
    bool keras_3 = cJSON_IsArray(listed) && !starts_as_link(listed);
    Arguments arguments = {keras_3 ? read_members(&g, listed)
                                   : alone_in_list(r->scope, read_value(&g, call))};
    const cJSON *keywords = keras_3 ? option(call, "kwargs") : g.keywords;
    arguments.keywords = cJSON_IsObject(keywords) ? read_members(&g, keywords) : NULL;
    return arguments;
}

Links links_read(LayerReader *r, const cJSON *json)
{
    Links links = {0};
    if (json)
        read_value(&(Reading){r->scope, r, &links}, json);
    return links;
}

Arguments arguments_of(LayerReader *r, Flows in)
{
    cJSON *list = item_like(r->scope, (cJSON){.type = cJSON_Array});
    for (int i = 0; i < in.count; i++)
        append(list, NULL, tensor_item(r->scope, i));
    return (Arguments){in.count == 1 ? list : alone_in_list(r->scope, list), NULL, in};
}

/* Null, or a null for each input. */
static bool is_nothing(const cJSON *json)
{
    for (const cJSON *item = cJSON_IsArray(json) ? json->child : NULL; item; item = item->next)
        if (!cJSON_IsNull(item))
            return false;
    return cJSON_IsNull(json) || cJSON_IsArray(json);
}

/* The parameter at this place, from its start to the end of the list, or NULL. */
static const char *parameter_at(const char *parameters, int place)
{
    for (; parameters && place > 0; place--)
        parameters = strchr(parameters, ' ') ? strchr(parameters, ' ') + 1 : NULL;
    return place ? NULL : parameters;
}

static void bind(LayerReader *r, cJSON *bound, const char *parameter, cJSON *value)
{
    const char *key = scope_printf(r->scope, "%.*s", (int)strcspn(parameter, " |*"), parameter);
    if (cJSON_IsNull(value) && cJSON_GetObjectItemCaseSensitive(bound, key))
        return;
    require(r, !option(bound, key), ERR_INVALID_MODEL, "the argument \"%s\" is given twice", key);
    if (cJSON_GetObjectItemCaseSensitive(bound, key))
        cJSON_GetObjectItemCaseSensitive(bound, key)->string = "";
    append(bound, key, value);
}

static void bind_keywords(LayerReader *r, cJSON *bound, const cJSON *keywords,
                          const char *parameters, const char *refused)
{
    reader_refuse_options(r, refused, keywords);
    for (const cJSON *at = keywords ? keywords->child : NULL; at; at = at->next) {
        reader_spend(r, 1);
        int place = word_place(parameters, at->string);
        if (place >= 0 || same_word(at->string, "training"))
            bind(r, bound, place >= 0 ? parameter_at(parameters, place) : "training",
                 item_like(r->scope, *at));
        else /* Keras passes None for what a caller leaves out. */
            require(r,
                    is_nothing(at) || same_word(at->string, "name") ||
                        word_place(refused, at->string) >= 0,
                    ERR_UNSUPPORTED_MODEL, "the argument \"%.60s\" is not supported", at->string);
    }
}

const cJSON *arguments_bind(LayerReader *r, const Arguments *arguments, const cJSON *config,
                            const char *parameters, const char *refused)
{
    cJSON *bound = item_like(r->scope, (cJSON){.type = cJSON_Object});
    int place = 0;
    for (const cJSON *at = arguments->positional->child; at; at = at->next) {
        const char *parameter = parameter_at(parameters, place++);
        require(r, parameter, ERR_UNSUPPORTED_MODEL, "a call with %d arguments is not supported",
                cJSON_GetArraySize(arguments->positional));
        bool takes_rest = parameter[strcspn(parameter, " *")] == '*';
        bind(r, bound, parameter,
             item_like(r->scope,
                       takes_rest ? (cJSON){.type = cJSON_Array, .child = (cJSON *)at} : *at));
        if (takes_rest)
            break;
    }
    bind_keywords(r, bound, arguments->keywords, parameters, refused);
    if (cJSON_IsObject(config)) {
        Links links = {0};
        const cJSON *fields = read_members(&(Reading){r->scope, r, &links}, config);
        require(r, !links.count, ERR_UNSUPPORTED_MODEL, "a tensor in a config is not supported");
        bind_keywords(r, bound, fields, parameters, refused);
    }
    return bound;
}

static bool is_numbers(const cJSON *value)
{
    while (cJSON_IsArray(value))
        value = value->child;
    return cJSON_IsNumber(value) || cJSON_IsBool(value);
}

static Flow add_constant(LayerReader *r, const Site *site, const cJSON *value)
{
    require(r, !site->time_axes, ERR_UNSUPPORTED_MODEL,
            "a constant input under TimeDistributed is not supported");
    Layer layer = layer_of_class(r, "Identity", value);
    layer.function = op_constant;
    layer.dtype = DT_BOOL;
    layer.keeps_dtypes = true;
    const char *name = site_name(r, site, "/constant");
    for (int i = 1; table_named(&r->defined, name); i++) {
        reader_spend(r, 1);
        name = site_name(r, site, scope_printf(r->scope, "/constant_%d", i));
    }
    return flow_create(
        r, reader_add_node(r, name, "Constant", layer, (Flows){0}, (Names){0}, false), 0, NULL);
}

static bool holds_call_tensors(const cJSON *value)
{
    for (const cJSON *item = cJSON_IsRaw(value) ? NULL : value->child; item; item = item->next)
        if (holds_call_tensors(item))
            return true;
    return is_call_tensor(value);
}

void arguments_flatten(LayerReader *r, const Site *site, const Arguments *arguments,
                       const cJSON *value, Flows *flows)
{
    if (!value)
        return;
    reader_spend(r, 1);
    if (is_call_tensor(value)) {
        PUSH(r->scope, *flows, arguments->tensors.at[value->valueint]);
    } else if (cJSON_IsRaw(value) || (is_numbers(value) && !holds_call_tensors(value))) {
        Flow constant = add_constant(r, site, value);
        PUSH(r->scope, *flows, constant);
    } else if (cJSON_IsNull(value)) {
        PUSH(r->scope, *flows, flow_create(r, NULL, 0, NULL));
    } else {
        require(r, cJSON_IsArray(value) || cJSON_IsObject(value), ERR_INVALID_MODEL,
                "an input must be a layer's output, not %s", json_kind(value));
        for (const cJSON *item = value->child; item; item = item->next)
            arguments_flatten(r, site, arguments, item, flows);
    }
}

Flows arguments_inputs(LayerReader *r, const Site *site, const Arguments *arguments,
                       const cJSON *bound, bool attaches)
{
    Flows in = {0}, masks = {0};
    arguments_flatten(r, site, arguments, option(bound, "inputs"), &in);
    arguments_flatten(r, site, arguments, option(bound, "mask"), &masks);
    require(r, in.at, ERR_INVALID_MODEL, "it is called without inputs");
    bool given = false;
    for (int i = 0; i < masks.count; i++) {
        require(r, i < in.count || !masks.at[i].name, ERR_INVALID_MODEL,
                "it has more masks than inputs");
        given |= masks.at[i].name != NULL;
    }
    for (int i = 0; i < in.count; i++) {
        require(r, in.at[i].name, ERR_INVALID_MODEL, "an input must be a layer's output, not null");
        in.at[i].onward =
            r->writer >= BY_KERAS_3 && r->writer < SINCE_GIVEN_MASKS_PASS_ON ? in.at[i].mask : NULL;
        const char *mask = i < masks.count ? masks.at[i].name : NULL;
        if (attaches && mask)
            *in.at[i].mask = mask;
        else if (given && !attaches)
            in.at[i].mask = mask_place(r, mask);
    }
    return in;
}

Site arguments_site(LayerReader *r, Site site, const cJSON *bound)
{
    const cJSON *training = option(bound, "training");
    require(r, !cJSON_IsRaw(training) || r->lenient, ERR_UNSUPPORTED_MODEL,
            "a tensor for the argument \"training\" is not supported");
    Training given = {option_flag(bound, "training", false) ? TRAINING_TRUE : TRAINING_FALSE};
    if (r->writer < BY_KERAS_3) {
        site.training = training ? given : site.training;
    } else if (r->writer >= SINCE_TRAINING_IS_KEPT) {
        site.training = r->training;
        /* None is false for this call, and leaves the later ones to their defaults. */
        if (cJSON_GetObjectItemCaseSensitive(bound, "training")) {
            site.training = given;
            r->training =
                (Training){training ? given.value : TRAINING_DEFAULT, site_name(r, &site, "")};
        }
    }
    return site;
}
