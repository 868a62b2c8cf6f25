#include "engine/formats/formula/parser.h"

#include "engine/base/text.h"
#include "engine/formats/formula/lexer.h"

#include <math.h>

typedef struct {
    Scope *scope;
    const Path *path;
    const Token *next;
    int depth;
    Formula formula;
} Parser;

#define refuse(p, token, ...)                                                                      \
    ((p)->scope->at = path_column((p)->scope, (p)->path, (token)->column),                         \
     fail(p, ERR_INVALID_REQUEST, __VA_ARGS__))

/* Python's binary operators below the unary ones, the loosest first. */
static const char *const LEVELS[] = {"< <= > >= == !=", "|",   "^",         "&",
                                     "<< >>",           "+ -", "* / // % @"};
enum { COMPARISONS = 0 };

static const char MODULES[] = "np numpy jnp math scipy";
static const char ATTRIBUTES[] = "T mT shape ndim size dtype real imag";

/* What Python or C would take at a place where a formula does not. */
static const struct {
    const char *tokens, *advice;
} SLIPS[] = {
    {"and &&", "write & with brackets round each comparison, as in (a > 0) & (b > 0)"},
    {"or ||", "write | with brackets round each comparison, as in (a > 0) | (b > 0)"},
    {"not", "write ~, as in ~(a > 0)"},
    {"if else", "write where(condition, a, b)"},
    {"for while lambda", "to repeat something, use a Loop node"},
    {"=", "each entry holds one formula, and a comparison is written =="},
    {"/ :", "a name that holds it goes in backquotes"},
};

#define FLOAT(value)                                                                               \
    {                                                                                              \
        STEP_FLOAT, .number = (value)                                                              \
    }
#define STRING(value)                                                                              \
    {                                                                                              \
        STEP_STRING, .text = (value)                                                               \
    }

// clang-format off
static const struct {
    const char *words;
    FormulaStep step;
} CONSTANTS[] = {
    {"pi π", FLOAT(M_PI)}, {"inf Inf Infinity", FLOAT(INFINITY)}, {"nan NaN", FLOAT(NAN)},
    {"newaxis", {STEP_NONE}}, {"bool bool_", STRING("bool")}, {"int", STRING("int")}, {"float", STRING("float")},
    {"int8", STRING("int8")}, {"int16", STRING("int16")}, {"int32", STRING("int32")}, {"int64", STRING("int64")},
    {"uint8", STRING("uint8")}, {"uint16", STRING("uint16")}, {"uint32", STRING("uint32")}, {"uint64", STRING("uint64")},
    {"float16", STRING("float16")}, {"bfloat16", STRING("bfloat16")}, {"float32", STRING("float32")},
    {"float64", STRING("float64")}, {"complex64", STRING("complex64")},
};
// clang-format on

const FormulaStep *formula_constant(const char *word)
{
    for (int i = 0; i < COUNT_OF(CONSTANTS); i++)
        if (is_one_of(word, CONSTANTS[i].words))
            return &CONSTANTS[i].step;
    return NULL;
}

static bool is_symbol(const Token *token, const char *symbols)
{
    return token->kind == TOKEN_SYMBOL && is_one_of(token->text, symbols);
}

static bool is_word(const Token *token, const char *words)
{
    return token->kind == TOKEN_WORD && is_one_of(token->text, words);
}

static bool is_name(const Token *token)
{
    return token->kind == TOKEN_QUOTED_NAME ||
           (token->kind == TOKEN_WORD && !is_word(token, "true True false False None null not"));
}

static bool accept(Parser *p, const char *symbol)
{
    bool found = is_symbol(p->next, symbol);
    p->next += found;
    return found;
}

static _Noreturn void refuse_next(Parser *p, const char *wanted)
{
    const Token *token = p->next;
    if (token->kind == TOKEN_END)
        refuse(p, token, "the formula ends where %s belongs", wanted);
    const char *advice = NULL;
    for (int i = 0; i < COUNT_OF(SLIPS); i++)
        if (is_symbol(token, SLIPS[i].tokens) || is_word(token, SLIPS[i].tokens))
            advice = SLIPS[i].advice;
    if (!advice && is_name(token) && is_symbol(token + 1, "="))
        advice = "each entry holds one formula";
    refuse(p, token, "\"%.80s\" stands where %s belongs%s%s", token->text, wanted,
           advice ? "; " : "", advice ? advice : "");
}

