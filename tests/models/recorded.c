/* The fixtures, against what TensorFlow.js computed with them. Then they and the recorded graph
 * models, damaged. */
#include "engine/base/files.h"
#include "tests/models/harness.h"
#include "tests/support/random.h"

TEST_EACH(a_fixture_gives_the_outputs_of_tfjs, FIXTURE_COUNT)
{
    Error error;
    Model *model = try_load(fixture_folder(row), &error);
    ck_assert_msg(model, "%s: %s", fixture_folder(row), error.message);
    const cJSON *run = json_parse(test_scope, fixture_text(row, "run.json")),
                *outputs = json_get(run, "outputs");
    const ModelInfo *info = model_info(model);
    ck_assert_int_eq(info->outputs.count, cJSON_GetArraySize(outputs));
    for (int i = 0; i < info->outputs.count; i++)
        ck_assert_str_eq(info->outputs.at[i].name, cJSON_GetArrayItem(outputs, i)->string);
    expect_outputs(model, members_of(json_get(run, "inputs")), members_of(outputs));
}

typedef LIST(cJSON *) Items;

static void collect(cJSON *json, Items *items)
{
    for (cJSON *item = json->child; item; item = item->next) {
        PUSH(test_scope, *items, item);
        collect(item, items);
    }
}

/* The item keeps its key and its place. */
static void swap_values(cJSON *a, cJSON *b)
{
    cJSON old = *a;
    *a = (cJSON){a->next,        a->prev,     b->child,       b->type,
                 b->valuestring, b->valueint, b->valuedouble, a->string};
    *b = (cJSON){b->next,         b->prev,      old.child,       old.type,
                 old.valuestring, old.valueint, old.valuedouble, b->string};
}

/* Returns how many of the damaged copies were refused. */
static int damage(const char *folder, const char *shard, int rounds)
{
    static const char *const junk[] = {"null", "true",   "0",  "-1",       "1",  "7",
                                       "0.5",  "1e30",   "''", "'x'",      "[]", "[0]",
                                       "[[]]", "[1, 2]", "{}", "{'a': []}"};
    size_t length;
    const char *weights = files_read(test_scope, folder, shard, &length);
    scratch_write(shard, weights, length);
    cJSON *source =
        (cJSON *)json_parse(test_scope, files_read(test_scope, folder, "model.json", &length));
    Items items = {0};
    collect(source, &items);
    int refused = 0;
    for (int round = 0; round < rounds && items.count; round++) {
        cJSON *item = items.at[random_int(0, items.count - 1)],
              *other = (cJSON *)json_parse(test_scope, requote(RANDOM_CHOICE(junk)));
        Text json = {.scope = test_scope};
        swap_values(item, other);
        json_print(&json, source);
        swap_values(item, other);
        scratch_write("model.json", json.bytes, json.length);
        Error error;
        bool loaded = try_load(scratch_folder(), &error);
        refused += !loaded;
        EXPECT(loaded || (error.code && *error.message), "round %d gave no reason", round);
    }
    return refused;
}

TEST_EACH(a_damaged_fixture_loads_or_is_refused_with_a_reason, FIXTURE_COUNT)
{
    enum { ROUNDS = 150 };
    ck_assert_int_gt(damage(fixture_folder(row), "weights.bin", ROUNDS), ROUNDS / 10);
}

enum { SHARES = 4 };

TEST_EACH(a_damaged_graph_model_loads_or_is_refused_with_a_reason, SHARES)
{
    enum { ROUNDS = 30 };
    static const char SHARD[] = "group1-shard1of1.bin";
    load_on(NATIVE);
    NameList names = files_list(test_scope, RECORDED, "tensorflow_");
    int refused = 0;
    for (int i = row; i < names.count; i += SHARES) {
        const char *folder = FORMAT(RECORDED "/%s/model", names.at[i]);
        refused += files_exist(test_scope, folder, SHARD) ? damage(folder, SHARD, ROUNDS) : 0;
    }
    ck_assert_int_gt(refused, ROUNDS);
}
