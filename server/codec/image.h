/* PNG and JPEG files as tensors, and pixels as PNG files. */
#pragma once

#include "engine/engine.h"

static inline bool image_is_channel_count(int count)
{
    return count == 1 || count == 3 || count == 4;
}

enum { IMAGE_DEFAULT_PIXELS = 256 << 20 };
/* Sets how many pixels the images of a request may unpack to, since a small body can hold many
 * large ones. Call it before other threads start. */
void image_limit_pixels(int64_t pixels);

/* Whether it starts as a PNG or a JPEG does. */
bool image_has_signature(const uint8_t *file, size_t length);
/* A float32 tensor [1, height, width, channels], turned upright. Fails the scope for a bad file.
 * `unpacked` counts the request's pixels: for each image, those of the file or of the tensor,
 * whichever are more. */
Tensor image_read(Scope *scope, const uint8_t *file, size_t length, const ImageOptions *options,
                  int64_t *unpacked);

/* A picture to draw on, and the part of it that a model saw, in pixels. */
typedef struct {
    Tensor shades; /* float32 [1, height, width, 1], from 0 to 1 */
    double top, left, height, width;
} Backdrop;

/* The whole of a file that image_read() has taken with these options. It shrinks if a side is
 * longer than `longest`. */
Backdrop image_backdrop(Scope *scope, const uint8_t *file, size_t length,
                        const ImageOptions *options, int longest);
/* Adds a PNG of 8-bit RGB pixels. */
void image_write_png(Text *file, const uint8_t *pixels, int height, int width);
