/* Nodes as requests and stored models write them. The specs point into the JSON tree. */
#pragma once

#include "engine/base/json.h"
#include "engine/query.h"

/* A name or a list of them. */
TensorNames names_from_json(Scope *scope, const cJSON *json, const Path *path);
/* Adds the node of {"name", "op", "inputs", "attrs"}, or one for each name that a formula gives. */
void entry_from_json(Scope *scope, const cJSON *entry, const Path *path, NodeSpecs *nodes);
/* An array of entries, or NULL for none. The last entry's first name, which is the default output,
 * comes last. */
NodeSpecs nodes_from_json(Scope *scope, const cJSON *nodes, const Path *path, bool doubles);
/* Reads the field "defaultFloat", which may be absent. */
bool doubles_from_json(Scope *scope, const cJSON *value);
/* A node without a name, whose inputs are the members of an object. */
NodeSpec block_from_json(Scope *scope, const char *op, const cJSON *block, const Path *path);
