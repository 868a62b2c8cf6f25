#include "engine/formats/formula/operators.h"

#include <math.h>

static bool is(const char *symbol, const char *other)
{
    return !strcmp(symbol, other);
}

static bool is_bool(Evaluation *e, const Item *x)
{
    return item_dtype(e, x) == DT_BOOL;
}

static bool is_float(Evaluation *e, const Item *x)
{
    return item_is_plain(x) ? x->type == PLAIN_FLOAT : DTYPES[item_dtype(e, x)].kind >= KIND_FLOAT;
}

/* The remainder with the sign of b. */
static Number modulo(Number a, Number b)
{
    Number rest = fmodl(a, b);
    return rest == 0 ? copysignl(0, b) : (rest < 0) != (b < 0) ? rest + b : rest;
}

static Number arithmetic(const char *symbol, Number a, Number b)
{
    switch (*symbol) {
    case '+':
        return a + b;
    case '-':
        return a - b;
    case '*':
        return symbol[1] ? powl(a, b) : a * b;
    case '/':
        return !symbol[1] || b == 0  ? a / b
               : isinf(modulo(a, b)) ? -1
                                     : copysignl(roundl((a - modulo(a, b)) / b), a / b);
    case '%':
        return modulo(a, b);
    default:
        return floorl(ldexpl(a, (int)fminl(b, INT16_MAX) * (*symbol == '<' ? 1 : -1)));
    }
}

/* Integers are exact up to 64 bits, and go on as floats from there. */
static const Item *plain_arithmetic(Evaluation *e, const char *symbol, const Item *a, const Item *b)
{
    PlainType type = MAX(PLAIN_INTEGER, MAX(a->type, b->type));
    require(e, type == PLAIN_FLOAT || b->number != 0 || !is_one_of(symbol, "// %"),
            ERR_INVALID_VALUE, "an integer is divided by 0");
    require(e, !is_one_of(symbol, "<< >>") || (type != PLAIN_FLOAT && b->number >= 0),
            ERR_DTYPE_MISMATCH, "%s needs integers, of which the second is not negative", symbol);
    Number result = arithmetic(symbol, a->number, b->number);
    if (type == PLAIN_FLOAT || is(symbol, "/") || (is(symbol, "**") && b->number < 0) ||
        (!dtype_holds(DT_INT64, result) && !dtype_holds(DT_UINT64, result)))
        return item_number(e, PLAIN_FLOAT, (double)result);
    return item_number(e, type, result == 0 ? 0 : result);
}

static bool is_sequence(const Item *x)
{
    return x->kind == ITEM_LIST && x->form != FORM_ARRAY;
}

static const Item *joined(Evaluation *e, const Item *first, const Item *other, Number times)
{
    require(e, times * other->entries <= LONGEST_LIST, ERR_LIMIT_EXCEEDED,
            "a list passes the limit of %d entries", LONGEST_LIST);
    Items items = {0};
    graph_spend(e->g,
                (first ? first->items.count : 0) + (int64_t)fmaxl(times * other->items.count, 0));
    for (int i = 0; first && i < first->items.count; i++)
        PUSH(e->scope, items, first->items.at[i]);
    for (int i = 0; i < times * other->items.count; i++)
        PUSH(e->scope, items, other->items.at[i % other->items.count]);
    return item_list(e, FORM_TUPLE, items);
}

/* NULL unless Python gives the operator a meaning of its own. A tuple is most often a shape, and is
 * joined or repeated. A list in square brackets could as well be meant as a tensor. */
static const Item *on_lists(Evaluation *e, const char *symbol, const Item *a, const Item *b)
{
    const Item *list = is_sequence(a) ? a : b, *other = is_sequence(a) ? b : a;
    require(e, !is_sequence(other) || !is_one_of(symbol, "== != < <= > >="), ERR_INVALID_REQUEST,
            "two lists cannot be compared; for their elements, write array([...])");
    bool joins = is(symbol, "+") && is_sequence(other),
         repeats = is(symbol, "*") && is_sequence(list) && other->kind == ITEM_NUMBER &&
                   other->type != PLAIN_FLOAT;
    if (!joins && !repeats)
        return NULL;
    require(e, list->form != FORM_LIST || (joins && other->form != FORM_LIST), ERR_INVALID_REQUEST,
            "in Python this %s makes a longer list; write array([...]) to work on the elements, or "
            "a tuple to lengthen it",
            symbol);
    return joins ? joined(e, a, b, 1) : joined(e, NULL, list, other->number);
}

/* An operand of & | ^ or ~. Numbers that came without a dtype are read again as integers, but not
 * for ^, where a power is the likelier meaning. */
static const Item *bits_of(Evaluation *e, const char *symbol, const Item *x)
{
    if (!is_float(e, x))
        return x;
    require(e, !is(symbol, "^"), ERR_DTYPE_MISMATCH,
            "^ is the exclusive or of integers or bools; a power is written **");
    require(e, x->tensor.reread, ERR_DTYPE_MISMATCH,
            "%s takes bools or integers, not floats; it binds tighter than a comparison, so write "
            "%s",
            symbol, is(symbol, "~") ? "~(a > 0)" : "(a > 0) & (b > 0)");
    return item_node(e, x->tensor.reread(x->tensor.source, DT_INT32));
}

static const Item *bitwise(Evaluation *e, const char *symbol, const Item *a, const Item *b)
{
    a = bits_of(e, symbol, a);
    b = bits_of(e, symbol, b);
    if (is_bool(e, a) && is_bool(e, b))
        return OP2(e,
                   is(symbol, "&")   ? "LogicalAnd"
                   : is(symbol, "|") ? "LogicalOr"
                                     : "NotEqual",
                   a, b);
    const Item *shared = OP2(e, "BitwiseAnd", a, b);
    if (is(symbol, "&"))
        return shared;
    return OP2(e, "Add", is(symbol, "|") ? a : OP2(e, "Sub", a, shared), OP2(e, "Sub", b, shared));
}

