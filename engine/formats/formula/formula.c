#include "engine/formats/formula/formula.h"

#include "engine/formats/formula/binding.h"
#include "engine/formats/formula/evaluate.h"
#include "engine/ops/names.h"

enum { READ, DIFFERENTIATED };

static ValueList pass_on(Graph *g, Host *host, const NodeSpec *node, const Argument *arguments)
{
    (void)host;
    (void)node;
    ValueList outputs = {0};
    PUSH(g->scope, outputs, arguments[0].value);
    return outputs;
}

static const Op FORMULA = {"Formula",
                           .inputs = {[READ] = {"names"}, [DIFFERENTIATED] = {"wrt", WRT}},
                           .lower_whole = formula_lower};
/* One name of "A, B = EXPRESSION". */
static const Op RESULT = {"Formula", .inputs = {{"result"}}, .lower_whole = pass_on};

/* The network must know beforehand what a derivative is taken with respect to. */
static void check_call(Scope *scope, NodeSpec *node, const FormulaStep *call)
{
    scope->at = path_column(scope, node->path, call->column);
    const Op *op = callee_named(scope, call->text).op;
    for (int i = 0; op && (op->inputs[DERIVATIVE_WRT].flags & WRT) && i < call->count; i++) {
        const Passed *passed = &call->passed[i];
        if (passed->keyword ? !is_spelt_among(passed->keyword, op->inputs[DERIVATIVE_WRT].name)
                            : i != DERIVATIVE_WRT)
            continue;
        require_in(scope, passed->names > 0, ERR_INVALID_REQUEST,
                   "wrt of %s must be a name or a list of names", op->name);
        for (int k = passed->first_name; k < passed->first_name + passed->names; k++) {
            node->inputs.at[k].input = DIFFERENTIATED;
            node->inputs.at[k].literal = NULL;
        }
    }
}

/* The text is an attr so that it is part of a plan's key. */
static NodeSpec node_of(Scope *scope, const Formula *formula, const char *text, const Path *path)
{
    static const Literal constant;
    NodeSpec node = {formula->targets.at[0].name, &FORMULA, .path = path, .formula = formula};
    PUSH(scope, node.attrs, (Attr){"text", {VALUE_STRING, .string = text}});
    for (int i = 0; i < formula->names.count; i++) {
        TensorName name = formula->names.at[i];
        PUSH(scope, node.inputs,
             (NodeInput){READ, name.name, formula_constant(name.name) ? &constant : NULL,
                         name.path});
    }
    for (int i = 0; i < formula->steps.count; i++)
        if (formula->steps.at[i].kind == STEP_CALL)
            check_call(scope, &node, &formula->steps.at[i]);
    return node;
}

void formula_read(Scope *scope, const char *text, const Path *path, NodeSpecs *nodes)
{
    Formula *formula = NEW(scope, Formula, 1);
    *formula = formula_parse(scope, text, path);
    NodeSpec *whole = NEW(scope, NodeSpec, 1);
    *whole = node_of(scope, formula, text, path);
    TensorNames targets = formula->targets;
    whole->path = targets.at[0].path;
    if (targets.count == 1) {
        PUSH(scope, *nodes, *whole);
        return;
    }
    int before = nodes->count;
    for (int i = 0; i < targets.count; i++) {
        if (!strcmp(targets.at[i].name, "_"))
            continue;
        NodeSpec result = {targets.at[i].name, &RESULT, .path = targets.at[i].path};
        result.attrs = nodes->count == before ? whole->attrs : (Attrs){0};
        PUSH(scope, result.inputs, (NodeInput){.path = result.path, .shared = whole, .output = i});
        PUSH(scope, *nodes, result);
    }
    scope->at = whole->path;
    require_in(scope, nodes->count > before, ERR_INVALID_REQUEST,
               "a formula needs a name other than _");
    whole->name = nodes->at[before].name;
}
