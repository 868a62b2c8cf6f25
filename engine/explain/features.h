/* The floats through which a tensor reaches the scores. For a picture that is the picture itself.
 * Tokens have no gradient, so for them it is the vectors that they pick from a table of weights. */
#pragma once

#include "engine/graph/build.h"

typedef struct {
    Node *x;
    /* The tokens or integers that x is made from, and on through each one's source to the tensor
     * that is explained. Empty if x is that tensor. */
    NodeList chain;
    Node *baseline, *attribution; /* shaped as x, once they are known */
} Feature;

typedef LIST(Feature) Features;

/* `forms` are one tensor in the dtypes in which it is read, and `order` lists the nodes under the
 * scores. With `converted`, integers that pick no vectors count as the floats that they become. */
Features features_find(Graph *g, NodeList order, NodeList forms, bool converted);
/* A new list of each feature's x. */
NodeList feature_values(Graph *g, Features features);
/* A feature's attribution in the shape of its tensor. A token gets the sum over its vector. */
Node *feature_credit(Graph *g, const Feature *feature);
