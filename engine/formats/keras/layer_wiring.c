/* Follows the connections of a functional model. A layer has a list of calls, and each call names
 * its inputs as [layer, call, output]. */
#include "engine/formats/keras/layer_reader.h"
#include "engine/model/problems.h"

#include <string.h>

typedef struct Member Member;

typedef struct {
    Member *source;
    int call, output;
} Link;
typedef LIST(Link) Links;

typedef struct {
    Links inputs;
    bool training;
    Flows outputs; /* none until it has been applied */
} Use;

struct Member {
    const cJSON *json;
    const char *name;
    LIST(Use) calls;
    bool counts_from_zero;
};

typedef struct {
    Scope *scope;
    LayerReader *reader;
    Table by_name;
    LIST(Member *) members;
} Wiring;

static bool is_link(const cJSON *json)
{
    return cJSON_IsArray(json) && cJSON_IsString(json->child) &&
           cJSON_IsNumber(cJSON_GetArrayItem(json, 1)) &&
           cJSON_IsNumber(cJSON_GetArrayItem(json, 2));
}

/* Links may stand in lists and dictionaries of any depth. */
static void read_links(Wiring *w, const cJSON *json, Links *links)
{
    const cJSON *item;
    reader_spend(w->reader, 1);
    if (!strcmp(layer_kind(json), "__keras_tensor__"))
        json = option(option(json, "config"), "keras_history");
    else if (!strcmp(layer_kind(json), "__tuple__"))
        json = option(option(json, "config"), "value");
    if (is_link(json)) {
        Link link = {table_named(&w->by_name, json->child->valuestring),
                     cJSON_GetArrayItem(json, 1)->valueint, cJSON_GetArrayItem(json, 2)->valueint};
        require(w, link.source, ERR_INVALID_MODEL, "the model has no layer \"%.120s\"",
                json->child->valuestring);
        link.source->counts_from_zero |= link.call == 0;
        PUSH(w->scope, *links, link);
        return;
    }
    require(w, cJSON_IsArray(json) || cJSON_IsObject(json), ERR_INVALID_MODEL,
            "an input must be a layer's output, not %s", json_kind(json));
    cJSON_ArrayForEach (item, json)
        read_links(w, item, links);
}

/* Null, or a null for each input. */
static bool is_nothing(const cJSON *json)
{
    const cJSON *item;
    cJSON_ArrayForEach (item, json)
        if (!cJSON_IsNull(item))
            return false;
    return cJSON_IsNull(json) || cJSON_IsArray(json);
}

static void read_keywords(Wiring *w, const cJSON *keywords, Use *call)
{
    for (const cJSON *at = cJSON_IsObject(keywords) ? keywords->child : NULL; at; at = at->next) {
        bool empty = is_nothing(at);
        if (same_word(at->string, "training"))
            call->training = cJSON_IsTrue(at);
        else if (!empty && same_word(at->string, "initial_state"))
            read_links(w, at, &call->inputs);
        else
            require(w, empty, ERR_UNSUPPORTED_MODEL, "the argument \"%.60s\" is not supported",
                    at->string);
    }
}

/* Keras 3 writes {"args", "kwargs"}; Keras 2 repeats the keywords as a fourth entry of each link.
 */
static Use read_call(Wiring *w, const cJSON *json)
{
    Use call = {0};
    read_links(w, cJSON_IsObject(json) ? option(json, "args") : json, &call.inputs);
    require(w, call.inputs.count > 0, ERR_INVALID_MODEL, "it is called without inputs");
    const cJSON *keywords = cJSON_IsObject(json)
                                ? option(json, "kwargs")
                                : cJSON_GetArrayItem(is_link(json) ? json : json->child, 3);
    /* Some versions list the initial states both as inputs and as a keyword. */
    int listed = call.inputs.count;
    read_keywords(w, keywords, &call);
    call.inputs.count = listed > 1 ? listed : call.inputs.count;
    return call;
}

typedef struct {
    Wiring *w;
    const cJSON *json;
    Use call;
} CallAttempt;

static void read_attempted(void *argument)
{
    CallAttempt *attempt = argument;
    attempt->call = read_call(attempt->w, attempt->json);
}

static void read_first_link(Wiring *w, const cJSON *json, Links *links)
{
    if (is_link(json) && table_named(&w->by_name, json->child->valuestring))
        read_links(w, json, links);
    for (const cJSON *item = json->child; item && !links->count; item = item->next)
        read_first_link(w, item, links);
}

/* An inspection keeps a call that it cannot read, with one input to give it a place in the order.
 */
static Use attempt_call(Wiring *w, const cJSON *json)
{
    CallAttempt attempt = {w, json};
    if (!model_attempt(w->reader->model, read_attempted, &attempt))
        read_first_link(w, json, &attempt.call.inputs);
    return attempt.call;
}

static Wiring wiring_create(LayerReader *r, const cJSON *config)
{
    Wiring w = {r->scope, r, {.scope = r->scope}};
    const cJSON *layer;
    cJSON_ArrayForEach (layer, option(config, "layers")) {
        reader_spend(r, 1);
        Member *member = NEW(r->scope, Member, 1);
        *member = (Member){layer, layer_name(r, layer)};
        require(r, !table_named(&w.by_name, member->name), ERR_INVALID_MODEL,
                "two layers are named \"%.120s\"", member->name);
        table_put(&w.by_name, member->name, member);
        PUSH(r->scope, w.members, member);
    }
    return w;
}

