/* The methods of attribution, as graph. Each means what it means in Captum. */
#pragma once

#include "engine/engine.h"
#include "engine/explain/features.h"
#include "engine/ops/host.h"

typedef struct {
    Graph *g;
    Host *host;
    const Explanation *explanation;
    Node *scores; /* [examples, classes] */
    Node *chosen; /* bools of that shape: each example's target */
    Features features;
    double slice_elements; /* the most elements that one slice of the path's steps may compute */
} Attribution;

/* Picks each example's target from scores of [examples, classes]. */
Node *attribution_target_scores(const Attribution *a, Node *scores);
/* Each example's target score when the features are at their baselines. */
Node *attribution_baseline_scores(const Attribution *a);
/* Sets each feature's attribution, by any method but Grad-CAM. */
void attribute_features(const Attribution *a);
/* `layer` is a MARK, and the map has its shape without the channels. */
Node *attribute_layer(const Attribution *a, Node *layer, int channel_axis);
