#include "engine/model/problems.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

/* A failure's sentence may open with its place: `in the layer "NAME": CAUSE`. */
static void note(Model *model, const char *message)
{
    Scope *scope = model->scope;
    const char *open = strchr(message, '"'), *close = open ? strchr(open + 1, '"') : NULL;
    const char *colon = close ? strstr(close, ": ") : NULL;
    bool placed = colon && (colon == close + 1 || !strncmp(message, "in the ", 7));
    Problem problem = {placed ? scope_printf(scope, "%.*s", (int)(close - open - 1), open + 1)
                              : NULL,
                       scope_printf(scope, "%s", placed ? colon + 2 : message)};
    PUSH(scope, model->inspection->problems, problem);
}

bool model_attempt(Model *model, void (*work)(void *), void *argument)
{
    const char *within = model->scope->within;
    if (scope_try(model->scope, work, argument))
        return true;
    if (!model->inspection)
        scope_fail_with(model->scope, &model->scope->error);
    model->scope->within = within;
    note(model, model->scope->error.message);
    return false;
}

void model_refuse(Model *model, const char *format, ...)
{
    char cause[sizeof model->scope->error.message];
    va_list args;
    va_start(args, format);
    vsnprintf(cause, sizeof cause, format, args);
    va_end(args);
    const char *within = model->scope->within;
    require(model, model->inspection, ERR_INVALID_MODEL, "%s", cause);
    note(model, within ? scope_printf(model->scope, "%s: %s", within, cause) : cause);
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

typedef struct {
    LayerReader *r;
    const Site *site;
    const char *kind;
    const cJSON *config;
    Flows in, out;
} Attempt;

static void add_layer(void *argument)
{
    Attempt *a = argument;
    a->out = reader_add_layer(a->r, a->site, a->kind, a->config, a->in);
}

/* Its inputs, and the weights that are named after it. */
static Names likely_inputs(LayerReader *r, const Site *site, Flows in)
{
    Names inputs = {0};
    for (int i = 0; i < in.count; i++)
        PUSH(r->scope, inputs, in.at[i].name);
    const char *part = scope_printf(r->scope, "/%s/", site->name);
    for (int i = 0; i < r->model->weights.count; i++) {
        const char *name = r->model->weights.at[i]->spec.name;
        if (strstr(name, part + 1) == name || strstr(name, part))
            PUSH(r->scope, inputs, name);
    }
    return inputs;
}

Flows reader_attempt_layer(LayerReader *r, const Site *site, const char *kind, const cJSON *config,
                           Flows in)
{
    Attempt attempt = {r, site, kind, config, in};
    int nodes_before = r->model->nodes.count;
    if (model_attempt(r->model, add_layer, &attempt))
        return attempt.out;
    r->model->nodes.count = nodes_before;
    const char *name = scope_printf(r->scope, "%s%s", site->prefix, site->name);
    Names inputs = likely_inputs(r, site, in);
    model_add_node(r->model, inspection_stand_in(
                                 r->model, (ForeignNode){name, kind, inputs.at, inputs.count}));
    Flows out = {0};
    PUSH(r->scope, out, (Flow){name, .unknown = true});
    return out;
}