static void close_bracket(Parser *p, const Token *opening)
{
    const char *closing = *opening->text == '(' ? ")" : "]";
    if (p->next->kind == TOKEN_END)
        refuse(p, opening, "this %s is never closed", opening->text);
    if (!accept(p, closing))
        refuse_next(p, scope_printf(p->scope, "an operator, a comma or %s", closing));
}

static void emit(Parser *p, const Token *token, FormulaStep step)
{
    step.column = token->column;
    PUSH(p->scope, p->formula.steps, step);
}

static TensorName name_at(Parser *p, const Token *token)
{
    return (TensorName){token->text, path_column(p->scope, p->path, token->column)};
}

static void read_binary(Parser *p, int level);

static void read_expression(Parser *p)
{
    read_binary(p, 0);
}

static void read_slice_part(Parser *p)
{
    if (is_symbol(p->next, ": , ]"))
        emit(p, p->next, (FormulaStep){STEP_NONE});
    else
        read_expression(p);
}

static void read_subscript(Parser *p)
{
    const Token *first = p->next;
    if (is_symbol(first, ":"))
        read_slice_part(p);
    else
        read_expression(p);
    int parts = 1;
    for (; parts < 3 && accept(p, ":"); parts++)
        read_slice_part(p);
    if (parts > 1)
        emit(p, first, (FormulaStep){STEP_SLICE, .count = parts});
}

static bool at_end_of_list(const Parser *p)
{
    return p->next->kind == TOKEN_END || is_symbol(p->next, ") ] ;");
}

/* One value, or with a comma a tuple. */
static void read_tuple(Parser *p, void (*read_item)(Parser *))
{
    const Token *first = p->next;
    read_item(p);
    if (!is_symbol(p->next, ","))
        return;
    int count = 1;
    for (; accept(p, ",") && !at_end_of_list(p); count++)
        read_item(p);
    emit(p, first, (FormulaStep){STEP_TUPLE, .count = count});
}

static void read_list(Parser *p, const Token *opening, StepKind kind)
{
    int count = 0;
    for (; !at_end_of_list(p) && (!count || (accept(p, ",") && !at_end_of_list(p))); count++)
        read_expression(p);
    emit(p, opening, (FormulaStep){kind, .count = count});
}

static Passed read_argument(Parser *p)
{
    Passed passed = {.first_name = p->formula.names.count};
    if (is_name(p->next) && is_symbol(p->next + 1, "=")) {
        passed.keyword = p->next->text;
        p->next += 2;
    }
    int first = p->formula.steps.count;
    read_expression(p);
    passed.names = p->formula.names.count - passed.first_name;
    StepKind last = p->formula.steps.at[p->formula.steps.count - 1].kind;
    if (p->formula.steps.count - first != passed.names + (last == STEP_LIST || last == STEP_TUPLE))
        passed.names = -1;
    return passed;
}

/* The arguments in brackets. A method's first is on the stack already. */
static void read_call(Parser *p, const Token *token, const char *name, const Passed *receiver)
{
    LIST(Passed) passed = {0};
    if (receiver)
        PUSH(p->scope, passed, *receiver);
    const Token *opening = p->next++;
    for (bool more = true; more && !at_end_of_list(p); more = accept(p, ",")) {
        const Token *first = p->next;
        Passed argument = read_argument(p);
        if (!argument.keyword && passed.count && passed.at[passed.count - 1].keyword)
            refuse(p, first, "an argument without a keyword follows one with a keyword");
        PUSH(p->scope, passed, argument);
    }
    close_bracket(p, opening);
    emit(p, token, (FormulaStep){STEP_CALL, 0, passed.count, name, .passed = passed.at});
}

