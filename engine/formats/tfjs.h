/* A TensorFlow.js model.json, which holds either a graph or Keras layers. */
#pragma once

#include "engine/model/model.h"

/* Takes model->source, with the weights already added. */
void tfjs_model_read(Model *model);
