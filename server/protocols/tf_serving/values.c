#include "server/protocols/tf_serving/values.h"

#include "server/codec/payload.h"
#include "server/codec/tensor_write.h"

#include <string.h>

static Tensor read_value(Scanner *s, const Path *path, const TensorSpec *spec)
{
    s->scope->at = path;
    signature_require_real(s->scope, signature_name(spec), spec->dtype);
    Payload payload = payload_find(s, path);
    payload.strict = true;
    return payload_read(&payload, spec->dtype);
}

/* Whether {"b64": "..."} comes next, which is how a client sends the bytes of a file. */
static bool at_picture(Scanner s)
{
    return scan_peek(&s) == '{' && scan_open(&s) && !strcmp(scan_key(&s), "b64") && *s.at == '"';
}

static bool at_pictures(Scanner s)
{
    return at_picture(s) || (scan_peek(&s) == '[' && scan_open(&s) && at_picture(s));
}

/* Adds one picture to the batch, or with `many` perhaps a list of them. */
static void read_pictures(Invocation *call, Scanner *s, const Path *path, const Input *batch,
                          bool many)
{
    if (many && scan_peek(s) == '[') {
        long index = 0;
        for (bool more = scan_open(s); more; more = scan_next(s, ']'))
            read_pictures(call, s, path_index(call->scope, path, index++), batch, false);
        return;
    }
    s->scope->at = path;
    require(s, at_picture(*s), ERR_INVALID_TENSOR, "a picture must be {\"b64\": \"...\"}");
    scan_open(s);
    scan_key(s);
    Payload text =
        payload_find_string(s, path_key(call->scope, path_copy(call->scope, path), "b64"), "b64");
    require(s, !scan_next(s, '}'), ERR_INVALID_TENSOR, "a picture has no field but b64");
    pictures_add(call->scope, batch, picture_in_string(&text));
}

static void read_input(Invocation *call, Scanner *s, const Path *path, int index)
{
    s->scope->at = path;
    if (at_pictures(*s))
        read_pictures(call, s, path, invocation_set_pictures(call, index), true);
    else
        invocation_set(call, index, read_value(s, path, &call->info->inputs.at[index]));
}

static void read_only_input(Invocation *call, Scanner *s, const Path *path)
{
    if (call->info->inputs.count != 1)
        scan_copy(s, NULL); /* broken JSON is the likelier cause */
    require(call, call->info->inputs.count == 1, ERR_INVALID_REQUEST,
            "the model has %d inputs, so the values must be in an object that names them",
            call->info->inputs.count);
    read_input(call, s, path, 0);
}

void tf_read_columns(Invocation *call, Scanner *s, const Path *path)
{
    if (*s->at != '{' || at_picture(*s)) {
        read_only_input(call, s, path);
        return;
    }
    for (bool more = scan_open(s); more; more = scan_next(s, '}')) {
        const char *name = scan_key(s);
        int i = signature_find(&call->input_names, name);
        if (i < 0)
            scan_copy(s, NULL);
        else
            read_input(call, s, path_key(s->scope, path, name), i);
        s->scope->at = path;
    }
}

/* The rows of one input so far. */
typedef struct {
    Text words;
    Shape row;
    int count;
    const Input *pictures; /* if they are pictures, in place of the words */
} Stack;

static void push_row(Scanner *s, Stack *stack, Tensor row)
{
    require(s, !stack->count || shape_equal(&stack->row, &row.shape), ERR_SHAPE_MISMATCH,
            "this has shape %s, but the first instance's has %s", shape_text(s->scope, &row.shape),
            shape_text(s->scope, &stack->row));
    require(s, row.shape.rank < MAX_RANK, ERR_INVALID_TENSOR,
            "the instances have more than %d axes", MAX_RANK);
    text_append(&stack->words, row.data, tensor_words(&row) * sizeof(Word));
    stack->row = row.shape;
}

