#include "engine/formats/formula/lexer.h"

#include "engine/base/text.h"

#include <ctype.h>
#include <math.h>
#include <stdlib.h>

typedef struct {
    Scope *scope;
    const Path *path;
    const char *at;
    int column, token_column;
} Lexer;

#define refuse(l, ...)                                                                             \
    ((l)->scope->at = path_column((l)->scope, (l)->path, (l)->token_column),                       \
     fail(l, ERR_INVALID_REQUEST, __VA_ARGS__))

/* Where one begins another, the longer comes first. */
static const char *const SYMBOLS[] = {
    "...", "**", "//", "<<", ">>", "<=", ">=", "==", "!=", "&&", "||", "+", "-", "*", "/", "%",
    "@",   "&",  "|",  "^",  "~",  "<",  ">",  "=",  "(",  ")",  "[",  "]", ",", ":", ".", ";"};

/* Characters that come from papers, word processors and other languages. */
static const struct {
    const char *characters, *advice;
} STRAYS[] = {
    {"− – — ‐ ‑", "write -"},
    {"× · ⋅ ∗", "write *"},
    {"÷ ∕", "write /"},
    {"² ³ ¹ ⁴ ⁻", "write a power with **"},
    {"≤", "write <="},
    {"≥", "write >="},
    {"≠", "write !="},
    {"√", "write sqrt(x)"},
    {"∞", "write inf"},
    {"…", "write ..."},
    {"“ ” ‘ ’", "write straight quotes"},
    {"!", "write ~ for not"},
    {"?", "write where(condition, a, b)"},
    {"{ }", "write ( ) or [ ]"},
};

static void advance(Lexer *l, size_t bytes)
{
    for (; bytes; bytes--)
        l->column += (*l->at++ & 0xc0) != 0x80;
}

static unsigned code_point(const char *at)
{
    int length = utf8_length(at);
    unsigned code = (unsigned char)*at & (length > 1 ? 0x7fU >> length : 0xffU);
    for (int i = 1; i < length; i++)
        code = code << 6 | (at[i] & 0x3f);
    return code;
}

/* Beyond ASCII, all but the blocks of punctuation and symbols. Subscripts count as letters. */
static bool is_letter(const char *at)
{
    unsigned c = code_point(at);
    if (c < 0xc0 || !utf8_length(at))
        return c < 0x80 ? isalpha((int)c) || c == '_' : c == 0xb5 && utf8_length(at);
    if (c >= 0x2000 && c < 0x3040)
        return (c >= 0x2080 && c < 0x20a0) || (c >= 0x2100 && c < 0x2150);
    return c != 0xd7 && c != 0xf7 && (c < 0xfe00 || c > 0xffff);
}

static size_t word_length(const char *at)
{
    size_t length = 0;
    while (is_letter(at + length) || isdigit((unsigned char)at[length]))
        length += (size_t)utf8_length(at + length);
    return length;
}

static void skip_space(Lexer *l)
{
    for (;;) {
        unsigned c = utf8_length(l->at) ? code_point(l->at) : 0;
        if (c == '#')
            advance(l, strcspn(l->at, "\n"));
        else if ((c < 0x80 && isspace((int)c)) || c == 0xa0 || (c >= 0x2000 && c <= 0x200a) ||
                 (c == '\\' && (l->at[1] == '\n' || l->at[1] == '\r')))
            advance(l, (size_t)utf8_length(l->at));
        else
            return;
    }
}

static char *take(Lexer *l, size_t length)
{
    char *text = scope_alloc(l->scope, length + 1);
    memcpy(text, l->at, length);
    advance(l, length);
    return text;
}

/* An underscore may stand between two digits. */
static const char *after_digits(const char *at, bool hexadecimal)
{
    const char *digits = hexadecimal ? "0123456789abcdefABCDEF" : "0123456789";
    size_t length = strspn(at, digits);
    while (length && at[length] == '_' && at[length + 1] && strchr(digits, at[length + 1]))
        length += 1 + strspn(at + length + 1, digits);
    return at + length;
}

