/* TensorFlow graphs, as the TensorFlow.js converter writes them. */
#pragma once

#include "engine/model/model.h"

/* Takes model->source, with the weights already added. */
void graph_model_read(Model *model);
