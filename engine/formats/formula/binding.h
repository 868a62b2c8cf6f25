/* Finds what the name of a function means, and matches a call's arguments to its parameters. */
#pragma once

#include "engine/formats/formula/functions.h"
#include "engine/formats/formula/parser.h"

/* A name may have both meanings. */
typedef struct {
    const Builtin *builtin;
    const Op *op;
    bool op_first; /* it is spelt exactly as the op is */
} Callee;

/* Fails the scope for an unknown name. */
Callee callee_named(Scope *scope, const char *name);

/* A call's arguments, sorted by what they are for. */
typedef struct {
    const Builtin *builtin; /* with: */
    const Item *in[MAX_PARAMETERS];
    const char *names[MAX_PARAMETERS], *defaults[MAX_PARAMETERS];
    int parameters;

    const Op *op; /* or else, with: */
    LIST(Operand) operands;
    bool several; /* it has a list for an input that may be one, and so gives a list */
} Binding;

/* Takes whichever meaning of the name the arguments fit. `in` is NULL where a default applies. */
Binding bind_call(Evaluation *e, const FormulaStep *call, const Item *const *arguments);
