/* Finds a layer's weights in the manifest. Those of an archive have places (layer_archive.c), and
 * others have names. Writers disagree on what stands before a weight's own
 * name: "dense/kernel", "outer/dense/kernel", "lstm/lstm_cell_3/kernel". So the name that mentions
 * the most of the layer's owners wins, and among those the one with the least else in it. */
#include "engine/formats/keras/layer_reader.h"
#include "engine/model/problems.h"

#include <string.h>

/* Where `part` last starts a component within the first `length` bytes, or -1. Unless it is only a
 * prefix, it must also end one. Layers' names may hold slashes themselves. */
static ptrdiff_t find_part(const char *name, ptrdiff_t length, const char *part, bool prefix)
{
    ptrdiff_t size = (ptrdiff_t)strlen(part);
    for (ptrdiff_t at = length - size - 1; at >= 0; at--)
        if ((at == 0 || name[at - 1] == '/') && (prefix || name[at + size] == '/') &&
            !strncmp(name + at, part, (size_t)size))
            return at;
    return -1;
}

/* 0 if the name is not this layer's. `length` ends after its last slash. */
static int64_t fitness(const char *name, ptrdiff_t length, const Owner *owner,
                       const char *direction)
{
    enum { PER_OWNER = 1 << 20 };
    int64_t score = PER_OWNER;
    for (ptrdiff_t i = 0; i < MIN(length, PER_OWNER - 1); i++)
        score -= name[i] == '/';
    if (direction) {
        ptrdiff_t own = find_part(name, length, direction, true);
        ptrdiff_t other = find_part(name, length, *direction == 'f' ? "backward" : "forward", true);
        /* In Keras 3, a backward layer that the author made keeps the name that it had. */
        if (own < other || (own < 0 && *direction == 'f'))
            return 0;
    }
    bool identified = false;
    for (; owner; owner = owner->outer) {
        ptrdiff_t at = find_part(name, length, owner->name, false);
        if (at < 0 && owner->required)
            return 0;
        if (at >= 0) {
            identified |= owner->identifies;
            score += PER_OWNER;
            length = at;
        }
    }
    return identified ? score : 0;
}

void reader_index_weights(LayerReader *r)
{
    r->weights_by_part.scope = r->taken.scope = r->scope;
    for (int i = 0; i < r->model->weights.count; i++) {
        const char *name = r->model->weights.at[i]->spec.name;
        for (const char *part = name, *slash; (slash = strchr(part, '/')); part = slash + 1) {
            TableEntry *entry = table_entry(&r->weights_by_part, part, (size_t)(slash - part));
            Names *names = entry->value = entry->value ? entry->value : NEW(r->scope, Names, 1);
            PUSH(r->scope, *names, name);
        }
    }
}

/* A short list of candidates that includes every weight whose name mentions the owner. */
static Names candidates(LayerReader *r, const Owner *owner)
{
    const Names *fewest = NULL;
    for (const char *part = owner->name;; part++) {
        size_t length = strcspn(part, "/");
        const Names *names = table_get(&r->weights_by_part, part, length);
        if (!names)
            return (Names){0};
        fewest = fewest && fewest->count <= names->count ? fewest : names;
        part += length;
        if (!*part)
            return *fewest;
    }
}

static bool has_leaf(const char *slash, const char *leaf)
{
    size_t size = strcspn(leaf, "*");
    return !strncmp(slash + 1, leaf, size) &&
           (leaf[size] || !slash[size + 1] || !strcmp(slash + size + 1, ":0"));
}