static void read_instance(Invocation *call, Scanner *s, const Path *path, Stack *stacks)
{
    const TensorSpec *specs = call->info->inputs.at;
    int count = call->info->inputs.count;
    s->scope->at = path;
    require(s, scan_starts_with(s, '{'), ERR_INVALID_REQUEST,
            "the first instance is an object, so this one must be too");
    for (bool more = scan_open(s); more; more = scan_next(s, '}')) {
        const char *name = scan_key(s);
        int i = signature_require(s->scope, &call->input_names, name, "input");
        require(s, stacks[i].count == path->index, ERR_DUPLICATE,
                "the input \"%.80s\" is given twice", name);
        const Path *at = call->scope->at = path_key(s->scope, path, name);
        if (stacks[i].count == 0 && at_picture(*s))
            stacks[i].pictures = invocation_set_pictures(call, i);
        call->scope->at = NULL;
        if (stacks[i].pictures)
            read_pictures(call, s, at, stacks[i].pictures, false);
        else
            push_row(s, &stacks[i], read_value(s, at, &specs[i]));
        stacks[i].count++;
        s->scope->at = path;
    }
    for (int i = 0; i < count; i++)
        require(s, stacks[i].count > path->index, ERR_INVALID_REQUEST,
                "this instance lacks the input \"%.80s\"", signature_name(&specs[i]));
}

void tf_read_rows(Invocation *call, Scanner *s, const Path *path)
{
    Scanner first = *s;
    require(s, scan_starts_with(s, '[') && scan_open(&first), ERR_INVALID_REQUEST,
            "instances must be an array of one or more items");
    if (*first.at != '{' || at_picture(first)) {
        read_only_input(call, s, path);
        return;
    }
    int count = call->info->inputs.count;
    Stack *stacks = NEW(s->scope, Stack, count);
    for (int i = 0; i < count; i++)
        stacks[i].words.scope = s->scope;
    /* Reading a short instance allocates many times its length, so that memory is reused. */
    Scope *scratch = s->scope = scope_child(call->scope);
    long rows = 0;
    for (bool more = scan_open(s); more; more = scan_next(s, ']')) {
        read_instance(call, s, path_index(scratch, path, rows++), stacks);
        scope_free(scratch);
    }
    s->scope = call->scope;
    for (int i = 0; i < count; i++) {
        if (stacks[i].pictures)
            continue;
        Shape shape = {stacks[i].row.rank + 1, {stacks[i].count}};
        memcpy(shape.dim + 1, stacks[i].row.dim, (MAX_RANK - 1) * sizeof(int));
        invocation_set(
            call, i,
            (Tensor){call->info->inputs.at[i].dtype, shape, (Word *)stacks[i].words.bytes});
    }
}

static Tensor row_of(const Tensor *tensor, int row)
{
    Tensor part = {tensor->dtype, {tensor->shape.rank - 1}, NULL};
    memcpy(part.shape.dim, tensor->shape.dim + 1, (MAX_AXES - 1) * sizeof(int));
    part.data = tensor->data + (size_t)row * tensor_words(&part);
    return part;
}

/* Every result under its name: one row of each, or with -1 all of each. */
static void write_named(Text *json, const Result *results, int count, int row)
{
    for (int i = 0; i < count; i++) {
        Tensor value = row < 0 ? results[i].tensor : row_of(&results[i].tensor, row);
        text_add(json, i ? "," : "{");
        text_quote(json, results[i].name);
        text_add(json, ":");
        tensor_write_nested(json, &value);
    }
    text_add(json, "}");
}

void tf_write_results(Text *json, const Result *results, int count, bool rows)
{
    const Tensor *first = &results[0].tensor;
    for (int i = 0; i < count; i++) {
        const Tensor *tensor = &results[i].tensor;
        signature_require_real(json->scope, results[i].name, tensor->dtype);
        tensor_check_nesting(json->scope, tensor);
        require(json, !rows || (tensor->shape.rank && tensor->shape.dim[0] == first->shape.dim[0]),
                ERR_SHAPE_MISMATCH,
                "the outputs have no first axis in common, as \"%.80s\" has shape %s; send "
                "\"inputs\" in place of \"instances\"",
                results[i].name, shape_text(json->scope, &tensor->shape));
    }
    if (count == 1) {
        tensor_write_nested(json, first);
    } else if (rows) {
        text_add(json, "[");
        for (int row = 0; row < first->shape.dim[0]; row++) {
            text_append(json, ",", row > 0);
            write_named(json, results, count, row);
        }
        text_add(json, "]");
    } else {
        write_named(json, results, count, -1);
    }
}

void tf_write_outputs(Text *json, const ModelInfo *info, const Reply *reply, bool rows)
{
    int count = info->outputs.count;
    Result *named = scope_copy(json->scope, reply->results, (size_t)count * sizeof *named);
    for (int i = 0; i < count; i++)
        named[i].name = signature_name(&info->outputs.at[i]);
    text_add(json, rows ? "{\"predictions\":" : "{\"outputs\":");
    tf_write_results(json, named, count, rows);
}
