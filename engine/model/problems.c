#include "engine/model/problems.h"

static void note(Model *model, const Error *error)
{
    Scope *scope = model->scope;
    if (!model->inspection)
        scope_fail_with(scope, error);
    PUSH(scope, model->inspection->problems,
         (Problem){*error->node ? scope_printf(scope, "%s", error->node) : NULL,
                   scope_printf(scope, "%s", error->message + error->cause)});
}

bool model_attempt(Model *model, void (*work)(void *), void *argument)
{
    ModelPlace within = model->scope->within;
    if (scope_try(model->scope, work, argument))
        return true;
    model->scope->within = within;
    note(model, &model->scope->error);
    return false;
}

void model_refuse(Model *model, const char *cause)
{
    Error error = scope_error(model->scope, ERR_UNSUPPORTED_MODEL, cause);
    note(model, &error);
}

/* What reads such an output is passed over, as on a branch that is not taken. */
static Node *no_values(Graph *g, Lowering *l)
{
    enum { MOST_OUTPUTS = 256 };
    l->outputs = (ValueList){NEW(g->scope, Value, MOST_OUTPUTS), MOST_OUTPUTS, MOST_OUTPUTS};
    return NULL;
}

ForeignNode inspection_stand_in(Model *model, ForeignNode node)
{
    table_put(&model->inspection->passed_over, node.name, model);
    node.lower = no_values;
    return node;
}
