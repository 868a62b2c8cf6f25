/* PNG and JPEG files as tensors. */
#pragma once

#include "engine/engine.h"

typedef struct {
    int channels;      /* 1 (grey), 3 (RGB) or 4 (RGBA) */
    int height, width; /* 0 keeps the image's own */
    float low, high;   /* the values of black and of white */
    bool channels_first;
} ImageOptions;

/* A float32 tensor [1, height, width, channels], turned upright. Fails the scope for a bad file. */
Tensor image_read(Scope *scope, const uint8_t *file, size_t length, const ImageOptions *options);
