/* The geometry that convolutions and pools share. Inside, images are [batch, space..., channels].
 */
#pragma once

#include "engine/ops/attrs.h"

enum { MAX_SPATIAL = 3 };

typedef struct {
    int rank; /* spatial axes */
    bool channels_first, unbatched;
    int size[MAX_SPATIAL], stride[MAX_SPATIAL], dilation[MAX_SPATIAL];
    int before[MAX_SPATIAL], out[MAX_SPATIAL];
} Window;

#define STRIDES                                                                                    \
    {                                                                                              \
        "strides", ATTR_INTS, OR_NUMBER(1)                                                         \
    }
#define PAD                                                                                        \
    {                                                                                              \
        "pad", ATTR_PADDING                                                                        \
    }
#define DILATIONS                                                                                  \
    {                                                                                              \
        "dilations", ATTR_INTS, OR_NUMBER(1)                                                       \
    }
#define ROUNDING                                                                                   \
    {                                                                                              \
        "dimRoundingMode", ATTR_STRING, MAY_BE_ABSENT                                              \
    }
#define FORMAT_2D                                                                                  \
    {                                                                                              \
        "dataFormat", ATTR_STRING, OR_STRING("NHWC")                                               \
    }
#define FORMAT_3D                                                                                  \
    {                                                                                              \
        "dataFormat", ATTR_STRING, OR_STRING("NDHWC")                                              \
    }

/* Reads the data format, and brings x, which may lack its batch axis, to the inner layout. */
Node *window_enter(Graph *g, Call *c, Window *window, int rank, Node *x);
/* Brings a result back to the layout that x came in. */
Node *window_leave(Graph *g, const Window *window, Node *y);

/* An attr with one positive integer, or one for each spatial axis. 1 if the op lacks it. */
void window_attr(Call *c, const Window *window, const char *name, int *values);
/* Given its size, reads the rest of the window from the attrs, for an image of this shape. */
void window_place(Call *c, Window *window, const Shape *image);

/* Makes the map's spatial axes slide: loop axes from `out` on move the window, and those from
 * `within` on move inside it. */
void window_slide(const Window *window, IndexMap *map, int out, int within);
