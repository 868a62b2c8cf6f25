#include "server/codec/pictures.h"

#include <math.h>

/* Input.source of pictures that are not decoded yet. */
typedef struct {
    ImageOptions options;
    LIST(PictureFile) files;
} Pending;

PictureFile picture_in_string(const Payload *string)
{
    return (PictureFile){string->text.at + 1, string->length - 2, string->path};
}

bool pictures_suit(const TensorSpec *spec)
{
    const int *size = spec->shape.dim;
    return spec->shape.rank == 4 && spec->dtype != DT_COMPLEX64 &&
           (size[3] < 0 || image_is_channel_count(size[3]) || image_is_channel_count(size[1]));
}

ImageOptions pictures_options(const TensorSpec *spec)
{
    ImageOptions options = spec && spec->picture ? *spec->picture : PLAIN_IMAGE;
    if (spec && spec->shape.rank == 4) {
        const int *size = spec->shape.dim;
        options.channels_first =
            (image_is_channel_count(size[1]) || spec->picture) && !image_is_channel_count(size[3]);
        int channels = size[options.channels_first ? 1 : 3];
        options.channels = image_is_channel_count(channels) ? channels : 3;
        const int *sides = size + 1 + options.channels_first;
        options.height = sides[0] < 0 ? options.height : sides[0];
        options.width = sides[1] < 0 ? options.width : sides[1];
    }
    return options;
}

Input pictures_create(Scope *scope, const TensorSpec *spec, ImageOptions options)
{
    DType dtype = spec && dtype_is_integer(spec->dtype) ? spec->dtype : DT_FLOAT32;
    return (Input){{dtype, {.rank = -1}},
                   .source = scope_copy(scope, &(Pending){options}, sizeof(Pending))};
}

void pictures_add(Scope *scope, const Input *input, PictureFile file)
{
    PUSH(scope, ((Pending *)input->source)->files, file);
}

bool pictures_are_pending(const Input *input)
{
    return input->tensor.shape.rank < 0;
}

/* Sets the file's length to that of the bytes. */
static const uint8_t *bytes_of(Scope *scope, PictureFile *file)
{
    const uint8_t *bytes = (const uint8_t *)file->bytes;
    scope->at = file->path;
    return image_has_signature(bytes, file->length)
               ? bytes
               : payload_decode_base64(scope, file->bytes, &file->length);
}

static Tensor decode_file(Scope *scope, PictureFile file, const ImageOptions *options,
                          int64_t *pixels)
{
    const uint8_t *bytes = bytes_of(scope, &file);
    return image_read(scope, bytes, file.length, options, pixels);
}

Backdrop pictures_backdrop(Scope *scope, const Input *input, int example, int longest)
{
    const Pending *pending = input->source;
    PictureFile file = pending->files.at[example];
    const uint8_t *bytes = bytes_of(scope, &file);
    return image_backdrop(scope, bytes, file.length, &pending->options, longest);
}

Tensor pictures_decode(Scope *scope, const Input *input, int64_t *pixels)
{
    const Pending *pending = input->source;
    Tensor batch = decode_file(scope, pending->files.at[0], &pending->options, pixels),
           first = batch;
    Text all = {.scope = scope};
    for (int i = 0; i < pending->files.count && pending->files.count > 1; i++) {
        Tensor image =
            i ? decode_file(scope, pending->files.at[i], &pending->options, pixels) : first;
        require_in(scope, shape_equal(&image.shape, &first.shape), ERR_SHAPE_MISMATCH,
                   "this picture has shape %s, but the first has %s",
                   shape_text(scope, &image.shape), shape_text(scope, &first.shape));
        text_append(&all, image.data, tensor_words(&image) * sizeof(Word));
        batch.data = (Word *)all.bytes;
    }
    batch.shape.dim[0] = pending->files.count;
    for (size_t i = 0, count = dtype_is_integer(input->tensor.dtype) ? tensor_words(&batch) : 0;
         i < count; i++)
        batch.data[i].f = rintf(batch.data[i].f);
    return tensor_convert(scope, &batch, input->tensor.dtype);
}

bool request_has_pictures(const Request *request)
{
    for (int i = 0; i < request->input_count; i++)
        if (pictures_are_pending(&request->inputs[i]))
            return true;
    return false;
}

void request_decode_pictures(Scope *scope, const Request *request)
{
    int64_t pixels = 0;
    for (int i = 0; i < request->input_count; i++)
        if (pictures_are_pending(&request->inputs[i]))
            request->inputs[i].tensor = pictures_decode(scope, &request->inputs[i], &pixels);
    scope->at = NULL;
}