static bool is_dotted(const Token *token)
{
    return is_symbol(token + 1, ".") && token[2].kind == TOKEN_WORD;
}

/* A function or a constant, after any "np.". The name keeps a "linalg." or an "fft.". */
static bool read_qualified(Parser *p)
{
    const Token *first = p->next, *token = first;
    if (is_word(token, MODULES) && is_dotted(token))
        token += 2;
    if (token != first && is_word(token, "special") && is_dotted(token))
        token += 2;
    const char *name = token->text;
    if (is_dotted(token) && is_symbol(token + 3, "(") &&
        (is_word(token, token == first ? "linalg" : "linalg fft random") ||
         (is_word(token, "fft") && is_word(token + 2, "fft ifft")))) {
        name = scope_printf(p->scope, "%s.%s", name, token[2].text);
        token += 2;
    }
    if (token == first && !is_symbol(token + 1, "("))
        return false;
    p->next = token + 1;
    if (is_symbol(p->next, "("))
        read_call(p, first, name, NULL);
    else if (!strcmp(name, "e"))
        emit(p, first, (FormulaStep)FLOAT(M_E));
    else if (formula_constant(name))
        emit(p, first, *formula_constant(name));
    else
        refuse(p, token, "%s has no constant \"%.80s\"", first->text, name);
    return true;
}

static void read_atom(Parser *p)
{
    const Token *token = p->next;
    if (is_name(token) && read_qualified(p))
        return;
    p->next++;
    if (is_name(token)) {
        PUSH(p->scope, p->formula.names, name_at(p, token));
        emit(p, token, (FormulaStep){STEP_NAME, .text = token->text});
    } else if (token->kind == TOKEN_INTEGER || token->kind == TOKEN_FLOAT) {
        emit(p, token,
             (FormulaStep){token->kind == TOKEN_FLOAT ? STEP_FLOAT : STEP_INTEGER,
                           .number = token->number});
    } else if (token->kind == TOKEN_STRING) {
        emit(p, token, (FormulaStep)STRING(token->text));
    } else if (is_word(token, "true True false False")) {
        emit(p, token, (FormulaStep){STEP_BOOL, .number = is_word(token, "true True")});
    } else if (is_word(token, "None null") || is_symbol(token, "...")) {
        emit(p, token, (FormulaStep){token->kind == TOKEN_WORD ? STEP_NONE : STEP_ELLIPSIS});
    } else if (is_symbol(token, "( [")) {
        if (is_symbol(token, "[") || at_end_of_list(p))
            read_list(p, token, is_symbol(token, "[") ? STEP_LIST : STEP_TUPLE);
        else
            read_tuple(p, read_expression);
        close_bracket(p, token);
    } else {
        p->next = token;
        refuse_next(p, "a value");
    }
}

/* x.f(a) is f(x, a), and x.shape is shape(x). */
static void read_member(Parser *p)
{
    static const Passed receiver = {.names = -1};
    const Token *token = p->next;
    if (token->kind != TOKEN_WORD)
        refuse_next(p, "an attribute or a method");
    p->next++;
    if (is_symbol(p->next, "("))
        read_call(p, token, token->text, &receiver);
    else if (is_word(token, ATTRIBUTES))
        emit(p, token,
             (FormulaStep){STEP_CALL, 0, 1, is_word(token, "T") ? "transpose" : token->text,
                           .passed = &receiver});
    else
        refuse(p, token,
               "a tensor has no attribute \"%.80s\", only %s; a method needs brackets, and a name "
               "with a dot goes in backquotes",
               token->text, ATTRIBUTES);
}

static void read_primary(Parser *p)
{
    read_atom(p);
    for (const Token *token = p->next; accept(p, "[ ."); token = p->next) {
        if (is_symbol(token, ".")) {
            read_member(p);
            continue;
        }
        read_tuple(p, read_subscript);
        close_bracket(p, token);
        emit(p, token, (FormulaStep){STEP_INDEX, .count = 2});
    }
    if (p->next->kind == TOKEN_FLOAT && *p->next->text == '.')
        refuse(p, p->next, "a name with a dot goes in backquotes");
}

