/* A literal as a constant of the dtype that its op gives it. */
#pragma once

#include "engine/graph/graph.h"
#include "engine/query.h"

bool literal_fits(const Literal *literal, DType dtype);
/* Fails if the dtype cannot hold a value. */
Node *literal_node(Graph *g, const Literal *literal, DType dtype);
