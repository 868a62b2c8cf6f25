#include "engine/formats/formula/binding.h"

#include "engine/ops/names.h"

static const Builtin *const FAMILIES[] = {MATH_FUNCTIONS, REDUCE_FUNCTIONS, LINALG_FUNCTIONS,
                                          CREATE_FUNCTIONS, SHAPE_FUNCTIONS};

static const Builtin *builtin_named(const char *name)
{
    for (int i = 0; i < COUNT_OF(FAMILIES); i++)
        for (const Builtin *row = FAMILIES[i]; row->names; row++)
            if (is_spelt_among(name, row->names))
                return row;
    return NULL;
}

Callee callee_named(Scope *scope, const char *name)
{
    Callee callee = {builtin_named(name), op_spelt(name)};
    const Op *op = callee.op;
    require_in(scope, !op || !op->define, ERR_INVALID_REQUEST,
               "a Loop is written as an object, whose body may hold formulas");
    callee.op_first = op && (!strcmp(name, op->name) || (op->alias && !strcmp(name, op->alias)));
    if (callee.builtin || op)
        return callee;
    OpSuggestion suggestion = op_suggestion(scope, name);
    for (int i = 0; i < COUNT_OF(FAMILIES); i++)
        for (const Builtin *row = FAMILIES[i]; row->names; row++)
            if (*row->names != '.')
                op_suggestion_offer(&suggestion, row->names, NULL);
    op_fail_unknown(&suggestion, "function");
}

/* The parameters of a builtin or of an op, while a call's arguments are matched to them. */
typedef struct {
    Scope *scope;
    const char *function;
    struct {
        const char *names; /* with spaces between them */
        const Item *item;
    } at[MAX_INPUTS + MAX_ATTRS];
    int count, positional;
    int gathers; /* the one that takes further arguments, or -1 */
    /* Why the arguments do not fit: */
    ErrorCode code;
    const char *complaint;
} Slots;

#define complain(slots, error, ...)                                                                \
    ((slots)->code = (error), (slots)->complaint = scope_printf((slots)->scope, __VA_ARGS__), false)

static const char *first_word(Scope *scope, const char *words)
{
    return scope_printf(scope, "%.*s", (int)strcspn(words, " "), words);
}

static bool complain_of_keyword(Slots *s, const char *keyword)
{
    Suggestion suggestion = {.typed = keyword};
    Text known = {s->scope};
    for (int i = 0; i < s->count; i++) {
        const char *name = first_word(s->scope, s->at[i].names);
        suggestion_offer(&suggestion, name);
        text_printf(&known, "%s%s", i ? ", " : "; it takes ", name);
    }
    return complain(s, ERR_UNKNOWN_FIELD, "%.80s has no argument \"%.80s\"%s", s->function, keyword,
                    suggestion.nearest ? suggestion_text(s->scope, &suggestion)
                                       : text_string(&known));
}

/* PyTorch's keywords stand for NumPy's. */
static int slot_named(const Slots *s, const char *keyword)
{
    for (int i = 0; i < s->count; i++)
        if (is_spelt_among(keyword, s->at[i].names))
            return i;
    return !strcmp(keyword, "dim")       ? slot_named(s, "axis")
           : !strcmp(keyword, "keepdim") ? slot_named(s, "keepdims")
                                         : -1;
}

static bool fill_slots(Evaluation *e, Slots *s, const Passed *passed, const Item *const *arguments,
                       int count)
{
    int unnamed = 0;
    while (unnamed < count && !passed[unnamed].keyword)
        unnamed++;
    if (unnamed > s->positional && s->gathers < 0)
        return complain(s, ERR_INVALID_REQUEST,
                        "%.80s takes at most %d argument%s without a keyword, not %d", s->function,
                        s->positional, s->positional == 1 ? "" : "s", unnamed);
    for (int i = 0; i < MIN(unnamed, s->positional); i++)
        s->at[i].item = arguments[i];
    if (unnamed > s->positional) {
        Items rest = {0};
        for (int i = s->gathers; i < unnamed; i++)
            PUSH(e->scope, rest, arguments[i]);
        s->at[s->gathers].item = item_list(e, FORM_TUPLE, rest);
    }
    for (int i = unnamed; i < count; i++) {
        int slot = slot_named(s, passed[i].keyword);
        if (slot < 0)
            return complain_of_keyword(s, passed[i].keyword);
        if (s->at[slot].item)
            return complain(s, ERR_DUPLICATE, "%.80s gets \"%.80s\" twice", s->function,
                            passed[i].keyword);
        s->at[slot].item = arguments[i];
    }
    return true;
}

