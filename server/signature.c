#include "server/signature.h"

#include <string.h>

const char *signature_name(const TensorSpec *spec)
{
    return spec->alias ? spec->alias : spec->name;
}

int signature_find(const TensorSpec *specs, int count, const char *name)
{
    int found = -1;
    for (int i = 0; i < count; i++) {
        if (!strcmp(signature_name(&specs[i]), name))
            return i;
        size_t length = strlen(specs[i].name);
        if (!strncmp(specs[i].name, name, length) &&
            (!name[length] || !strcmp(name + length, ":0")))
            found = i;
    }
    return found;
}

int signature_require(Scope *scope, const TensorSpec *specs, int count, const char *name,
                      const char *noun)
{
    int found = signature_find(specs, count, name);
    if (found >= 0)
        return found;
    Text known = {.scope = scope};
    for (int i = 0; i < count; i++)
        text_printf(&known, "%s\"%s\"", i ? ", " : "; it has ", signature_name(&specs[i]));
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
    Invocation call = {scope, model, model_info(model), .added.scope = scope, .rest.scope = scope};
    for (int i = 0; i < call.info->inputs.count; i++)
        PUSH(scope, call.inputs, (Input){0});
    return call;
}

void invocation_set(Invocation *call, int index, Tensor tensor)
{
    Tensor *slot = &call->inputs.at[index].tensor;
    require(call, !slot->data, ERR_DUPLICATE, "the input \"%.80s\" is given twice",
            signature_name(&call->info->inputs.at[index]));
    *slot = tensor;
}

static void add_placeholder(Text *text, const char *name, bool first)
{
    text_append(text, ",", !first);
    text_quote(text, name);
    text_add(text, ":0");
}

void invocation_add(Invocation *call, const char *name, Tensor tensor)
{
    add_placeholder(&call->added, name, call->inputs.count == 0);
    PUSH(call->scope, call->inputs, (Input){.tensor = tensor});
}

Request *invocation_request(Invocation *call)
{
    Text skeleton = {.scope = call->scope};
    call->scope->at = NULL;
    text_add(&skeleton, "{\"inputs\":{");
    for (int i = 0; i < call->info->inputs.count; i++) {
        const TensorSpec *spec = &call->info->inputs.at[i];
        require(call, call->inputs.at[i].tensor.data, ERR_INVALID_REQUEST,
                "the model needs the input \"%.120s\"", signature_name(spec));
        add_placeholder(&skeleton, spec->name, i == 0);
    }
    text_printf(&skeleton, "%s}%s}", text_string(&call->added), text_string(&call->rest));
    Request request = {text_string(&skeleton), call->inputs.at, call->inputs.count, call->model};
    return scope_copy(call->scope, &request, sizeof request);
}