/* A power binds tighter than a sign on its left, and looser than one on its right. */
static void read_unary(Parser *p)
{
    const Token *token = p->next;
    if (p->depth++ > DEEPEST_FORMULA) {
        p->scope->at = path_column(p->scope, p->path, token->column);
        fail(p, ERR_LIMIT_EXCEEDED, "the formula nests past the limit of %d", DEEPEST_FORMULA);
    }
    bool signed_value = accept(p, "+ - ~");
    if (!signed_value) {
        read_primary(p);
        token = p->next;
    }
    if (signed_value || accept(p, "**")) {
        read_unary(p);
        emit(p, token, (FormulaStep){STEP_OPERATOR, 0, signed_value ? 1 : 2, token->text});
    }
    p->depth--;
}

static int level_of(const Token *token)
{
    for (int level = 0; level < COUNT_OF(LEVELS); level++)
        if (is_symbol(token, LEVELS[level]))
            return level;
    return -1;
}

/* Takes the operators of this level and of tighter ones. */
static void read_binary(Parser *p, int level)
{
    read_unary(p);
    for (int found; (found = level_of(p->next)) >= level;) {
        const Token *token = p->next++;
        read_binary(p, found + 1);
        emit(p, token, (FormulaStep){STEP_OPERATOR, 0, 2, token->text});
        if (found == COMPARISONS && level_of(p->next) == COMPARISONS)
            refuse(p, p->next,
                   "comparisons cannot be chained, and & and | bind tighter than they do; write "
                   "(a < b) & (b < c)");
    }
}

static _Noreturn void refuse_targets(Parser *p)
{
    const Token *token = p->next, *equals = token;
    while (equals->kind != TOKEN_END && !is_symbol(equals, "= ("))
        equals++;
    bool assigns = is_symbol(equals, "=") && p->formula.targets.count;
    refuse(p, token, "a formula must begin with NAME =, as in \"y = 2 * x\"%s",
           !assigns                ? ""
           : is_symbol(token, "[") ? "; a tensor cannot be changed in place"
           : token + 1 == equals   ? "; a name gets its value only once"
                                   : "; a name that is no identifier goes in backquotes");
}

static void read_targets(Parser *p)
{
    const char *closing = accept(p, "(") ? ")" : accept(p, "[") ? "]" : NULL;
    do {
        if (!is_name(p->next))
            break;
        PUSH(p->scope, p->formula.targets, name_at(p, p->next++));
    } while (accept(p, ","));
    bool trailing_comma = p->formula.targets.count == 1 && is_symbol(p->next - 1, ",");
    if (!p->formula.targets.count || (closing && !accept(p, closing)) || !accept(p, "="))
        refuse_targets(p);
    p->formula.unpacks = trailing_comma || p->formula.targets.count > 1;
}

static Formula parse(Scope *scope, const char *text, const Path *path, bool has_targets)
{
    scope->at = path;
    require_in(scope, strnlen(text, LONGEST_FORMULA + 1) <= LONGEST_FORMULA, ERR_LIMIT_EXCEEDED,
               "the formula passes the limit of %d bytes; put large tensors in inputs",
               LONGEST_FORMULA);
    Parser parser = {scope, path, formula_tokens(scope, text, path).at}, *p = &parser;
    if (has_targets)
        read_targets(p);
    read_tuple(p, read_expression);
    if (is_symbol(p->next, ") ]"))
        refuse(p, p->next, "this %s closes nothing", p->next->text);
    if (accept(p, ";") && p->next->kind != TOKEN_END)
        refuse(p, p->next, "each entry holds one formula, and more follows the semicolon");
    if (p->next->kind != TOKEN_END)
        refuse_next(p, "an operator");
    return p->formula;
}

Formula formula_parse(Scope *scope, const char *text, const Path *path)
{
    return parse(scope, text, path, true);
}

Formula formula_parse_expression(Scope *scope, const char *text, const Path *path)
{
    return parse(scope, text, path, false);
}
