/* Nodes as requests and stored models write them. The specs point into the JSON tree. */
#pragma once

#include "engine/base/json.h"
#include "engine/query.h"

/* {"name", "op", "inputs", "attrs"} */
/* A name or a list of them. */
TensorNames names_from_json(Scope *scope, const cJSON *json, const Path *path);
NodeSpec node_from_json(Scope *scope, const cJSON *node, const Path *path);
/* An array of them, or NULL for none. */
NodeSpecs nodes_from_json(Scope *scope, const cJSON *nodes, const Path *path, bool doubles);
/* Reads the field "defaultFloat", which may be absent. */
bool doubles_from_json(Scope *scope, const cJSON *value);
/* A node without a name, whose inputs are the members of an object. */
NodeSpec block_from_json(Scope *scope, const char *op, const cJSON *block, const Path *path);
