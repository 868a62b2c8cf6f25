/* A number, boolean or nested array written in place of an input's name. It has no dtype until
 * the op gives it one. */
#pragma once

#include "engine/base/json.h"
#include "engine/graph/graph.h"

typedef struct {
    Shape shape;
    LIST(double) values;
    bool boolean;
} Literal;

const Literal *literal_read(Scope *scope, const cJSON *json, const Path *path);
bool literal_fits(const Literal *literal, DType dtype);
/* Fails if the dtype cannot hold a value. */
Node *literal_node(Graph *g, const Literal *literal, DType dtype);
