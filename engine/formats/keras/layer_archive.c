/* The weights of a .keras archive are named by class and position, whatever the layers are called:
 *
 *     layers/dense_1/vars/0                       the kernel of the model's second Dense
 *     layers/sequential/layers/gru/cell/vars/2    the bias of the first GRU in a nested model
 *
 * A layer that several models share is saved only where Keras first meets it, and the config does
 * not say which layers those are. So a layer counts as shared if its own place is empty and one of
 * the same class and name came before it. */
#include "engine/formats/keras/layer_reader.h"

#include <ctype.h>
#include <string.h>

typedef struct Archive {
    Table weights; /* the manifest's names, by their plain forms */
    Table groups;  /* the paths that have weights somewhere below them */
    Table paths;   /* by the address of a layer's JSON */
    Table earlier; /* the path of each class and name so far, or AMBIGUOUS */
} Archive;

static const char AMBIGUOUS[] = "(several layers)";

/* Windows writes backslashes, and some releases save a sublayer under its private name. */
static char *plain_form(Scope *scope, const char *name)
{
    char *plain = scope_printf(scope, "%s", name), *end = plain;
    for (const char *at = name; *at; at++)
        if (*at != '_' || (at > name && !strchr("/\\", at[-1])))
            *end++ = (char)(*at == '\\' ? '/' : *at);
    *end = 0;
    return plain;
}

/* "ConvLSTM2D" is "conv_lstm2d", and "PReLU" is "p_re_lu". */
static const char *snake_case(Scope *scope, const char *kind)
{
    Text text = {.scope = scope};
    for (const unsigned char *at = (const unsigned char *)kind; *at; at++) {
        if (text.length && isupper(*at) && (islower(at[1]) || islower(at[-1])))
            text_add(&text, "_");
        text_append(&text, &(char){(char)tolower(*at)}, 1);
    }
    return text_string(&text);
}

static int *count_of(LayerReader *r, Table *counts, const char *kind)
{
    counts->scope = r->scope;
    TableEntry *entry = table_entry(counts, kind, strlen(kind));
    return entry->value = entry->value ? entry->value : NEW(r->scope, int, 1);
}

static const char *member_path(LayerReader *r, const char *list, const char *kind, int place)
{
    /* Keras exports this class under another name than its own, and a config may have either. */
    kind = strcmp(kind, "GroupQueryAttention") ? kind : "GroupedQueryAttention";
    const char *path = scope_printf(r->scope, "%s/%s", list, snake_case(r->scope, kind));
    return place ? scope_printf(r->scope, "%s_%d", path, place) : path;
}

const char *archive_member(LayerReader *r, const char *list, const char *kind, Table *counts)
{
    return member_path(r, list, kind, (*count_of(r, counts, kind))++);
}

static const char *identity_of(LayerReader *r, const cJSON *layer)
{
    return scope_printf(r->scope, "%s %s", layer_kind(layer),
                        json_text(option(layer, "config"), "name", json_text(layer, "name", "")));
}

static void place_members(LayerReader *r, const cJSON *layers, const char *list, int depth);

/* `path` is NULL for a layer that takes no place of its own. */
static void place_layer(LayerReader *r, const cJSON *layer, const char *path, int depth)
{
    enum { DEEPEST = 32 }; /* more than any model that loads */
    Archive *a = r->archive;
    reader_spend(r, 1);
    const char *identity = identity_of(r, layer), *earlier = table_named(&a->earlier, identity);
    if (path && table_named(&a->groups, path))
        table_put(&a->earlier, identity, earlier && strcmp(earlier, path) != 0 ? AMBIGUOUS : path);
    else if (earlier || !path)
        path = earlier ? earlier : AMBIGUOUS;
    table_entry(&a->paths, &layer, sizeof(const cJSON *))->value = (void *)path;
    const char *attribute = layer_is_a(layer, "TimeDistributed") ? "layer" : "cell";
    const cJSON *wrapped = option(option(layer, "config"), attribute);
    if (depth < DEEPEST && layer_is_model(layer))
        place_members(r, model_layers(layer), scope_printf(r->scope, "%s/layers", path), depth + 1);
    else if (depth < DEEPEST && wrapped)
        place_layer(r, wrapped, scope_printf(r->scope, "%s/%s", path, attribute), depth + 1);
}

/* Keras 3 leaves the place of a shared layer empty. Keras 2 closes the gap, and then the last place
 * of that class is the empty one. */
static void place_members(LayerReader *r, const cJSON *layers, const char *list, int depth)
{
    Table totals = {0}, counts = {0}, seen = {.scope = r->scope};
    const cJSON *layer;
    cJSON_ArrayForEach (layer, layers)
        ++*count_of(r, &totals, layer_kind(layer));
    cJSON_ArrayForEach (layer, layers) {
        const char *kind = layer_kind(layer), *identity = identity_of(r, layer);
        const char *last = member_path(r, list, kind, *count_of(r, &totals, kind) - 1);
        bool skipped = table_named(&seen, identity) ||
                       (r->writer < BY_KERAS_3 && table_named(&r->archive->earlier, identity) &&
                        !table_named(&r->archive->groups, last));
        table_put(&seen, identity, layer);
        place_layer(r, layer, skipped ? NULL : archive_member(r, list, kind, &counts), depth);
    }
}

void archive_open(LayerReader *r, const cJSON *root)
{
    const Table empty = {.scope = r->scope};
    Archive *a = scope_copy(r->scope, &(Archive){empty, empty, empty, empty}, sizeof *a);
    for (int i = 0; i < r->model->weights.count; i++) {
        const char *name = r->model->weights.at[i]->spec.name, *plain = plain_form(r->scope, name),
                   *place = strrchr(plain, '/');
        if (!place || !isdigit((unsigned char)place[1]) || !strstr(plain, "/vars/"))
            continue;
        r->archive = a;
        table_put(&a->weights, plain, name);
        for (const char *slash = plain; (slash = strchr(slash + 1, '/'));) {
            reader_spend(r, 1 + (slash - plain) / 64);
            table_entry(&a->groups, plain, (size_t)(slash - plain))->value = a;
        }
    }
    if (r->archive)
        place_members(r, model_layers(root), "layers", 0);
}

const char *archive_path(LayerReader *r, const cJSON *layer)
{
    if (!r->archive)
        return NULL;
    const char *path = table_get(&r->archive->paths, &layer, sizeof(const cJSON *));
    return path ? path : AMBIGUOUS;
}

const char *archive_weight(LayerReader *r, const char *path, int place)
{
    return table_named(&r->archive->weights, scope_printf(r->scope, "%s/vars/%d", path, place));
}