/* A vector is a row on the left and a column on the right, and that axis is dropped again. */
static const Item *matrix_product(Evaluation *e, const Item *a, const Item *b)
{
    Shape left = item_shape(e, a), right = item_shape(e, b);
    require(
        e, left.rank && right.rank, ERR_SHAPE_MISMATCH,
        "@ needs vectors or matrices, but the shapes are %s and %s; a number is multiplied with *",
        shape_text(e->scope, &left), shape_text(e->scope, &right));
    int columns = left.dim[left.rank - 1], rows = right.dim[MAX(right.rank - 2, 0)];
    require(e, columns == rows, ERR_SHAPE_MISMATCH,
            "the shapes %s and %s do not fit a matrix product, as %d is not %d",
            shape_text(e->scope, &left), shape_text(e->scope, &right), columns, rows);
    const Item *y = OP2(e, "BatchMatMul", left.rank == 1 ? item_reshape(e, a, SHAPE(1, rows)) : a,
                        right.rank == 1 ? item_reshape(e, b, SHAPE(rows, 1)) : b);
    Shape shape = item_shape(e, y);
    Axes added =
        (left.rank == 1 ? AXIS(shape.rank - 2) : 0) | (right.rank == 1 ? AXIS(shape.rank - 1) : 0);
    return added ? item_reshape(e, y, shape_without(shape, added)) : y;
}

/* NumPy's quotient agrees with its remainder, so 1 // 0.1 is 9 where floor(1 / 0.1) is 10. A
 * quotient of zero has the sign of a / b, so the multiple of b is then a zero with the sign of a.
 */
static const Item *floor_quotient(Evaluation *e, const Item *a, const Item *b)
{
    if (!is_float(e, a) && !is_float(e, b))
        return OP2(e, "FloorDiv", a, b);
    const Item *zero = item_integer(e, 0), *rest = OP2(e, "Mod", a, b),
               *multiple = OP3(e, "Select", OP2(e, "Equal", a, rest),
                               OP2(e, "Multiply", a, item_number(e, PLAIN_FLOAT, 0)),
                               OP2(e, "Sub", a, rest));
    multiple = OP3(e, "Select", OP2(e, "Equal", b, zero), a, multiple);
    const Item *y = OP1(e, "Round", OP2(e, "RealDiv", multiple, b));
    return OP1(e, "StopGradient", OP3(e, "Select", OP1(e, "IsInf", rest), item_integer(e, -1), y));
}

static const Item *power(Evaluation *e, const Item *a, const Item *b)
{
    bool negative = b->kind == ITEM_NUMBER && b->number < 0;
    return OP2(e, "Pow", a, negative ? item_number(e, PLAIN_FLOAT, b->number) : b);
}

static const struct {
    const char *symbol, *op, *of_bools;
} OPERATORS[] = {
    {"+", "Add", "LogicalOr"}, {"-", "Sub"},       {"*", "Multiply", "LogicalAnd"},
    {"/", "RealDiv"},          {"%", "Mod"},       {"<", "Less"},
    {"<=", "LessEqual"},       {">", "Greater"},   {">=", "GreaterEqual"},
    {"==", "Equal"},           {"!=", "NotEqual"},
};

const Item *operator_binary(Evaluation *e, const char *symbol, const Item *a, const Item *b)
{
    const Item *list = on_lists(e, symbol, a, b);
    if (list)
        return list;
    if (a->kind == ITEM_NUMBER && b->kind == ITEM_NUMBER &&
        is_one_of(symbol, "+ - * / // % ** << >>"))
        return plain_arithmetic(e, symbol, a, b);
    for (int i = 0; i < COUNT_OF(OPERATORS); i++) {
        if (!is(symbol, OPERATORS[i].symbol))
            continue;
        bool bools = OPERATORS[i].of_bools && is_bool(e, a) && is_bool(e, b);
        return OP2(e, bools ? OPERATORS[i].of_bools : OPERATORS[i].op, a, b);
    }
    require(e, !is_one_of(symbol, "<< >>"), ERR_INVALID_REQUEST,
            "%s takes only plain numbers; for a tensor write %s 2**n", symbol,
            is(symbol, "<<") ? "*" : "//");
    return is(symbol, "@")    ? matrix_product(e, a, b)
           : is(symbol, "//") ? floor_quotient(e, a, b)
           : is(symbol, "**") ? power(e, a, b)
                              : bitwise(e, symbol, a, b);
}

const Item *operator_unary(Evaluation *e, const char *symbol, const Item *x)
{
    bool number = x->kind == ITEM_NUMBER;
    if (is(symbol, "+"))
        return number ? item_number(e, MAX(x->type, PLAIN_INTEGER), x->number)
                      : OP1(e, "Identity", x);
    if (is(symbol, "-"))
        return number ? plain_arithmetic(e, "*", x, item_integer(e, -1)) : OP1(e, "Neg", x);
    x = bits_of(e, symbol, x);
    require(e, !number || x->type != PLAIN_BOOL, ERR_DTYPE_MISMATCH,
            "~ of a plain bool is -1 or -2 in Python; write logical_not(x)");
    if (is_bool(e, x))
        return OP1(e, "LogicalNot", x);
    x = x->kind == ITEM_LIST && item_is_plain(x) ? item_cast(e, x, DT_INT64) : x;
    return operator_binary(e, "-", operator_unary(e, "-", x), item_integer(e, 1));
}
