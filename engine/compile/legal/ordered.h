/* Legal forms of the primitives whose elements depend on each other in sequence. */
#pragma once

#include "engine/graph/graph.h"

Node *scan_in_chunks(Graph *g, Node *a, Node *b);
Node *sort_by_merging(Graph *g, Node *keys, int count);
Node *scatter_by_sorting(Graph *g, Node *rows, Node *indices, int length);
