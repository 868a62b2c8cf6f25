/* Finding an op by a name as people type it: in any letter case, with or without underscores, or as
 * another library calls it. */
#pragma once

#include "engine/ops/op.h"

/* is_one_of(), whatever the letter case and the underscores. */
bool is_spelt_among(const char *word, const char *list);
/* NULL if there is none. */
const Op *op_spelt(const char *name);
bool op_is_elementwise(const Op *op);

typedef struct {
    Scope *scope;
    const char *typed;
    Suggestion among;  /* the names in lower case, without underscores */
    const char *meant; /* what to show for the nearest of those */
} OpSuggestion;

/* It has been offered all ops. */
OpSuggestion op_suggestion(Scope *scope, const char *typed);
/* Offers each of a list of names, which stand for `meant`, or without that for themselves. */
void op_suggestion_offer(OpSuggestion *suggestion, const char *names, const char *meant);
/* `noun` is "op" or "function". */
_Noreturn void op_fail_unknown(const OpSuggestion *suggestion, const char *noun);
