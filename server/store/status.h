/* What the store tells of a model. */
#pragma once

#include "engine/engine.h"

typedef enum { MODEL_LOADING, MODEL_READY, MODEL_FAILED, MODEL_UNLOADED } ModelState;

const char *model_state_name(ModelState state);

typedef struct {
    const char *name;
    long version; /* 1 for a folder without versions */
    ModelState state;
    const char *reason; /* why the latest attempt to load it failed, or NULL */
    Model *model;       /* if it is ready */
    const char *labels; /* that point to it, with spaces between; may be NULL */
} ModelStatus;

typedef LIST(ModelStatus) ModelStatusList;

enum { NO_VERSION = -1 };

/* A name such as "stable" for a version. */
typedef struct {
    const char *name;
    long version; /* NO_VERSION if its file cannot be read */
} VersionLabel;

typedef LIST(VersionLabel) VersionLabels;
