/* The shards that a TensorFlow.js model's manifest lists. */
#pragma once

#include "engine/model/model.h"

void weights_read(Model *model, const char *folder, const cJSON *manifest);
