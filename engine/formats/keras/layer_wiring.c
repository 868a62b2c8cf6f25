/* Follows the connections of a functional model. A layer has a list of calls, and each call names
 * its tensors as [layer, call, output].
 *
 * The calls are applied in the order in which Keras runs them, since one may change the mask that
 * another sees: those farthest from the outputs first. */
#include "engine/formats/keras/layer_reader.h"

#include <stdlib.h>
#include <string.h>

typedef struct Member Member;

typedef struct Use {
    Member *member;
    int number; /* among its layer's calls */
    Arguments arguments;
    Links links;
    struct Use **sources; /* one for each link, once it has been reached */
    int followed;         /* how many of those the search has been through */
    bool finished;
    int depth, arrival; /* its distance from the outputs, and its place among those as far */
    Flows outputs;
} Use;
typedef LIST(Use *) Uses;

struct Member {
    const cJSON *json;
    const char *name;
    Uses calls;
    bool counts_from_zero;
    int depth;
};

typedef struct {
    Scope *scope;
    LayerReader *reader;
    const Site *inside;
    Table by_name;
    LIST(Member *) members;
    Uses order;
} Wiring;

static Wiring wiring_create(LayerReader *r, const Site *inside, const cJSON *config)
{
    Wiring w = {r->scope, r, inside, {.scope = r->scope}};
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

static Member *member_named(Wiring *w, const char *name)
{
    Member *member = table_named(&w->by_name, name);
    require(w, member, ERR_INVALID_MODEL, "the model has no layer \"%.120s\"", name);
    return member;
}

static void note_links(Wiring *w, Links links)
{
    for (int i = 0; i < links.count; i++)
        member_named(w, links.at[i].layer)->counts_from_zero |= links.at[i].call == 0;
}

static Links model_ends(Wiring *w, const cJSON *config, const char *key)
{
    Links links = links_read(w->reader, option(config, key));
    require(w, links.count > 0, ERR_INVALID_MODEL, "the model has no %s", key);
    note_links(w, links);
    return links;
}

LayerList wiring_inputs(LayerReader *r, const cJSON *config)
{
    Wiring w = wiring_create(r, NULL, config);
    Links links = model_ends(&w, config, "input_layers");
    LayerList layers = {0};
    for (int i = 0; i < links.count; i++)
        PUSH(r->scope, layers, member_named(&w, links.at[i].layer)->json);
    return layers;
}

static Use *add_use(Wiring *w, Member *member)
{
    Use *use = NEW(w->scope, Use, 1);
    *use = (Use){member, member->calls.count};
    PUSH(w->scope, member->calls, use);
    return use;
}

static void read_calls(Wiring *w)
{
    ModelPlace within = w->scope->within;
    for (int i = 0; i < w->members.count; i++) {
        Member *member = w->members.at[i];
        const cJSON *call;
        const char *name = scope_printf(w->scope, "%s%s", w->inside->prefix, member->name);
        w->scope->within =
            (ModelPlace){scope_printf(w->scope, "in the layer \"%.140s\" of class %.40s", name,
                                      layer_kind(member->json)),
                         name};
        cJSON_ArrayForEach (call, option(member->json, "inbound_nodes")) {
            reader_spend(w->reader, 1);
            if (call->child) {
                Use *use = add_use(w, member);
                use->arguments = arguments_read(w->reader, call, &use->links);
                note_links(w, use->links);
            }
        }
    }
    w->scope->within = within;
}

/* Most writers count a nested model's own construction as its call 0, so that no link names that.
 * Keras 3 does so only in output_layers, and only for a functional model. */
static Use *source_of(Wiring *w, Link link, bool is_output)
{
    const Member *source = member_named(w, link.layer);
    bool from_one =
        source->calls.count == 1 ||
        (w->reader->writer >= BY_KERAS_3 ? is_output && !layer_is_a(source->json, "Sequential")
                                         : !source->counts_from_zero);
    int call = link.call - (link.call > 0 && from_one && layer_is_model(source->json));
    require(w, call >= 0 && call < source->calls.count, ERR_INVALID_MODEL,
            "the layer \"%.120s\" has no call %d", source->name, link.call);
    return source->calls.at[call];
}

/* Adds the call to the order, after all that it needs. A model may be too deep to recurse. */
static void search_from(Wiring *w, Use *root)
{
    Uses path = {0};
    if (!root->finished)
        PUSH(w->scope, path, root);
    while (path.count) {
        Use *use = path.at[path.count - 1];
        use->sources = use->sources ? use->sources : NEW(w->scope, Use *, use->links.count + 1);
        if (use->followed == use->links.count) {
            use->finished = true;
            PUSH(w->scope, w->order, use);
            path.count--;
            continue;
        }
        Link link = use->links.at[use->followed];
        Use *source = source_of(w, link, false);
        if (link.output == 0)
            source->arguments.result = link.dtype;
        use->sources[use->followed++] = source;
        require(w, source->finished || !source->sources, ERR_INVALID_MODEL,
                "the inputs of the layer \"%.120s\" form a cycle", source->member->name);
        if (!source->finished)
            PUSH(w->scope, path, source);
    }
}

static int compare_turns(const void *first, const void *second)
{
    const Use *a = *(Use *const *)first, *b = *(Use *const *)second;
    return a->depth != b->depth ? b->depth - a->depth : a->arrival - b->arrival;
}

static void order_calls(Wiring *w, Links ends)
{
    for (int i = 0; i < ends.count; i++)
        search_from(w, source_of(w, ends.at[i], true));
    for (int i = 0; i < w->members.count; i++)
        for (int k = 0; k < w->members.at[i]->calls.count; k++)
            search_from(w, w->members.at[i]->calls.at[k]);
    for (int i = w->order.count - 1, arrivals = 0; i >= 0; i--) {
        Use *use = w->order.at[i];
        use->arrival = use->arrival ? use->arrival : ++arrivals;
        use->depth = use->member->depth = MAX(use->depth, use->member->depth);
        for (int k = 0; k < use->links.count; k++) {
            Use *source = use->sources[k];
            source->arrival = source->arrival ? source->arrival : ++arrivals;
            source->depth = MAX(source->depth, use->depth + 1);
        }
    }
    if (w->order.count)
        qsort((void *)w->order.at, (size_t)w->order.count, sizeof(Use *), compare_turns);
}

/* Of an operation, only the lowering knows how many outputs it has. */
static Flow output_of(Wiring *w, const Use *source, int output)
{
    Flows outputs = source->outputs;
    if (outputs.count && outputs.at->unknown)
        return *outputs.at;
    if (outputs.count && outputs.at->open_ended && output > 0)
        return flow_create(w->reader, outputs.at->name, output, NULL);
    require(w, output >= 0 && output < outputs.count, ERR_INVALID_MODEL,
            "the layer \"%.120s\" has no output %d", source->member->name, output);
    return outputs.at[output];
}

static void apply_call(Wiring *w, Use *use, Applier *apply_layer)
{
    for (int i = 0; i < use->links.count; i++)
        PUSH(w->scope, use->arguments.tensors,
             output_of(w, use->sources[i], use->links.at[i].output));
    const char *name = use->member->name;
    Site site = *w->inside;
    site.name = use->number ? scope_printf(w->scope, "%s@%d", name, use->number) : name;
    site.owner = owner_within(w->scope, site.owner, name, true);
    site.repeated |= use->number > 0;
    use->outputs = apply_layer(w->reader, site, use->member->json, &use->arguments);
}

Flows wiring_follow(LayerReader *r, const Site *inside, const cJSON *config, Flows inputs,
                    Applier *apply_layer)
{
    Wiring w = wiring_create(r, inside, config);
    Links starts = model_ends(&w, config, "input_layers");
    require(r, starts.count == inputs.count, ERR_INVALID_MODEL, "it takes %d inputs, not %d",
            starts.count, inputs.count);
    for (int i = 0; i < starts.count; i++)
        add_use(&w, member_named(&w, starts.at[i].layer))->outputs = flows_of(r, inputs.at[i]);
    read_calls(&w);
    Links ends = model_ends(&w, config, "output_layers");
    order_calls(&w, ends);
    for (int i = 0; i < w.order.count; i++)
        if (!w.order.at[i]->outputs.count)
            apply_call(&w, w.order.at[i], apply_layer);
    Flows outputs = {0};
    for (int i = 0; i < ends.count; i++)
        PUSH(r->scope, outputs, output_of(&w, source_of(&w, ends.at[i], true), ends.at[i].output));
    return outputs;
}
