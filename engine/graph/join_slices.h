/* The gradient of a slice is that slice among zeros. Adding up those of a Split or an Unpack would
 * go through the whole tensor once for each, so they are laid side by side instead. */
#pragma once

#include "engine/graph/build.h"

/* Whether it is an UNVIEW that puts its input into a range of one axis. */
bool is_slice_in_zeros(const Node *node);
/* The sum of one or more such nodes, whose order it changes. */
Node *join_slices(Graph *g, NodeList slices);
