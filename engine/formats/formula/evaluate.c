#include "engine/formats/formula/evaluate.h"

#include "engine/formats/formula/binding.h"
#include "engine/formats/formula/indexing.h"
#include "engine/formats/formula/operators.h"

#include <assert.h>

static const Item *run(Evaluation *e, const Formula *formula, const Item *const *named,
                       const Path *entry);

/* Runs a builtin's formula, or a parameter's default. Failures are blamed on the user's call. */
static const Item *run_text(Evaluation *e, const char *text, const Binding *b)
{
    if (!strcmp(text, "None"))
        return &NONE_ITEM;
    Formula formula = formula_parse_expression(e->scope, text, e->path);
    const Item **named = NEW(e->scope, const Item *, formula.names.count);
    for (int i = 0; i < formula.names.count; i++)
        for (int k = 0; k < b->parameters; k++)
            named[i] = strcmp(b->names[k], formula.names.at[i].name) != 0 ? named[i] : b->in[k];
    return run(e, &formula, named, NULL);
}

static const Item *call(Evaluation *e, const FormulaStep *step, const Item *const *arguments)
{
    Binding b = bind_call(e, step, arguments);
    if (b.op) {
        const Item *y = items_apply(e, b.op, b.operands.at, b.operands.count);
        Items results = y->items;
        if (b.several && !results.count)
            PUSH(e->scope, results, y);
        return b.several ? item_list(e, FORM_RESULTS, results) : y;
    }
    for (int i = 0; i < b.parameters; i++)
        b.in[i] = b.in[i] ? b.in[i] : run_text(e, b.defaults[i], &b);
    return b.builtin->call ? b.builtin->call(e, b.builtin, b.in)
                           : run_text(e, b.builtin->formula, &b);
}

/* For a step that takes nothing from the stack. */
static const Item *constant_of(Evaluation *e, const FormulaStep *step)
{
    switch (step->kind) {
    case STEP_BOOL:
        return item_number(e, PLAIN_BOOL, step->number);
    case STEP_INTEGER:
        return item_integer(e, step->number);
    case STEP_FLOAT:
        return item_number(e, PLAIN_FLOAT, step->number);
    case STEP_STRING:
        return item_string(e, step->text);
    case STEP_ELLIPSIS:
        return item_new(e, (Item){ITEM_ELLIPSIS});
    default:
        return &NONE_ITEM;
    }
}

static Items copied(Evaluation *e, const Item *const *in, int count)
{
    Items items = {0};
    for (int i = 0; i < count; i++)
        PUSH(e->scope, items, in[i]);
    return items;
}

static const Item *run_step(Evaluation *e, const FormulaStep *step, const Item *const *in)
{
    switch (step->kind) {
    case STEP_OPERATOR:
        return step->count == 1 ? operator_unary(e, step->text, in[0])
                                : operator_binary(e, step->text, in[0], in[1]);
    case STEP_LIST:
        return item_list(e, FORM_LIST, copied(e, in, step->count));
    case STEP_TUPLE:
        return item_list(e, FORM_TUPLE, copied(e, in, step->count));
    case STEP_SLICE:
        return item_new(e, (Item){ITEM_SLICE, .items = copied(e, in, step->count)});
    case STEP_INDEX:
        return item_index(e, in[0], in[1]);
    case STEP_CALL:
        return call(e, step, in);
    default:
        return constant_of(e, step);
    }
}

/* With an `entry`, each step's failures are blamed on its column there. */
static const Item *run(Evaluation *e, const Formula *formula, const Item *const *named,
                       const Path *entry)
{
    const Item **stack = NEW(e->scope, const Item *, formula->steps.count);
    int height = 0;
    for (int i = 0; i < formula->steps.count; i++) {
        const FormulaStep *step = &formula->steps.at[i];
        e->scope->at = e->path = entry ? path_column(e->scope, entry, step->column) : e->path;
        height -= step->count;
        stack[height] = step->kind == STEP_NAME ? *named++ : run_step(e, step, stack + height);
        assert(stack[height]);
        height++;
    }
    return stack[0];
}

/* The item for a name that the formula reads. One that another formula defined keeps its nature:
 *
 *     n = 2 * 3         a plain number, unless something is differentiated with respect to n
 *     s = (2, 3)        a tuple, since it is likely to be a shape; any other list becomes an array
 *     r = top_k(x, 2)   all the results, so that r[1] is the second */
static const Item *item_of(Evaluation *e, const Argument *argument, const char *name)
{
    if (argument->literal)
        return constant_of(e, formula_constant(name));
    const Item *was = argument->value.item;
    if (was && item_is_plain(was) && argument->value.real->kind != NODE_MARK)
        return was->form == FORM_TUPLE && was->type != PLAIN_FLOAT ? was : item_as_array(e, was);
    Item item = {ITEM_TENSOR, .tensor = *argument};
    item.tensor.value.item = NULL;
    if (!was || item_is_plain(was) || !argument->all.count)
        return item_new(e, item);
    graph_spend(e->g, argument->all.count);
    for (int i = 0; i < argument->all.count; i++)
        PUSH(e->scope, item.items, item_tensor(e, argument->all.at[i]));
    item.form = FORM_RESULTS;
    return was->kind == ITEM_LIST ? item_list(e, FORM_RESULTS, item.items) : item_new(e, item);
}

static Items unpacked(Evaluation *e, const Item *y, int targets)
{
    if (y->kind == ITEM_TENSOR && y->items.count >= targets)
        return (Items){y->items.at, targets};
    bool is_tensor = y->kind != ITEM_LIST && !y->items.count;
    Shape shape = is_tensor ? item_shape(e, y) : SHAPE(y->items.count);
    require(
        e, shape.dim[0] == targets, ERR_INVALID_REQUEST, "the formula has %d names for %s", targets,
        is_tensor ? scope_printf(e->scope, "one result, of shape %s", shape_text(e->scope, &shape))
                  : scope_printf(e->scope, "%d results", y->items.count));
    return item_entries(e, y);
}

static ValueList outputs_of(Evaluation *e, const Formula *formula, const Item *y)
{
    e->scope->at = e->path = formula->targets.at[0].path;
    bool has_results = y->kind == ITEM_TENSOR ? y->items.count : y->form == FORM_RESULTS;
    Items results = formula->unpacks ? unpacked(e, y, formula->targets.count)
                    : has_results    ? y->items
                                     : (Items){&y, 1};
    require(e, results.count > 0, ERR_INVALID_REQUEST, "the formula has no result");
    ValueList outputs = {0};
    for (int i = 0; i < results.count; i++) {
        Value value = item_value(e, results.at[i]);
        PUSH(e->scope, outputs,
             (Value){value.real, value.imag,
                     .item = item_is_plain(results.at[i]) ? results.at[i] : NULL});
    }
    if (!formula->unpacks && y->form == FORM_RESULTS)
        outputs.at[0].item = y;
    return outputs;
}

ValueList formula_lower(Graph *g, Host *host, const NodeSpec *node, const Argument *arguments)
{
    jmp_buf staged;
    if (setjmp(staged))
        return (ValueList){0};
    Evaluation evaluation = {g->scope, g, host, node->doubles, node->path, &staged},
               *e = &evaluation;
    const Formula *formula = node->formula;
    const Item **named = NEW(e->scope, const Item *, formula->names.count);
    for (int i = 0; i < formula->names.count; i++) {
        e->scope->at = formula->names.at[i].path;
        named[i] = item_of(e, &arguments[i], formula->names.at[i].name);
    }
    return outputs_of(e, formula, run(e, formula, named, node->path));
}
