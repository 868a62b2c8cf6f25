/* Named inputs and nodes, in any order, lowered to primitives on demand. */
#pragma once

#include "engine/ops/call.h"

typedef struct Network Network;
typedef struct Definition Definition;

Network *network_create(Graph *g, Host *host);

/* `given` has a value, and may have a way to reread it. */
void network_add_input(Network *network, const char *name, Argument given);
/* {"name", "op", "inputs", "attrs"} */
Definition *network_add_node(Network *network, const cJSON *node, const Path *path);
/* A node without a name, whose inputs are the members of an object. */
Definition *network_add_block(Network *network, const char *op, const cJSON *block,
                              const Path *path);

/* Call it after the last addition. It resolves names and lowers every node, unless one
 * leaves a stage pending. */
void network_lower(Network *network);

/* "name" or "name:N" */
Value network_value(Network *network, const char *name, const Path *path);
ValueList definition_outputs(const Definition *definition);
const char *definition_name(const Definition *definition);
