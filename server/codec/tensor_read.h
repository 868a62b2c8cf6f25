/* Reads a tensor from JSON text straight into a typed buffer. */
#pragma once

#include "engine/engine.h"
#include "server/codec/payload.h"

typedef struct {
    const TensorSpec *spec; /* if set, an image takes its size, channels and layout by default */
    bool declaration;       /* a dtype and a shape, in which -1 is any size, will do without data */
    bool doubles;           /* numbers without a dtype are likely to be float64 */
} Expected;

/* Takes any form: a bare value, {"dtype", "shape", "data"}, {"dtype", "shape", "b64"} or
 * {"image", "channels", "size", "range"}. An image is left pending (pictures.h). The text must
 * outlive the input. */
Input tensor_read(Scanner *s, const Path *path, Expected expected);

/* With `open`, -1 stands for any size. */
Shape tensor_read_shape(const Payload *payload, bool open);
/* Gives flat or nested data its stated shape, or fails. */
void tensor_impose_shape(Scope *scope, Tensor *tensor, Shape shape);
