#include "engine/formats/onnx/wire.h"

#include "engine/base/files.h"
#include "engine/formats/json/values.h"

#include <stdlib.h>
#include <string.h>

enum { TYPE_UINT4 = 21, TYPE_INT4 = 22 };

static void *allocate(void *scope, size_t bytes)
{
    return scope_reserve(scope, bytes);
}

static void release(void *scope, void *memory)
{
    (void)scope;
    (void)memory;
}

static bool starts_with(const void *bytes, size_t length, const char *prefix)
{
    return length >= strlen(prefix) && !memcmp(bytes, prefix, strlen(prefix));
}

static void refuse_lfs_pointer(Scope *scope, const void *bytes, size_t length, const char *file)
{
    require_in(scope, !starts_with(bytes, length, "version https://git-lfs"), ERR_INVALID_MODEL,
               "%.100s is a Git LFS pointer; `git lfs pull` fetches what it stands for", file);
}

Wire__Model *wire_model(Scope *scope, const void *bytes, size_t length)
{
    refuse_lfs_pointer(scope, bytes, length, "the file");
    require_in(
        scope, !starts_with(bytes, length, "PK\3\4"), ERR_INVALID_MODEL,
        "the file is a zip archive, as torch.save() writes; torch.onnx.export() writes ONNX");
    Wire__Model *model =
        wire__model__unpack(&(ProtobufCAllocator){allocate, release, scope}, length, bytes);
    require_in(scope, model && model->graph, ERR_INVALID_MODEL,
               "the file is not an ONNX model, or is cut short");
    return model;
}

const Wire__Graph *wire_graph(Scope *scope, ProtobufCBinaryData bytes)
{
    const Wire__Graph *graph =
        wire__graph__unpack(&(ProtobufCAllocator){allocate, release, scope}, bytes.len, bytes.data);
    require_in(scope, graph, ERR_INVALID_MODEL, "a branch is not a graph");
    return graph;
}

DType wire_dtype(Scope *scope, int64_t type)
{
    static const char *const names[] = {
        "undefined", "float32", "uint8",    "int8",    "uint16",  "int16",  "int32",
        "int64",     "string",  "bool",     "float16", "float64", "uint32", "uint64",
        "complex",   "complex", "bfloat16", "float8",  "float8",  "float8", "float8",
        "uint4",     "int4",    "float4",   "float8",  "uint2",   "int2"};
    const char *name = type >= 0 && type < COUNT_OF(names) ? names[type] : "unknown";
    for (int dtype = 0; dtype < DTYPE_COUNT; dtype++)
        if (!strcmp(name, DTYPES[dtype].name))
            return dtype;
    scope_fail(scope, ERR_UNSUPPORTED_MODEL, "tensors of type %lld (%s) are not supported",
               (long long)type, name);
}

static const char *external_field(const Wire__Tensor *tensor, const char *key)
{
    for (size_t i = 0; i < tensor->n_external_data; i++)
        if (!strcmp(tensor->external_data[i]->key, key))
            return tensor->external_data[i]->value;
    return NULL;
}

const char *wire_location(const Wire__Tensor *tensor)
{
    return external_field(tensor, "location");
}

static ProtobufCBinaryData external_bytes(Scope *scope, const Wire__Tensor *tensor,
                                          ExternalData *external, size_t length)
{
    const char *name = wire_location(tensor), *start = external_field(tensor, "offset");
    require_in(
        scope, external && external->folder, ERR_INVALID_MODEL,
        "the tensor \"%.80s\" lies in the file %.80s, and an upload is one file; save the model "
        "without external data, or copy both into the folder of models",
        tensor->name, name);
    ProtobufCBinaryData *file = table_named(&external->files, name);
    if (!file) {
        file = NEW(scope, ProtobufCBinaryData, 1);
        file->data = (uint8_t *)files_read(scope, external->folder, name, &file->len);
        refuse_lfs_pointer(scope, file->data, file->len, name);
        table_put(&external->files, name, file);
    }
    size_t offset = start ? strtoull(start, NULL, 10) : 0;
    require_in(scope, offset <= file->len && length <= file->len - offset, ERR_INVALID_MODEL,
               "%.80s ends before the tensor \"%.80s\" does", name, tensor->name);
    return (ProtobufCBinaryData){length, file->data + offset};
}

/* The elements of the field for its type, as the little-endian bytes that raw_data would hold. */
static ProtobufCBinaryData listed_bytes(Scope *scope, const Wire__Tensor *t, size_t width)
{
    const struct {
        const void *data;
        size_t count, width;
    } fields[] = {{t->float_data, t->n_float_data, 4},
                  {t->int32_data, t->n_int32_data, 4},
                  {t->int64_data, t->n_int64_data, 8},
                  {t->double_data, t->n_double_data, 8},
                  {t->uint64_data, t->n_uint64_data, 8}};
    for (int i = 0; i < COUNT_OF(fields); i++) {
        if (fields[i].count == 0 || fields[i].width < width)
            continue;
        if (fields[i].width == width)
            return (ProtobufCBinaryData){fields[i].count * width, (uint8_t *)fields[i].data};
        uint8_t *bytes = scope_reserve(scope, fields[i].count * width);
        for (size_t k = 0; k < fields[i].count; k++)
            memcpy(bytes + k * width, (const char *)fields[i].data + k * fields[i].width, width);
        return (ProtobufCBinaryData){fields[i].count * width, bytes};
    }
    return (ProtobufCBinaryData){0, scope_alloc(scope, 1)};
}

static Tensor from_nibbles(Scope *scope, DType dtype, Shape shape, const uint8_t *bytes)
{
    Tensor tensor = tensor_reserve(scope, dtype, shape);
    int sign = dtype == DT_INT8 ? 8 : 0;
    for (size_t i = 0; i < tensor_words(&tensor); i++)
        tensor.data[i].i = ((bytes[i / 2] >> i % 2 * 4 & 15) ^ sign) - sign;
    return tensor;
}

bool wire_has_nibbles(const Wire__Tensor *tensor)
{
    return tensor->data_type == TYPE_UINT4 || tensor->data_type == TYPE_INT4;
}

Tensor wire_tensor(Scope *scope, const Wire__Tensor *tensor, ExternalData *external)
{
    bool nibbles = wire_has_nibbles(tensor);
    DType dtype = !nibbles                         ? wire_dtype(scope, tensor->data_type)
                  : tensor->data_type == TYPE_INT4 ? DT_INT8
                                                   : DT_UINT8;
    Shape shape = SCALAR;
    for (size_t axis = 0; axis < tensor->n_dims; axis++)
        shape_push_declared(scope, &shape, (double)tensor->dims[axis], false);
    size_t count = (size_t)shape_size(&shape), width = (size_t)DTYPES[dtype].bytes;
    require_in(scope, count <= MAX_ELEMENTS, ERR_LIMIT_EXCEEDED,
               "the tensor \"%.80s\" passes the limit of %d elements", tensor->name, MAX_ELEMENTS);
    size_t length = nibbles ? CEIL_DIV(count, 2) : count * width;
    ProtobufCBinaryData bytes = wire_location(tensor)
                                    ? external_bytes(scope, tensor, external, length)
                                : tensor->raw_data.len ? tensor->raw_data
                                                       : listed_bytes(scope, tensor, width);
    require_in(scope, bytes.len == length, ERR_INVALID_MODEL,
               "the tensor \"%.80s\" has %zu bytes, and its shape needs %zu", tensor->name,
               bytes.len, length);
    return (nibbles ? from_nibbles(scope, dtype, shape, bytes.data)
                    : tensor_unpack(scope, dtype, shape, bytes.data));
}
