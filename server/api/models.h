/* A version's entry in the listing of models. */
#pragma once

#include "server/store/status.h"

/* With `graph` it has the weights, nodes and class labels too. */
void model_status_write(Text *json, const ModelStatus *status, bool graph);
