/* Inputs that are given as image files. A small file may be slow to decode, so that is a step of
 * its own, and until then the input has no shape. */
#pragma once

#include "server/codec/image.h"
#include "server/codec/payload.h"

/* The bytes of a file, or their base64. They must outlive the input. */
typedef struct {
    const char *bytes;
    size_t length;
    const Path *path;
} PictureFile;

/* The file in a JSON string. */
PictureFile picture_in_string(const Payload *string);
/* Whether a model's input is a batch of images. */
bool pictures_suit(const TensorSpec *spec);
/* What a model declares. `spec` may be NULL. */
ImageOptions pictures_options(const TensorSpec *spec);

/* An empty batch, which will have the dtype that `spec` declares, or else float32. */
Input pictures_create(Scope *scope, const TensorSpec *spec, ImageOptions options);
void pictures_add(Scope *scope, const Input *input, PictureFile file);

bool pictures_are_pending(const Input *input);
/* `pixels` counts those of the request's images. */
Tensor pictures_decode(Scope *scope, const Input *input, int64_t *pixels);

/* One picture of an input that was pending, to draw on. */
Backdrop pictures_backdrop(Scope *scope, const Input *input, int example, int longest);

/* For all the inputs of a request. */
bool request_has_pictures(const Request *request);
void request_decode_pictures(Scope *scope, const Request *request);
