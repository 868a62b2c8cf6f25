/* Reads a model in whichever format lies at the path. It needs no engine. */
#pragma once

#include "engine/model/model.h"

void model_read_path(Model *model, const char *path);
