/* Finds a layer's weights in the manifest. Writers disagree on what stands before a weight's own
 * name: "dense/kernel", "outer/dense/kernel", "lstm/lstm_cell_3/kernel". So the name that mentions
 * the most of the layer's owners wins, and among those the one with the least else in it. */
#include "engine/formats/keras/layer_reader.h"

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
        if (own <= other)
            return 0;
    }
    bool identified = false;
    for (; owner; owner = owner->outer) {
        ptrdiff_t at = find_part(name, length, owner->name, false);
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
    r->weights_by_part.scope = r->scope;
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
    size_t size = strlen(leaf);
    return !strncmp(slash + 1, leaf, size) && (!slash[size + 1] || !strcmp(slash + size + 1, ":0"));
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

void reader_find_weights(LayerReader *r, const Owner *owner, const char *direction,
                         const char *words, const cJSON *config, Names *found)
{
    char *rest = words ? scope_printf(r->scope, "%s", words) : NULL, *condition;
    for (int place = 0; (condition = strsep(&rest, " "));) {
        char *leaves = strsep(&condition, "?");
        const char *first = leaves, *name = NULL;
        if (!condition || !*condition || option_flag(config, condition, true)) {
            while (leaves && !name)
                name = best_weight(r, owner, direction, strsep(&leaves, "|"));
            /* Weights converted from a .keras archive have only their places for names. */
            name =
                name ? name : best_weight(r, owner, direction, scope_printf(r->scope, "%d", place));
            place++;
            require(r, name || (condition && !*condition), ERR_INVALID_MODEL,
                    "the manifest lacks its weight \"%s\"", first);
        }
        PUSH(r->scope, *found, name);
    }
}

/* Nested models may reuse a layer's name. If their weights do too, nothing tells them apart. */
void reader_check_manifest(LayerReader *r)
{
    Table seen = {.scope = r->scope};
    const cJSON *group, *entry;
    cJSON_ArrayForEach (group, json_get(r->model->source, "weightsManifest")) {
        cJSON_ArrayForEach (entry, json_get(group, "weights")) {
            const char *name = json_text(entry, "name", "");
            require(r, !table_named(&seen, name) || json_get(entry, "group"), ERR_INVALID_MODEL,
                    "the manifest has two weights named \"%.120s\"", name);
            table_put(&seen, name, entry);
        }
    }
}
