/* Reads a formula into steps for a stack, so that only brackets cost depth and a long sum does not:
 *
 *     y = sum(x * 2, axis=0)      name x, number 2, operator *, number 0, call sum (2 values) */
#pragma once

#include "engine/query.h"

enum { LONGEST_FORMULA = 1 << 16, DEEPEST_FORMULA = 100 };

typedef enum {
    /* These take nothing from the stack. */
    STEP_NAME, /* stands for the next of the formula's `names` */
    STEP_BOOL,
    STEP_INTEGER,
    STEP_FLOAT,
    STEP_STRING,
    STEP_NONE,
    STEP_ELLIPSIS,
    /* These take `count` values. */
    STEP_OPERATOR,
    STEP_LIST,
    STEP_TUPLE,
    STEP_SLICE,
    STEP_INDEX,
    STEP_CALL,
} StepKind;

/* An argument of a call. */
typedef struct {
    const char *keyword; /* or NULL */
    int first_name;      /* the first of the formula's `names` that it reads */
    int names;           /* how many, or -1 if it is more than a name or a list of names */
} Passed;

typedef struct {
    StepKind kind;
    int column, count;
    const char *text; /* the name, string, operator or function */
    Number number;
    const Passed *passed;
} FormulaStep;

typedef struct Formula {
    TensorNames targets, names;
    bool unpacks; /* a comma stands among the targets */
    LIST(FormulaStep) steps;
} Formula;

/* NAME = EXPRESSION, or A, B = EXPRESSION. */
Formula formula_parse(Scope *scope, const char *text, const Path *path);
/* An expression alone. */
Formula formula_parse_expression(Scope *scope, const char *text, const Path *path);
/* What a word such as pi or float32 stands for if nothing has that name; otherwise NULL. */
const FormulaStep *formula_constant(const char *word);
