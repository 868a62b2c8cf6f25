/* Image files made on the spot. */
#pragma once

#include "engine/base/text.h"

#include <png.h>

typedef struct {
    int width, height, depth, colour_type;
    const char *rows; /* as the file packs them; without any, the file ends after its header */
    bool interlaced;
    double gamma;    /* 0 for none */
    int orientation; /* likewise */
} PngSpec;

/* A palette has red, then a half-transparent blue. */
Text png_file(PngSpec spec);
typedef struct {
    bool progressive;
    int orientation;
    int across, down; /* pixels that share their colour; 0 means 1 */
} JpegSpec;

/* Each of the 3 by 2 RGB pixels becomes a block of 8 by 8, which JPEG keeps well. */
Text jpeg_file(const char *pixels, JpegSpec spec);
const char *base64_of(Text file);
