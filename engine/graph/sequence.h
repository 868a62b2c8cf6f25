/* Builders for work along a sequence: running totals, lookups and searches. */
#pragma once

#include "engine/graph/build.h"

/* Both run along the middle axis of [outer, n, inner]. */
Node *running_sum(Graph *g, Node *x);
Node *running_product(Graph *g, Node *x);

/* The slices of x at these indices along an axis, which their shape replaces. */
Node *take(Graph *g, Node *x, Node *indices, int axis);
/* From each row of x [rows, n], the elements at that row of indices [rows, m]. */
Node *take_in_rows(Graph *g, Node *x, Node *indices);

/* For each of values [rows, m], how many of that row of sorted [rows, n] are less, or with
 * `or_equal` not greater. */
Node *count_below(Graph *g, Node *sorted, Node *values, bool or_equal);
/* For each of `length` places, where in its row of sorted [rows, n] it last occurs, or -1. */
Node *last_occurrence(Graph *g, Node *sorted, int length);
