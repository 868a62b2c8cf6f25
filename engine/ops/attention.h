/* The parts of attention, for the op and for the variants in model formats. Queries, keys and
 * values are [batch, heads, length, size], and scores [batch, heads, queries, keys]. */
#pragma once

#include "engine/graph/build.h"

/* From [batch, length, heads * size], and back. */
Node *into_heads(Graph *g, Node *x, int heads);
Node *out_of_heads(Graph *g, Node *y);
/* In grouped-query attention, neighbouring heads of the queries share one of the keys and values.
 * This repeats x along an axis until that has `heads`. */
Node *for_each_query_head(Graph *g, Node *x, int axis, int heads);

/* [..., queries, keys]. A factor of 0 stands for 1 / sqrt(size). */
Node *scaled_scores(Graph *g, Node *queries, Node *keys, double factor);
/* Adds the penalty to the scores that are not allowed. */
Node *masked_scores(Graph *g, Node *scores, Node *allowed, double penalty);
/* [queries, keys]: whether each key comes no later than each query, of which the first stands at
 * `first`. */
Node *causal_mask(Graph *g, int queries, int keys, int first);
/* [batch, 1, 1, keys]: whether each key lies within its example's length. */
Node *length_mask(Graph *g, Node *lengths, int keys);
