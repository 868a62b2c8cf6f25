/* Draws attributions over the picture that they are for. */
#pragma once

#include "server/codec/image.h"

/* A float32 tensor [1, height, width, 1] of how much each place of one example counts: the
 * magnitude of the sum over its channels. Without `channel_axis` the tensor has no channels. */
Tensor heat_of(Scope *scope, const Tensor *attributions, int example, int channel_axis);
/* For a picture that came as numbers: its mean over the channels, from the least to the greatest.
 */
Backdrop heat_backdrop(Scope *scope, const Tensor *pictures, int example, int channel_axis);
/* Adds a PNG of the backdrop's size. */
void heat_draw(Text *png, const Tensor *heat, const Backdrop *backdrop);
