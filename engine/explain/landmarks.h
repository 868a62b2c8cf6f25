/* Finds the tensors that an explanation is about: the scores before a last softmax, and the layer
 * for Grad-CAM. It reads primitives, and so works for a model of any format. */
#pragma once

#include "engine/ops/network.h"

/* The name of the node whose first output this is, apart from its shape. Otherwise NULL. */
const char *landmark_name(const Network *network, const Node *node);

/* If y is a softmax or a sigmoid, returns its input in y's shape, and names the function. Otherwise
 * it returns y. */
Node *landmark_logits(Graph *g, Node *y, const char **function);

/* By node id, the axis of the channels in each node that is an image. Otherwise 0. */
const int *landmark_channel_axes(Graph *g);
/* The name of the last image that has a height and a width, and that the nodes of `order` read.
 * Otherwise NULL. */
const char *landmark_last_image(Graph *g, const Network *network, NodeList order);
