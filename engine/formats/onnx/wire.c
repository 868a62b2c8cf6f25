#include "engine/formats/onnx/wire.h"

#include "engine/formats/json/values.h"
#include "engine/formats/onnx/skim.h"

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

static void refuse_lfs_pointer(Scope *scope, Source *file, const char *name)
{
    require_in(scope, !source_starts_with(file, "version https://git-lfs"), ERR_INVALID_MODEL,
               "%.100s is a Git LFS pointer; `git lfs pull` fetches what it stands for", name);
}

Wire__Model *wire_model(Scope *scope, WireFiles *files)
{
    refuse_lfs_pointer(scope, files->file, "the file");
    require_in(
        scope, !source_starts_with(files->file, "PK\3\4"), ERR_INVALID_MODEL,
        "the file is a zip archive, as torch.save() writes; torch.onnx.export() writes ONNX");
    Scope *scratch = scope_child(scope);
    Skimmed skimmed;
    Wire__Model *model =
        skim_model(scratch, files->file, &skimmed)
            ? wire__model__unpack(&(ProtobufCAllocator){allocate, release, scope},
                                  skimmed.message.length, (uint8_t *)skimmed.message.bytes)
            : NULL;
    require_in(scope, model && model->graph, ERR_INVALID_MODEL,
               "the file is not an ONNX model, or is cut short");
    files->skipped = (Table){scope};
    for (int i = 0; i < skimmed.skipped.count; i++) {
        const SkippedData *data = &skimmed.skipped.at[i];
        table_entry(&files->skipped, &model->graph->initializer[data->initializer], sizeof(void *))
            ->value = scope_copy(scope, data, sizeof *data);
    }
    scope_free(scratch);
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

void wire_close(WireFiles *files)
{
    if (files->external_scope)
        scope_free(files->external_scope);
    files->external_name = NULL;
}

/* The bytes of a tensor's elements. */
typedef struct {
    Source *source;
    size_t offset, length;
} Extent;

/* Only one file is open at a time, since there may be one for each tensor. */
static Extent external_extent(Scope *scope, const Wire__Tensor *tensor, WireFiles *files,
                              size_t length)
{
    const char *name = wire_location(tensor), *start = external_field(tensor, "offset");
    if (!files->external_name || strcmp(name, files->external_name) != 0) {
        wire_close(files);
        files->external_scope = files->external_scope ? files->external_scope : scope_child(scope);
        files->external_scope->within = scope->within;
        files->external = source_of_file(files->external_scope, files->folder, name);
        refuse_lfs_pointer(scope, files->external, name);
        files->external_name = name;
    }
    size_t offset = start ? strtoull(start, NULL, 10) : 0, end = source_length(files->external);
    require_in(scope, offset <= end && length <= end - offset, ERR_INVALID_MODEL,
               "%.80s ends before the tensor \"%.80s\" does", name, tensor->name);
    return (Extent){files->external, offset, length};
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

static Tensor decode(Scope *scope, DType dtype, Shape shape, bool nibbles, const uint8_t *bytes)
{
    return nibbles ? from_nibbles(scope, dtype, shape, bytes)
                   : tensor_unpack(scope, dtype, shape, bytes);
}

/* Piece by piece, so that only the weight's own place ever holds all of it. */
static Tensor read_weight(Scope *scope, Tensor tensor, bool nibbles, Extent from, WeightMemory *to)
{
    enum { PIECE = 1 << 16 }; /* elements */
    size_t count = (size_t)shape_size(&tensor.shape),
           bits = nibbles ? 4 : 8 * (size_t)DTYPES[tensor.dtype].bytes;
    tensor.data = weight_memory_begin(to, tensor_words(&tensor) * sizeof(Word));
    Scope *scratch = scope_child(scope);
    for (size_t done = 0; done < count; done += PIECE) {
        size_t elements = MIN(count - done, PIECE), length = CEIL_DIV(elements * bits, 8);
        scratch->within = scope->within;
        uint8_t *bytes = scope_reserve(scratch, length);
        source_read(from.source, from.offset + done * bits / 8, length, bytes);
        Tensor piece = decode(scratch, tensor.dtype, SHAPE((int)elements), nibbles, bytes);
        weight_memory_append(to, piece.data, tensor_words(&piece) * sizeof(Word));
        scope_free(scratch);
    }
    return tensor;
}

static void check_length(Scope *scope, const Wire__Tensor *tensor, size_t has, size_t needs)
{
    require_in(scope, has == needs, ERR_INVALID_MODEL,
               "the tensor \"%.80s\" has %zu bytes, and its shape needs %zu", tensor->name, has,
               needs);
}

Tensor wire_tensor(Scope *scope, const Wire__Tensor *tensor, WireFiles *files)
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
    const SkippedData *skipped = files ? table_get(&files->skipped, &tensor, sizeof(void *)) : NULL;
    bool is_external = wire_location(tensor);
    require_in(
        scope, !is_external || (files && files->folder), ERR_INVALID_MODEL,
        "the tensor \"%.80s\" lies in the file %.80s, and an upload is one file; save the model "
        "without external data, or copy both into the folder of models",
        tensor->name, wire_location(tensor));
    if (skipped || is_external) {
        Extent extent = is_external ? external_extent(scope, tensor, files, length)
                                    : (Extent){files->file, skipped->offset, skipped->length};
        check_length(scope, tensor, extent.length, length);
        return read_weight(scope, (Tensor){dtype, shape}, nibbles, extent, files->memory);
    }
    ProtobufCBinaryData bytes =
        tensor->raw_data.len ? tensor->raw_data : listed_bytes(scope, tensor, width);
    check_length(scope, tensor, bytes.len, length);
    return decode(scope, dtype, shape, nibbles, bytes.data);
}
