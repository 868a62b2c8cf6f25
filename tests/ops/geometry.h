/* A random way to slide a window over images, for the plain loops that check convolutions and
 * pools. Places in an image, in the result and in a window are row-major numbers. */
#pragma once

#include "engine/base/tensor.h"

typedef struct {
    int rank, batch; /* `rank` counts the spatial axes */
    bool channels_first;
    int length[3], size[3], stride[3], dilation[3], before[3], out[3];
    const char *attrs; /* all but the window's size */
} Geometry;

enum { MAY_DILATE = 1, MAY_PUT_CHANNELS_FIRST = 2 };

/* Every window covers at least one pixel. */
Geometry geometry_create(int rank, int freedoms);
/* Two images, a square window and "same" padding. */
Geometry geometry_same(int height, int width, int size, int stride, int dilation);
/* The product of one of its arrays of sizes, and that array as JSON. */
int geometry_count(const Geometry *g, const int *sizes);
const char *geometry_list(const Geometry *g, const int *sizes);

/* The pixel under one tap of the window at a place of the result, or -1 for padding. */
int geometry_pixel(const Geometry *g, int place, int tap);
/* The shape of images with these spatial sizes, and where an element of them is stored. */
Shape geometry_shape(const Geometry *g, const int *sizes, int channels);
size_t geometry_index(const Geometry *g, const Tensor *images, int image, int pixel, int channel);