static bool bind_builtin(Evaluation *e, Binding *b, Slots *s, const FormulaStep *call,
                         const Item *const *arguments)
{
    char *rest = scope_printf(e->scope, "%s", b->builtin->parameters);
    bool keywords_only = false;
    for (char *word; (word = strsep(&rest, " "));) {
        keywords_only |= !strcmp(word, "*");
        if (!strcmp(word, "*"))
            continue;
        s->gathers = *word == '*' ? s->count : s->gathers;
        char *names = strsep(&word, "="), *bar = strchr(names, '|');
        if (bar)
            *bar = ' ';
        s->at[s->count].names = names + (*names == '*');
        b->names[s->count] = first_word(e->scope, s->at[s->count].names);
        b->defaults[s->count++] = word;
        s->positional += !keywords_only;
    }
    if (!fill_slots(e, s, call->passed, arguments, call->count))
        return false;
    b->parameters = s->count;
    for (int i = 0; i < s->count; i++)
        if (!(b->in[i] = s->at[i].item) && !b->defaults[i])
            return complain(s, ERR_INVALID_REQUEST, "%.80s needs the argument \"%s\"", s->function,
                            b->names[i]);
    /* NumPy takes concat([a, b]). Refusing concat(a, b) here leaves that form to the op. */
    bool joins = b->builtin->op && is_one_of(b->builtin->op, "Concat Pack");
    if (joins && b->in[1] && is_given(b->in[1]) && b->in[1]->kind != ITEM_NUMBER)
        return complain(s, ERR_INVALID_REQUEST, "%.80s takes its tensors in one list", s->function);
    return true;
}

static void add_operands(Evaluation *e, Binding *b, int input, const Item *item, bool is_list)
{
    for (int i = 0; i < (is_list ? item->items.count : 1); i++)
        PUSH(e->scope, b->operands, (Operand){NULL, is_list ? item->items.at[i] : item, input});
}

/* Any number of tensors: in one list, or each as an argument. Einsum's equation may come first.
 * Returns how many arguments they are. */
static int bind_variadic(Evaluation *e, Binding *b, const FormulaStep *call,
                         const Item *const *arguments)
{
    int first = 0, end = 0;
    while (end < call->count && !call->passed[end].keyword)
        end++;
    if (!end && call->count && is_spelt_among(call->passed[0].keyword, b->op->inputs[0].name))
        end = 1;
    if (end && arguments[0]->kind == ITEM_STRING && b->op->attrs[0].name)
        PUSH(e->scope, b->operands, (Operand){b->op->attrs[0].name, arguments[first++]});
    if (!first && end && arguments[0]->kind == ITEM_LIST &&
        (end == 1 || arguments[1]->kind == ITEM_NUMBER)) {
        add_operands(e, b, 0, arguments[0], true);
        return 1;
    }
    for (int i = first; i < end; i++)
        add_operands(e, b, 0, arguments[i], false);
    return end;
}

static bool bind_op(Evaluation *e, Binding *b, Slots *s, const FormulaStep *call,
                    const Item *const *arguments)
{
    const Op *op = b->op;
    bool variadic = op->inputs[0].flags & VARIADIC, is_list = false;
    int used = variadic ? bind_variadic(e, b, call, arguments) : 0, inputs = 0;
    for (; !variadic && inputs < MAX_INPUTS && op->inputs[inputs].name; inputs++)
        s->at[s->count++].names = op->inputs[inputs].name;
    for (const AttrSpec *attr = op->attrs; attr < op->attrs + MAX_ATTRS && attr->name; attr++)
        s->at[s->count++].names =
            attr->alias ? scope_printf(e->scope, "%s %s", attr->name, attr->alias) : attr->name;
    s->positional = s->count;
    if (!fill_slots(e, s, call->count ? call->passed + used : NULL, arguments + used,
                    call->count - used))
        return false;
    for (int i = 0; i < s->count; i++) {
        const Item *item = s->at[i].item;
        int flags = i < inputs ? op->inputs[i].flags : 0;
        is_list =
            item && item->kind == ITEM_LIST && ((flags & MANY) || (is_list && (flags & MATCHING)));
        b->several = (flags & MATCHING) ? false : b->several || (is_list && (flags & WRT));
        if (item && i >= inputs)
            PUSH(e->scope, b->operands, (Operand){op->attrs[i - inputs].name, item});
        else if (item && is_given(item))
            add_operands(e, b, i, item, is_list);
    }
    return true;
}

Binding bind_call(Evaluation *e, const FormulaStep *call, const Item *const *arguments)
{
    Callee callee = callee_named(e->scope, call->text);
    Slots first = {0};
    for (int attempt = 0; attempt < 2; attempt++) {
        bool as_op = attempt == 0 ? callee.op_first : !callee.op_first;
        Binding b = {as_op ? NULL : callee.builtin, .op = as_op ? callee.op : NULL};
        Slots slots = {e->scope, call->text, .gathers = -1};
        if (b.op ? bind_op(e, &b, &slots, call, arguments)
                 : b.builtin && bind_builtin(e, &b, &slots, call, arguments))
            return b;
        first = first.complaint ? first : slots;
    }
    fail(e, first.code, "%s", first.complaint);
}
