#include "engine/model/model.h"

void layers_model_read(Model *model)
{
    fail(model, ERR_INVALID_MODEL, "layers models are not supported");
}
