/* Hugging Face's description of how a model's pictures were prepared. */
#pragma once

#include "engine/model/model.h"

#define PREPROCESSOR_FILE "preprocessor_config.json"

/* Gives each input the defaults in model->preprocessor, if that is set and is for pictures. */
void preprocessor_apply(Model *model);
