/* Reads an ONNX file but for the bytes of its large initialisers, which the parser would copy. */
#pragma once

#include "engine/base/source.h"
#include "engine/base/text.h"

/* The elements of an initialiser, as raw_data holds them. */
typedef struct {
    size_t initializer; /* its place among those of the main graph */
    size_t offset, length;
} SkippedData;

typedef struct {
    Text message; /* a model in which those tensors have no data */
    LIST(SkippedData) skipped;
} Skimmed;

/* Returns false if the file is not a whole message. */
bool skim_model(Scope *scope, Source *file, Skimmed *result);
