/* Reads the body of an inference by the Open Inference Protocol. */
#include "server/codec/members.h"
#include "server/codec/tensor_read.h"
#include "server/protocols/open_inference/inference.h"
#include "server/protocols/open_inference/tensor.h"
#include "server/protocols/signature.h"

#include <stdlib.h>
#include <string.h>

typedef struct {
    Scope *scope;
    Inference *inference;
    Invocation call;
    const char *raw; /* the bytes after the JSON that no input has taken yet */
    size_t raw_length;
} Reader;

/* Unknown parameters are ignored, but not shared memory: the answer would be for other data. */
static const cJSON *checked_parameters(Reader *r, const cJSON *parameters)
{
    require(r, !parameters || cJSON_IsObject(parameters), ERR_INVALID_REQUEST,
            "parameters must be an object, not %s", json_kind(parameters));
    const cJSON *value;
    cJSON_ArrayForEach (value, parameters)
        require(r, !cJSON_IsArray(value) && !cJSON_IsObject(value), ERR_INVALID_REQUEST,
                "the parameter \"%.80s\" must be a string, a number or a boolean", value->string);
    require(r, !json_get(parameters, "shared_memory_region"), ERR_INVALID_REQUEST,
            "this server has no shared memory regions; send the tensor in the body");
    return parameters;
}

static const char *take_raw(Reader *r, size_t length)
{
    require(r, length <= r->raw_length, ERR_INVALID_TENSOR,
            "binary_data_size is %zu, but only %zu bytes are left after the JSON, whose length is "
            "the " JSON_LENGTH_HEADER,
            length, r->raw_length);
    r->raw += length;
    r->raw_length -= length;
    return r->raw - length;
}

static void read_input(Reader *r, Scanner *s, const Path *path)
{
    enum { DATA, SIZES, NAME, DATATYPE, PARAMETERS, FIELD_COUNT };
    static const char *const names[] = {"data", "shape", "name", "datatype", "parameters"};
    Payload numbers[SIZES + 1] = {0};
    const cJSON *trees[FIELD_COUNT] = {0};
    Members members = {s, path, names, FIELD_COUNT};
    for (int field; (field = members_next(&members)) >= 0;) {
        if (field <= SIZES)
            numbers[field] = payload_find(s, members.at);
        else
            trees[field] = members_tree(s);
    }
    const ModelInfo *info = r->call.info;
    const char *name = json_string(r->scope, trees[NAME], path, "an input's name");
    int index = signature_require(r->scope, &r->call.input_names, name, "input");
    signature_require_real(r->scope, name, info->inputs.at[index].dtype);
    const char *datatype = json_string(r->scope, trees[DATATYPE], path, "an input's datatype");
    const cJSON *size = json_get(checked_parameters(r, trees[PARAMETERS]), "binary_data_size");
    require(r, numbers[SIZES].path, ERR_INVALID_TENSOR, "an input's shape is missing");
    require(r, !size != !numbers[DATA].path, ERR_INVALID_TENSOR,
            "an input must have exactly one of data and the parameter binary_data_size");
    Shape shape = tensor_read_shape(&numbers[SIZES], false);
    r->scope->at = path;
    size_t length = size ? (size_t)members_whole(r->scope, size, size->string) : 0;
    const char *raw = size ? take_raw(r, length) : NULL;
    if (!strcmp(datatype, "BYTES")) {
        const Input *batch = invocation_set_pictures(&r->call, index);
        if (raw)
            oip_pictures_from_bytes(r->scope, batch, shape, raw, length);
        else
            oip_pictures_from_json(batch, shape, &numbers[DATA]);
        return;
    }
    DType dtype = oip_dtype_named(r->scope, datatype);
    invocation_set(
        &r->call, index,
        raw ? oip_tensor_from_bytes(r->scope, dtype, shape, raw, length)
            : oip_tensor_from_json(dtype, info->inputs.at[index].dtype, shape, &numbers[DATA]));
}

static void read_inputs(Reader *r, Scanner *s, const Path *path)
{
    require(r, scan_starts_with(s, '['), ERR_INVALID_REQUEST, "inputs must be an array");
    long index = 0;
    for (bool more = scan_open(s); more; more = scan_next(s, ']')) {
        read_input(r, s, path_index(r->scope, path, index++));
        r->scope->at = path;
    }
}

static void want_all_outputs(Reader *r, bool binary)
{
    const ModelInfo *info = r->call.info;
    for (int i = 0; i < info->outputs.count; i++)
        PUSH(r->scope, r->inference->outputs,
             (WantedOutput){signature_name(&info->outputs.at[i]), binary});
}

