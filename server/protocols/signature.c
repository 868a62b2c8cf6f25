#include "server/protocols/signature.h"

#include <string.h>

const char *signature_name(const TensorSpec *spec)
{
    return spec->alias ? spec->alias : spec->name;
}

/* The names that the protocols show go in last, and so win. */
static void make_index(SignatureNames *names)
{
    const TensorSpec *end = names->specs + names->count;
    for (const TensorSpec *spec = names->specs; spec < end; spec++) {
        table_put(&names->index, scope_printf(names->index.scope, "%s:0", spec->name), spec);
        table_put(&names->index, spec->name, spec);
    }
    for (int i = names->count - 1; i >= 0; i--)
        table_put(&names->index, signature_name(&names->specs[i]), &names->specs[i]);
}

int signature_find(SignatureNames *names, const char *name)
{
    if (names->count == 1 && !strcmp(signature_name(names->specs), name))
        return 0;
    if (names->count && !names->index.count)
        make_index(names);
    const TensorSpec *spec = table_named(&names->index, name);
    return spec ? (int)(spec - names->specs) : -1;
}

int signature_require(Scope *scope, SignatureNames *names, const char *name, const char *noun)
{
    int found = signature_find(names, name);
    if (found >= 0)
        return found;
    Text known = {.scope = scope};
    for (int i = 0; i < names->count; i++)
        text_printf(&known, "%s\"%s\"", i ? ", " : "; it has ", signature_name(&names->specs[i]));
    scope_fail(scope, ERR_UNKNOWN_NAME, "the model has no %s \"%.80s\"%s", noun, name,
               text_string(&known));
}

void signature_require_real(Scope *scope, const char *name, DType dtype)
{
    if (dtype == DT_COMPLEX64)
        scope_fail(scope, ERR_DTYPE_MISMATCH,
                   "\"%.80s\" is complex64, which this protocol cannot carry; :run can", name);
}

static bool all_batch(const TensorSpec *specs, int count)
{
    for (int i = 0; i < count; i++)
        if (specs[i].shape.rank < 2 || specs[i].shape.dim[0] >= 0)
            return false;
    return count > 0;
}

bool signature_batches(const ModelInfo *info)
{
    return all_batch(info->inputs.at, info->inputs.count) &&
           all_batch(info->outputs.at, info->outputs.count);
}

Invocation invocation_create(Scope *scope, const Model *model)
{
    const ModelInfo *info = model_info(model);
    Invocation call = {scope,
                       model,
                       info,
                       {info->inputs.at, info->inputs.count, {scope}},
                       {info->outputs.at, info->outputs.count, {scope}}};
    for (int i = 0; i < call.info->inputs.count; i++)
        PUSH(scope, call.inputs, (Input){.name = info->inputs.at[i].name});
    return call;
}

static bool is_set(const Input *input)
{
    return input->tensor.data || pictures_are_pending(input);
}

/* Clients of these protocols cannot always send a tensor without axes. */
void invocation_set(Invocation *call, int index, Tensor tensor)
{
    const TensorSpec *spec = &call->info->inputs.at[index];
    require(call, !is_set(&call->inputs.at[index]), ERR_DUPLICATE,
            "the input \"%.80s\" is given twice", signature_name(spec));
    if (spec->shape.rank == 0 && shape_equal(&tensor.shape, &SHAPE(1)))
        tensor.shape = SCALAR;
    call->inputs.at[index].tensor = tensor;
}

const Input *invocation_set_pictures(Invocation *call, int index)
{
    const TensorSpec *spec = &call->info->inputs.at[index];
    require(call, pictures_suit(spec), ERR_DTYPE_MISMATCH,
            "a string can only be a picture, and \"%.80s\" is no batch of images",
            signature_name(spec));
    Input pictures = pictures_create(call->scope, spec, pictures_options(spec));
    invocation_set(call, index, pictures.tensor);
    call->inputs.at[index].source = pictures.source;
    return &call->inputs.at[index];
}

void invocation_add(Invocation *call, const char *name, Tensor tensor)
{
    PUSH(call->scope, call->inputs, (Input){tensor, .name = name});
}

void invocation_want(Invocation *call, const char *name, const Path *path)
{
    PUSH(call->scope, call->outputs, (TensorName){name, path});
}

Request *invocation_request(Invocation *call)
{
    Scope *scope = call->scope;
    scope->at = NULL;
    for (int i = 0; i < call->info->inputs.count; i++)
        require(call, is_set(&call->inputs.at[i]), ERR_INVALID_REQUEST,
                "the model needs the input \"%.120s\"", signature_name(&call->info->inputs.at[i]));
    Query *query = scope_copy(scope, &call->query, sizeof *query);
    if (call->outputs.count)
        query->outputs = scope_copy(scope, &call->outputs, sizeof call->outputs);
    return scope_copy(scope, &(Request){call->inputs.at, call->inputs.count, call->model, query},
                      sizeof(Request));
}
