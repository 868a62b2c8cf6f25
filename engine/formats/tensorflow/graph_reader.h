/* Adds the nodes of a GraphDef to a model. Calls to functions are inlined, under the name of the
 * calling node. A loop becomes one While node, which has the nodes of its body. */
#pragma once

#include "engine/formats/tensorflow/graph_flows.h"

typedef struct {
    Scope *scope;
    Model *model;
    GraphContext *context;
    Table functions;
    Table by_name;  /* ForeignNodes */
    Table consumed; /* names of the constants, and of whatever is read or waited for on a branch */
    struct Subgraph *body; /* of the loop that is being read, which gets the nodes; or NULL */
    int64_t items;         /* nodes and references read, those of a function once for each call */
    PlacedNodes placed;    /* all nodes so far, those in bodies too */
} GraphReader;

GraphReader graph_read_nodes(Model *model, const cJSON *topology, GraphContext *context);
/* The model's name for "node" or "node:N" of the graph itself. */
const char *graph_tensor_name(GraphReader *r, const char *reference);
