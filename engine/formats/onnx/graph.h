/* Reads an ONNX model. */
#pragma once

#include "engine/base/files.h"
#include "engine/base/source.h"
#include "engine/model/model.h"

typedef struct {
    Source *source;
    const char *folder;          /* of any external data; may be NULL */
    const struct Triton *triton; /* may be NULL */
} OnnxFile;

/* A weight that the model has already stays. */
void onnx_model_read(Model *model, const OnnxFile *file);
/* The files that hold its initialisers. */
NameList onnx_external_files(Scope *scope, const OnnxFile *file);
