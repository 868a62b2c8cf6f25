/* Reads a model in whichever format its folder holds. It needs no engine. */
#pragma once

#include "engine/model/model.h"

void model_read_folder(Model *model, const char *folder);
