/* A model's text files, as people and their editors save them: with a byte order mark, as UTF-16,
 * or with any system's line ends. */
#pragma once

#include "engine/model/model.h"

#define SOURCE_FILE "model.json"
#define LABELS_FILE "labels.txt"

/* Sets model->source from model.json. */
void model_read_source(Model *model, const char *folder);
/* Adds a label for each line of labels.txt. Blank lines at its end are none. */
void model_read_labels(Model *model, const char *folder);