static Links model_ends(Wiring *w, const cJSON *config, const char *key)
{
    Links links = {0};
    if (option(config, key))
        read_links(w, option(config, key), &links);
    require(w, links.count > 0, ERR_INVALID_MODEL, "the model has no %s", key);
    return links;
}

LayerList wiring_inputs(LayerReader *r, const cJSON *config)
{
    Wiring w = wiring_create(r, config);
    Links links = model_ends(&w, config, "input_layers");
    LayerList layers = {0};
    for (int i = 0; i < links.count; i++)
        PUSH(r->scope, layers, links.at[i].source->json);
    return layers;
}

/* Most writers count a nested model's own construction as its call 0, so that no link names that.
 * Keras 3 does so only in output_layers, and only for a functional model. */
static int call_index(const Wiring *w, Link link, bool is_output)
{
    const Member *source = link.source;
    bool from_one = !source->counts_from_zero || source->calls.count == 1 ||
                    (is_output && w->reader->author == BY_KERAS_3 &&
                     strcmp(layer_kind(source->json), "Sequential") != 0);
    return link.call - (link.call > 0 && from_one && layer_is_model(source->json));
}

/* None while one of the calls that they name is still to be applied. */
static Flows follow_links(Wiring *w, Links links, bool is_output)
{
    for (int i = 0; i < links.count; i++) {
        Link link = links.at[i];
        int call = call_index(w, link, is_output);
        require(w, call >= 0 && call < link.source->calls.count, ERR_INVALID_MODEL,
                "the layer \"%.120s\" has no call %d", link.source->name, link.call);
        int count = link.source->calls.at[call].outputs.count;
        if (!count)
            return (Flows){0};
        if (link.source->calls.at[call].outputs.at->unknown)
            links.at[i].output = link.output = 0;
        require(w, link.output >= 0 && link.output < count, ERR_INVALID_MODEL,
                "the layer \"%.120s\" has no output %d", link.source->name, link.output);
    }
    Flows flows = {0};
    for (int i = 0; i < links.count; i++) {
        Link link = links.at[i];
        PUSH(w->scope, flows,
             link.source->calls.at[call_index(w, link, is_output)].outputs.at[link.output]);
    }
    return flows;
}

static void read_calls(Wiring *w, const Site *inside)
{
    ModelPlace within = w->scope->within;
    for (int i = 0; i < w->members.count; i++) {
        Member *member = w->members.at[i];
        const cJSON *call;
        const char *name = scope_printf(w->scope, "%s%s", inside->prefix, member->name);
        w->scope->within =
            (ModelPlace){scope_printf(w->scope, "in the layer \"%.140s\" of class %.40s", name,
                                      layer_kind(member->json)),
                         name};
        cJSON_ArrayForEach (call, option(member->json, "inbound_nodes"))
            if (call->child)
                PUSH(w->scope, member->calls, attempt_call(w, call));
    }
    w->scope->within = within;
}

/* Applies the calls whose inputs are there. Returns a layer that must wait, if any. */
static const Member *sweep(Wiring *w, const Site *inside, Applier *apply_layer, bool *progress)
{
    const Member *waiting = NULL;
    for (int i = 0; i < w->members.count; i++) {
        Member *member = w->members.at[i];
        reader_spend(w->reader, 1);
        for (int k = 0; k < member->calls.count; k++) {
            Use *call = &member->calls.at[k];
            reader_spend(w->reader, call->inputs.count);
            Flows in = call->outputs.count ? (Flows){0} : follow_links(w, call->inputs, false);
            if (in.count) {
                Site site = *inside;
                site.name = k ? scope_printf(w->scope, "%s@%d", member->name, k) : member->name;
                site.owner = owner_within(w->scope, inside->owner, member->name, true);
                site.training |= call->training;
                call->outputs = apply_layer(w->reader, site, member->json, in);
                *progress = true;
            }
            waiting = call->outputs.count ? waiting : member;
        }
    }
    return waiting;
}

Flows wiring_follow(LayerReader *r, const Site *inside, const cJSON *config, Flows inputs,
                    Applier *apply_layer)
{
    Wiring w = wiring_create(r, config);
    Links starts = model_ends(&w, config, "input_layers");
    require(r, starts.count == inputs.count, ERR_INVALID_MODEL, "it takes %d inputs, not %d",
            starts.count, inputs.count);
    for (int i = 0; i < starts.count; i++) {
        Member *member = starts.at[i].source;
        Site site = {inside->prefix, member->name};
        PUSH(r->scope, member->calls, (Use){.outputs = {&inputs.at[i], 1}});
        reader_name_site(r, &site, inputs.at[i].name, inputs.at[i].name);
    }
    read_calls(&w, inside);
    Links ends = model_ends(&w, config, "output_layers");
    for (bool progress = false;; progress = false) {
        const Member *waiting = sweep(&w, inside, apply_layer, &progress);
        if (!waiting)
            return follow_links(&w, ends, true);
        require(r, progress, ERR_INVALID_MODEL, "the inputs of the layer \"%.120s\" form a cycle",
                waiting->name);
    }
}