static void want_output(Reader *r, const cJSON *output, const Path *path, bool binary)
{
    const ModelInfo *info = r->call.info;
    const char *name = json_string(r->scope, json_get(output, "name"), path, "an output's name");
    int index = signature_require(r->scope, &r->call.output_names, name, "output");
    const cJSON *parameters = checked_parameters(r, json_get(output, "parameters"));
    const cJSON *best = json_get(parameters, "classification");
    int64_t classes = best ? members_whole(r->scope, best, best->string) : 0;
    binary = members_flag(r->scope, parameters, "binary_data", binary);
    invocation_want(&r->call, info->outputs.at[index].name, path);
    PUSH(r->scope, r->inference->outputs,
         (WantedOutput){name, binary, (int)MIN(classes, MAX_ELEMENTS)});
}

static void read_options(Reader *r, const cJSON *parameters, const cJSON *outputs)
{
    r->scope->at = path_key(r->scope, NULL, "parameters");
    const cJSON *timeout = json_get(checked_parameters(r, parameters), "timeout"), *output;
    int64_t microseconds = timeout ? members_whole(r->scope, timeout, "timeout") : 0;
    r->call.query.timeout = (double)microseconds / 1e6;
    bool binary = members_flag(r->scope, parameters, "binary_data_output", false);

    const Path *path = r->scope->at = path_key(r->scope, NULL, "outputs");
    require(r, !outputs || cJSON_IsArray(outputs), ERR_INVALID_REQUEST,
            "outputs must be an array, not %s", json_kind(outputs));
    cJSON_ArrayForEach (output, outputs)
        want_output(r, output, path_index(r->scope, path, r->inference->outputs.count), binary);
    if (r->inference->outputs.count == 0)
        want_all_outputs(r, binary);
}

static void read_json(Reader *r, const char *text, size_t length)
{
    enum { INPUTS, ID, PARAMETERS, OUTPUTS, FIELD_COUNT };
    static const char *const names[] = {"inputs", "id", "parameters", "outputs"};
    if (r->raw_length) /* the scanner needs NULs where the tensors begin */
        text = memcpy(scope_alloc(r->scope, length + SCANNER_PADDING), text, length);
    Scanner s = scanner_create(r->scope, text, length);
    const cJSON *trees[FIELD_COUNT] = {0};
    Members members = {&s, NULL, names, FIELD_COUNT};
    for (int field; (field = members_next(&members)) >= 0;) {
        if (field == INPUTS)
            read_inputs(r, &s, members.at);
        else
            trees[field] = members_tree(&s);
    }
    scan_end(&s);
    require(r, r->raw_length == 0, ERR_INVALID_REQUEST,
            "%zu bytes are left over after the binary inputs", r->raw_length);
    if (trees[ID])
        r->inference->id = json_string(r->scope, trees[ID], NULL, "id");
    read_options(r, trees[PARAMETERS], trees[OUTPUTS]);
}

/* The whole body is one input. Its length gives one free size, and a batch beyond that is 1. */
static void read_raw_form(Reader *r)
{
    const ModelInfo *info = r->call.info;
    require(r, info->inputs.count == 1, ERR_INVALID_REQUEST,
            "a body without JSON needs a model with one input, not %d", info->inputs.count);
    const TensorSpec *spec = info->inputs.at;
    signature_require_real(r->scope, signature_name(spec), spec->dtype);
    Shape shape = spec->shape.rank < 0 ? SHAPE(-1) : spec->shape;
    int free_axis = -1;
    for (int axis = 0; axis < shape.rank; axis++) {
        if (shape.dim[axis] >= 0)
            continue;
        require(r, free_axis <= 0, ERR_INVALID_REQUEST,
                "the length of a body without JSON does not tell the sizes in %s",
                shape_text(r->scope, &spec->shape));
        free_axis = axis;
        shape.dim[axis] = 1;
    }
    size_t slice = (size_t)shape_size(&shape) * (size_t)DTYPES[spec->dtype].bytes;
    if (free_axis >= 0 && slice && r->raw_length % slice == 0)
        shape.dim[free_axis] = (int)MIN(r->raw_length / slice, MAX_ELEMENTS);
    invocation_set(&r->call, 0,
                   oip_tensor_from_bytes(r->scope, spec->dtype, shape, r->raw, r->raw_length));
    want_all_outputs(r, true);
}

static size_t json_length(const Exchange *exchange, const char *header)
{
    size_t digits = strspn(header, "0123456789"), length = strtoull(header, NULL, 10);
    require(exchange,
            digits && !header[digits + strspn(header + digits, " \t")] &&
                length <= exchange->body_length,
            ERR_INVALID_REQUEST,
            "the " JSON_LENGTH_HEADER " must be from 0 to the body's %zu bytes, not \"%.40s\"",
            exchange->body_length, header);
    return length;
}

Request *oip_request_read(Exchange *exchange, Inference *inference)
{
    const char *header = exchange_header(exchange, JSON_LENGTH_HEADER);
    size_t length = header ? json_length(exchange, header) : exchange->body_length;
    Reader r = {exchange->scope, inference,
                invocation_create(exchange->scope, inference->status->model),
                exchange->body + length, exchange->body_length - length};
    if (header && length == 0)
        read_raw_form(&r);
    else
        read_json(&r, exchange->body, length);
    return invocation_request(&r.call);
}
