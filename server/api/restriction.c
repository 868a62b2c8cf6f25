#include "server/api/restriction.h"

#include <string.h>

/* The reply is the same whether or not the model has something of that name. */
static void require_declared(Scope *scope, const Model *model, TensorName name, bool output)
{
    scope->at = name.path;
    require_in(scope, model_declares(model, name.name, output), ERR_FORBIDDEN,
               "this key reaches only the model's declared %s, and \"%.80s\" is none of them",
               output ? "outputs" : "inputs", name.name);
}

static void refuse_field(Scope *scope, bool given, const char *field)
{
    if (!given)
        return;
    scope->at = path_key(scope, NULL, field);
    scope_fail(scope, ERR_FORBIDDEN, "this key only predicts, and may not use \"%s\"", field);
}

static void check_query(Scope *scope, const Request *request)
{
    const Query *query = request->text ? request->read(scope, request->text) : request->query;
    refuse_field(scope, query->nodes.count, "nodes");
    refuse_field(scope, query->gradients, "gradients");
    refuse_field(scope, query->iterate, "iterate");
    refuse_field(scope, query->profile, "profile");
    /* UM-Bridge finds sizes by a dry run of its own, whose plan the caller never sees. */
    refuse_field(scope, query->dry_run && request->text, "dryRun");
    for (int i = 0; query->outputs && i < query->outputs->count; i++)
        require_declared(scope, request->model, query->outputs->at[i], true);
}

static void check_explanation(Scope *scope, const Model *model, const Explanation *explanation)
{
    refuse_field(scope, explanation->layer.name, "layer");
    if (explanation->of.name)
        require_declared(scope, model, explanation->of, true);
    for (int i = 0; i < explanation->wrt.count; i++)
        require_declared(scope, model, explanation->wrt.at[i], false);
}

void restriction_check(Scope *scope, const Request *request, bool may_explain)
{
    const Path *at = scope->at;
    require_in(scope, request->model && (!request->explanation || may_explain), ERR_FORBIDDEN,
               "this key only predicts");
    check_query(scope, request);
    if (request->explanation)
        check_explanation(scope, request->model, request->explanation);
    for (int i = 0; i < request->input_count; i++) {
        const Input *input = &request->inputs[i];
        if (input->use != INPUT_TARGET)
            require_declared(scope, request->model,
                             (TensorName){input->name, input_path(scope, input)}, false);
    }
    scope->at = at;
}

/* Whether the engine blames the server's state or a tensor that the caller sent. */
static bool is_about_the_outside(const Model *model, const Error *error)
{
    static const char *const fields[] = {"/inputs", "/baseline", "/target"};
    bool outside = error_is_passing(error->code);
    for (int i = 0; i < COUNT_OF(fields); i++)
        outside |= !strncmp(error->path, fields[i], strlen(fields[i]));
    return outside && (!*error->node || model_declares(model, error->node, false));
}

Error restriction_error(const Model *model, const Error *error)
{
    if (is_about_the_outside(model, error))
        return *error;
    return (Error){error->code, "the model cannot answer this request; the server's log has the "
                                "reason, under the request's X-Request-Id"};
}