static Token read_number(Lexer *l)
{
    bool hexadecimal = !strncasecmp(l->at, "0x", 2) && isxdigit((unsigned char)l->at[2]);
    const char *whole = after_digits(hexadecimal ? l->at + 2 : l->at, hexadecimal), *end = whole;
    if (!hexadecimal && *end == '.')
        end = after_digits(end + 1, false);
    if (!hexadecimal && (*end == 'e' || *end == 'E')) {
        const char *exponent = end + 1 + (end[1] == '+' || end[1] == '-');
        end = isdigit((unsigned char)*exponent) ? after_digits(exponent, false) : end;
    }
    char *text = take(l, (size_t)(end - l->at)), *kept = text;
    for (const char *c = text; *c; c++)
        if (*c != '_')
            *kept++ = *c;
    *kept = '\0';
    if (word_length(l->at) == 1 && *l->at == 'j')
        refuse(l, "there are no imaginary numbers such as %.40sj; write complex(0, %.40s)", text,
               text);
    if (is_letter(l->at))
        refuse(l, "a letter follows the number %.40s; a product needs *", text);
    Number exact = strtold(text, NULL);
    if (end == whole && exact < 0x1p64L)
        return (Token){TOKEN_INTEGER, text, exact};
    double number = strtod(text, NULL);
    if (isinf(number))
        refuse(l, "the number %.40s is too large for float64", text);
    return (Token){TOKEN_FLOAT, text, number};
}

/* Within a name, two backquotes stand for one. */
static Token read_quoted(Lexer *l)
{
    char quote = *l->at;
    size_t length = 1;
    for (; l->at[length] != quote || (quote == '`' && l->at[length + 1] == quote); length++) {
        if (!l->at[length])
            refuse(l, "this %c is never closed%s", quote,
                   quote == '\'' ? "; a transpose is x.T" : "");
        length += l->at[length] == quote;
    }
    char *text = take(l, length + 1), *kept = text;
    for (size_t i = 1; i < length; i += 1 + (text[i] == quote))
        *kept++ = text[i];
    *kept = '\0';
    return (Token){quote == '`' ? TOKEN_QUOTED_NAME : TOKEN_STRING, text};
}

static _Noreturn void refuse_character(Lexer *l)
{
    unsigned code = code_point(l->at);
    if (!utf8_length(l->at))
        refuse(l, "the byte 0x%02x is not UTF-8", code);
    const char *character = take(l, (size_t)utf8_length(l->at)),
               *advice = "a name that holds it goes in backquotes";
    for (int i = 0; i < COUNT_OF(STRAYS); i++)
        advice = is_one_of(character, STRAYS[i].characters) ? STRAYS[i].advice : advice;
    refuse(l, "the character \"%s\" (U+%04X) has no meaning in a formula; %s", character, code,
           advice);
}

static Token read_token(Lexer *l)
{
    if (!*l->at)
        return (Token){TOKEN_END, ""};
    if (isdigit((unsigned char)l->at[*l->at == '.']))
        return read_number(l);
    if (is_letter(l->at))
        return (Token){TOKEN_WORD, take(l, word_length(l->at))};
    if (strchr("`'\"", *l->at))
        return read_quoted(l);
    for (int i = 0; i < COUNT_OF(SYMBOLS); i++) {
        if (*l->at == *SYMBOLS[i] && !strncmp(l->at, SYMBOLS[i], strlen(SYMBOLS[i]))) {
            advance(l, strlen(SYMBOLS[i]));
            return (Token){TOKEN_SYMBOL, SYMBOLS[i]};
        }
    }
    refuse_character(l);
}

Tokens formula_tokens(Scope *scope, const char *text, const Path *path)
{
    Lexer l = {scope, path, text, 1};
    Tokens tokens = {0};
    Token token;
    do {
        skip_space(&l);
        l.token_column = l.column;
        token = read_token(&l);
        token.column = l.token_column;
        PUSH(scope, tokens, token);
    } while (token.kind != TOKEN_END);
    return tokens;
}
