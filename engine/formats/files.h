/* A model's text files, as people and their editors save them: with a byte order mark, as UTF-16,
 * or with any system's line ends. */
#pragma once

#include "engine/base/scanner.h"
#include "engine/model/model.h"

#define SOURCE_FILE "model.json"
#define LABELS_FILE "labels.txt"
#define CONFIG_FILE "config.json"

/* Failures of the scope name the file from then on. */
Scanner model_open_text(Scope *scope, const char *folder, const char *name);
const cJSON *model_read_json(Scope *scope, const char *folder, const char *name);
/* Adds a label for each line of the file. Blank lines at its end are none. */
void model_read_labels(Model *model, const char *folder, const char *name);
/* Adds those under "id2label" in Hugging Face's config.json. */
void model_read_config_labels(Model *model, const char *folder);
