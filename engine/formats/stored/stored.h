/* The format of models stored by PUT. */
#pragma once

#include "engine/base/files.h"
#include "engine/base/source.h"
#include "engine/model/model.h"

#define STORED_ONNX_HEAD "gradserve onnx 1\n"

void stored_model_read(Model *model, Source *file);
/* The request's text is the body of a PUT, less its "inputs". */
FileContents stored_model_write(Scope *scope, const Request *request);
/* The nodes that the latest PUT added, with their places in its body. */
NodeSpecs stored_model_added_nodes(Scope *scope, const Model *model);