static const char *best_weight(LayerReader *r, const Owner *owner, const char *direction,
                               const char *leaf)
{
    const char *best = NULL, *rival = NULL;
    int64_t best_score = 0;
    for (const Owner *mentioned = owner; mentioned; mentioned = mentioned->outer) {
        Names names = mentioned->identifies ? candidates(r, mentioned) : (Names){0};
        reader_spend(r, names.count);
        for (int i = 0; i < names.count; i++) {
            const char *name = names.at[i], *slash = strrchr(name, '/');
            int64_t score =
                has_leaf(slash, leaf) ? fitness(name, slash + 1 - name, owner, direction) : 0;
            if (score > 0 && score >= best_score && name != best) {
                rival = score == best_score ? best : NULL;
                best = name;
                best_score = score;
            }
        }
    }
    require(r, !rival, ERR_INVALID_MODEL, "its %s could be \"%.100s\" or \"%.100s\"", leaf, rival,
            best);
    return best;
}

static const char *weight_by_name(LayerReader *r, Home home, const WeightSpec *spec, int place)
{
    const Owner *owner =
        spec->sublayer ? &(Owner){home.owner, spec->sublayer, .required = true} : home.owner;
    const char *name = NULL;
    for (char *leaves = scope_printf(r->scope, "%s", spec->names); leaves && !name;)
        name = best_weight(r, owner, home.direction, strsep(&leaves, "|"));
    /* Some converters put the layer's name before the place that a weight had in an archive. */
    return name ? name : best_weight(r, owner, home.direction, scope_printf(r->scope, "%d", place));
}

static const char *find_weight(LayerReader *r, Home home, const WeightSpec *spec, int place)
{
    if (!home.path)
        return weight_by_name(r, home, spec, place);
    const char *name = archive_weight(
        r,
        spec->attribute ? scope_printf(r->scope, "%s/%s", home.path, spec->attribute) : home.path,
        place);
    return name || !r->lenient ? name : weight_by_name(r, home, spec, place);
}

void reader_find_weights(LayerReader *r, Home home, const WeightSpec *specs, const cJSON *config,
                         Names *found)
{
    const char *sublayer = "";
    int place = 0; /* within that */
    for (const WeightSpec *spec = specs; spec && spec->names; spec++) {
        const char *name = NULL;
        if (spec->sublayer && strcmp(spec->sublayer, sublayer) != 0) {
            sublayer = spec->sublayer;
            place = 0;
        }
        if ((!spec->exists || spec->exists(config)) && !(spec->use == FOLDED && home.path)) {
            name = find_weight(r, home, spec, place++);
            require(r, name || spec->use == SPARE || (spec->use == FOLDED && r->lenient),
                    ERR_INVALID_MODEL, "the manifest lacks its weight \"%s%s%.*s\"",
                    spec->sublayer ? spec->sublayer : "", spec->sublayer ? "/" : "",
                    (int)strcspn(spec->names, "|"), spec->names);
        }
        if (name)
            table_put(&r->taken, name, name);
        PUSH(r->scope, *found, spec->use == SPARE ? NULL : name);
    }
}

/* Parts of the names of weights that inference does without. */
static const char *const SPARE_PARTS[] = {
    /* What training keeps. */
    "optimizer metrics compile_metrics compiled_metrics compiled_loss loss_tracker",
    /* The state of random layers. */
    "seed_generator seed_generator_state StateVar random_generator",
    /* A stateful layer starts from zeros, wherever it had got to. */
    "rnn_state",
};

static bool is_spare(LayerReader *r, const char *name)
{
    for (char *rest = scope_printf(r->scope, "%s", name), *part; (part = strsep(&rest, "/\\"));)
        for (int i = 0; i < COUNT_OF(SPARE_PARTS); i++)
            if (word_place(SPARE_PARTS[i], part) >= 0 && (r->archive || !rest))
                return true;
    return false;
}

void reader_check_weights(LayerReader *r)
{
    /* The weights of a layer that an inspection passed over are no further problem. */
    const Inspection *inspection = r->model->inspection;
    if (r->lenient || (inspection && inspection->problems.count))
        return;
    for (int i = 0; i < r->model->weights.count; i++) {
        const char *name = r->model->weights.at[i]->spec.name;
        if (!table_named(&r->taken, name) && !is_spare(r, name))
            model_refuse(r->model,
                         scope_printf(r->scope, "no layer uses the weight \"%.120s\"", name));
    }
}
