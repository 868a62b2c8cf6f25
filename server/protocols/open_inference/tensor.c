#include "server/protocols/open_inference/tensor.h"

#include "server/codec/tensor_read.h"

#include <string.h>

DType oip_dtype_named(Scope *scope, const char *datatype)
{
    for (int dtype = 0; dtype < DT_COMPLEX64; dtype++)
        if (!strcmp(DTYPES[dtype].open_inference_name, datatype))
            return dtype;
    scope_fail(scope, ERR_DTYPE_MISMATCH,
               "the datatype \"%.40s\" is not one of BOOL, INT8 to INT64, UINT8 to UINT64, FP16, "
               "BF16, FP32, FP64 and BYTES",
               datatype);
}

/* Digits are rounded once, to the float that the model takes. */
Tensor oip_tensor_from_json(DType dtype, DType declared, Shape shape, const Payload *data)
{
    Tensor tensor =
        payload_read(data, dtype == DT_FLOAT64 && dtype_is_float(declared) ? declared : dtype);
    require(&data->text, tensor.shape.rank, ERR_INVALID_TENSOR, "data must be an array");
    tensor_impose_shape(data->text.scope, &tensor, shape);
    return tensor;
}

Tensor oip_tensor_from_bytes(Scope *scope, DType dtype, Shape shape, const char *bytes,
                             size_t length)
{
    size_t count = (size_t)shape_size(&shape);
    if (count > MAX_ELEMENTS || length != count * (size_t)DTYPES[dtype].bytes)
        scope_fail(scope, ERR_SHAPE_MISMATCH, "%zu bytes do not fit %s of shape %s", length,
                   DTYPES[dtype].open_inference_name, shape_text(scope, &shape));
    return tensor_unpack(scope, dtype, shape, bytes);
}

static void check_count(Scope *scope, int64_t count, Shape shape)
{
    require_in(scope, count > 0 && count == shape_size(&shape), ERR_SHAPE_MISMATCH,
               "the shape %s must count one or more pictures, and there are %lld",
               shape_text(scope, &shape), (long long)count);
}

static int64_t add_strings(Scanner *s, const Input *batch, const Path *path, int axes_left)
{
    if (axes_left == 0 || !scan_starts_with(s, '[')) {
        Payload text = payload_find_string(s, path, "a BYTES element");
        pictures_add(s->scope, batch, picture_in_string(&text));
        return 1;
    }
    int64_t count = 0, index = 0;
    for (bool more = scan_open(s); more; more = scan_next(s, ']'))
        count += add_strings(s, batch, path_index(s->scope, path, index++), axes_left - 1);
    return count;
}

void oip_pictures_from_json(const Input *batch, Shape shape, const Payload *data)
{
    Scanner s = data->text;
    int64_t count = add_strings(&s, batch, data->path, MAX_RANK);
    s.scope->at = data->path;
    check_count(s.scope, count, shape);
}

/* Each element is its length, in four bytes, and then itself. */
void oip_pictures_from_bytes(Scope *scope, const Input *batch, Shape shape, const char *bytes,
                             size_t length)
{
    int64_t count = 0;
    for (const char *end = bytes + length; bytes < end; count++) {
        uint32_t size = 0;
        size_t left = (size_t)(end - bytes);
        memcpy(&size, bytes, MIN(left, sizeof size));
        require_in(scope, left >= sizeof size + (size_t)size, ERR_INVALID_TENSOR,
                   "BYTES element %lld runs past the binary_data_size", (long long)count);
        pictures_add(scope, batch, (PictureFile){bytes + sizeof size, size, scope->at});
        bytes += sizeof size + (size_t)size;
    }
    check_count(scope, count, shape);
}
