/* Cuts a formula into tokens, as Python would. Columns count characters from 1. */
#pragma once

#include "engine/base/dtype.h"

typedef enum {
    TOKEN_END,
    TOKEN_WORD,
    TOKEN_QUOTED_NAME,
    TOKEN_INTEGER,
    TOKEN_FLOAT,
    TOKEN_STRING,
    TOKEN_SYMBOL,
} TokenKind;

typedef struct {
    TokenKind kind;
    const char *text; /* without its quotes */
    Number number;
    int column;
} Token;

typedef LIST(Token) Tokens;

/* The last token is a TOKEN_END. Failures are blamed on a column of `path`. */
Tokens formula_tokens(Scope *scope, const char *text, const Path *path);
