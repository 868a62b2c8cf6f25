#include "engine/formats/tfjs.h"

#include "engine/formats/keras/layers_model.h"
#include "engine/formats/tensorflow/graph_model.h"

void tfjs_model_read(Model *model)
{
    const cJSON *topology = json_get(model->source, "modelTopology");
    require(model, cJSON_IsObject(topology), ERR_INVALID_MODEL, "model.json has no modelTopology");
    bool graph = json_get(topology, "node");
    model->info.format = graph ? "tfjs-graph" : "tfjs-layers";
    (graph ? graph_model_read : layers_model_read)(model);
}
