/* Loads models from folders, as the server does, and runs them on an engine in this process. JSON
 * may have single quotes. */
#pragma once

#include "engine/base/json.h"
#include "tests/support/runner.h"
#include "tests/support/test.h"

/* Tests run from the repository's root. */
#define FIXTURES "tests/models/fixtures"
#define RECORDED "tests/differential/recorded"
enum { FIXTURE_COUNT = 9 };
/* In alphabetical order. */
const char *fixture_folder(int index);
char *fixture_text(int index, const char *file);
/* Whether some fixture's model.json has this member, such as "op":"Add". */
bool fixtures_mention(const char *key, const char *value);

/* A folder that is removed with the test. */
const char *scratch_folder(void);
void scratch_write(const char *name, const void *bytes, size_t length);

/* Before the first load, chooses another engine than the default. */
void load_on(Variant variant);
/* Returns NULL, with *error set, if the model is refused. It is held until the test ends. */
Model *try_load(const char *folder, Error *error);
/* `weights` are the members of an object that maps names to tensors. */
void write_model(const char *topology, const char *weights);
/* The model in the scratch folder. A refusal ends the test. */
Model *load_written(void);
void expect_load_error(ErrorCode code, const char *part);

/* As tensor_from(), but uint8 stays so, where a request would widen it. */
Tensor wanted_tensor(const char *json);
/* `inputs` and `outputs` are the members of objects that map names to tensors. */
void expect_outputs(Model *model, const char *inputs, const char *outputs);
/* The same for the gradients of the sum of `of`. */
void expect_gradients(Model *model, const char *inputs, const char *of, const char *gradients);
/* An object's members, without its braces. */
const char *members_of(const cJSON *object);
