#include "engine/base/scanner.h"

#include "engine/base/json.h"
#include "engine/base/number.h"

#include <ctype.h>
#include <float.h>
#include <iconv.h>
#include <limits.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

enum {
    MAX_VALUES = 2000000, /* cJSON spends 80 bytes on each */
    LONGEST_NUMBER = 63,  /* that cJSON reads */
};

static int max_depth = SCANNER_DEFAULT_DEPTH;

void scanner_limit_depth(int levels)
{
    max_depth = levels;
}

/* Windows PowerShell's ">" writes this. */
static void decode_utf16(Scanner *s)
{
    Scope *scope = s->scope;
    const char *text = s->start;
    size_t length = (size_t)(s->end - text);
    size_t room = length / 2 * 3, left = length;
    char *start = scope_alloc(scope, room + SCANNER_PADDING), *end = start;
    iconv_t converter = iconv_open("UTF-8", "UTF-16");
    if ((intptr_t)converter == -1)
        scope_fail(scope, ERR_INVALID_JSON, "the text is UTF-16; save it as UTF-8");
    iconv(converter, (char **)&text, &left, &end, &room);
    iconv_close(converter);
    if (left)
        scope_fail(scope, ERR_INVALID_JSON, "the text starts as UTF-16, but byte %zu is not that",
                   length - left + 1);
    s->start = s->at = start;
    s->end = end;
}

Scanner scanner_create(Scope *scope, const char *text, size_t length)
{
    const char *start = strncmp(text, "\xef\xbb\xbf", 3) ? text : text + 3;
    Scanner s = {scope, start, text + length, start, "body", max_depth, MAX_VALUES};
    if (!strncmp(text, "\xff\xfe", 2) || !strncmp(text, "\xfe\xff", 2))
        decode_utf16(&s);
    return s;
}

static _Noreturn void scan_fail(Scanner *s, ErrorCode code, const char *problem)
{
    long line = 1, column = 1;
    for (const char *c = s->start; c < s->at; c++) {
        line += *c == '\n';
        column = *c == '\n' ? 1 : column + ((*c & 0xc0) != 0x80);
    }
    Error error =
        scope_error(s->scope, code,
                    scope_printf(s->scope, "%s at line %ld, column %ld", problem, line, column));
    error.line = (int)MIN(line, INT_MAX);
    error.column = (int)MIN(column, INT_MAX);
    scope_fail_with(s->scope, &error);
}

/* What people leave in JSON that they typed, printed from Python or copied from a page. */
static const char *describe_mark(const char *at)
{
    static const struct {
        const char *starts[5], *description;
    } marks[] = {
        {{"'"}, "a single quote (JSON strings take double quotes)"},
        {{"#", "//", "/*"}, "a comment (JSON has none)"},
        {{"\u2018", "\u2019", "\u201c", "\u201d", "\u201e"},
         "a curly quote (JSON strings take straight double quotes)"},
        {{"\u00a0", "\u202f", "\u2009", "\u3000"}, "a typographic space (JSON takes plain ones)"},
        {{"\u200b", "\u2060", "\ufeff"}, "an invisible character"},
        {{"\u2212", "\u2013"}, "a typographic minus (JSON takes '-')"},
        {{"```"}, "a Markdown fence (send only what is inside it)"},
        {{"\x1f\x8b"}, "gzip data (it needs the header Content-Encoding: gzip)"},
    };
    for (int i = 0; i < COUNT_OF(marks); i++)
        for (int k = 0; k < COUNT_OF(marks[i].starts) && marks[i].starts[k]; k++)
            if (!strncmp(at, marks[i].starts[k], strlen(marks[i].starts[k])))
                return marks[i].description;
    return NULL;
}

static const char *describe_word(Scanner *s, const char *word)
{
    static const char *const spellings[][2] = {
        {"true", "true"}, {"false", "false"},  {"none", "null"},      {"null", "null"},
        {"nan", "NaN"},   {"inf", "Infinity"}, {"-inf", "-Infinity"}, {"infinity", "Infinity"}};
    for (int i = 0; i < COUNT_OF(spellings); i++)
        if (!strcasecmp(word, spellings[i][0]) && strcmp(word, spellings[i][1]) != 0)
            return scope_printf(s->scope, "'%s' (write it as %s)", word, spellings[i][1]);
    return scope_printf(s->scope, "'%s'", word);
}

static const char *describe_next(Scanner *s)
{
    const char *at = s->at;
    if (at >= s->end)
        return scope_printf(s->scope, s->end == s->start ? "an empty %s" : "the end of the %s",
                            s->noun);
    if (describe_mark(at))
        return describe_mark(at);
    if (!*at || !utf8_length(at))
        return "text that is not UTF-8";
    int length = 0;
    while (length < 24 &&
           (isalnum((unsigned char)at[length]) || (at[length] && strchr("+-._", at[length]))))
        length++;
    return describe_word(s, scope_printf(s->scope, "%.*s", length ? length : utf8_length(at), at));
}

void scan_expected(Scanner *s, const char *what)
{
    scan_fail(
        s, ERR_INVALID_JSON,
        scope_printf(s->scope, "invalid JSON: expected %s but found %s", what, describe_next(s)));
}

void scan_end(Scanner *s)
{
    scan_peek(s);
    if (s->at != s->end)
        scan_expected(s, scope_printf(s->scope, "the end of the %s", s->noun));
}

bool scan_open(Scanner *s)
{
    char close = *s->at++ == '[' ? ']' : '}';
    bool empty = scan_peek(s) == close;
    s->at += empty;
    return !empty;
}

bool scan_next(Scanner *s, char close)
{
    char next = scan_peek(s);
    if (next != ',' && next != close)
        scan_expected(s, close == ']' ? "',' or ']'" : "',' or '}'");
    const char *separator = s->at++;
    if (next == ',' && scan_peek(s) == close) {
        s->at = separator;
        scan_fail(s, ERR_INVALID_JSON, "invalid JSON: a trailing comma");
    }
    return next == ',';
}

bool scan_word(Scanner *s, const char *word)
{
    size_t length = strlen(word);
    bool found = !strncmp(s->at, word, length);
    s->at += found ? length : 0;
    return found;
}

/* The code of "\uXXXX", or -1. */
static long code_unit(const char *at)
{
    if (at[0] != '\\' || at[1] != 'u' || strspn(at + 2, "0123456789abcdefABCDEF") < 4)
        return -1;
    return strtol((char[]){at[2], at[3], at[4], at[5], '\0'}, NULL, 16);
}

/* cJSON would cut a string short at a bad escape or a NUL, so those stop here. */
static int escape_length(Scanner *s)
{
    if (s->at[1] && strchr("\"\\/bfnrt", s->at[1]))
        return 2;
    long code = code_unit(s->at);
    if (code > 0 && code >> 11 != 0xd800 >> 11)
        return 6;
    if (code >> 10 == 0xd800 >> 10 && code_unit(s->at + 6) >> 10 == 0xdc00 >> 10)
        return 12;
    scan_fail(s, ERR_INVALID_JSON,
              code ? "invalid JSON: a bad escape in a string" : "a string holds \\u0000");
}

/* Returns whether the string has escapes. */
static bool check_string(Scanner *s)
{
    bool escaped = false;
    if (scan_peek(s) != '"')
        scan_expected(s, "a string in double quotes");
    const char *plain = s->at + 1;
    while ((signed char)*plain >= ' ' && *plain != '"' && *plain != '\\')
        plain++;
    for (s->at = plain; *s->at != '"';) {
        unsigned char c = (unsigned char)*s->at;
        if (!c && s->at < s->end)
            scan_fail(s, ERR_INVALID_JSON, "invalid JSON: a string is not UTF-8");
        if (c < ' ')
            scan_fail(s, ERR_INVALID_JSON,
                      "invalid JSON: a string is not closed, or holds a control character,");
        int length = c == '\\' ? escape_length(s) : c < 0x80 ? 1 : utf8_length(s->at);
        if (length == 0)
            scan_fail(s, ERR_INVALID_JSON, "invalid JSON: a string is not UTF-8");
        escaped |= c == '\\';
        s->at += length;
    }
    s->at++;
    return escaped;
}

const char *scan_string(Scanner *s)
{
    scan_peek(s);
    const char *open = s->at;
    bool escaped = check_string(s);
    size_t length = (size_t)(s->at - open);
    char *quoted = scope_copy(s->scope, open, length + 1);
    quoted[escaped ? length : length - 1] = '\0';
    return escaped ? json_parse(s->scope, quoted)->valuestring : quoted + 1;
}

static void scan_colon(Scanner *s)
{
    if (scan_peek(s) != ':')
        scan_expected(s, "':'");
    s->at++;
    scan_peek(s);
}

const char *scan_key(Scanner *s)
{
    const char *key = scan_string(s);
    scan_colon(s);
    return key;
}

void scan_skip_string(Scanner *s)
{
    const char *close = *s->at == '"' ? memchr(s->at + 1, '"', (size_t)(s->end - s->at - 1)) : NULL;
    if (close && close[-1] != '\\')
        s->at = close + 1;
    else
        check_string(s);
}

/* A value is copied as it stands, but for the tokens that cJSON could not read. */
typedef struct {
    Text *skeleton; /* NULL when only checking */
    const char *pending;
} Copy;

static void replace_token(Scanner *s, Copy *copy, const char *first, const char *replacement)
{
    if (copy->skeleton) {
        text_append(copy->skeleton, copy->pending, (size_t)(first - copy->pending));
        text_add(copy->skeleton, replacement);
    }
    copy->pending = s->at;
}

static void copy_scalar(Scanner *s, Copy *copy)
{
    const char *first = s->at;
    Decimal decimal;
    const char *end = number_scan(first, &decimal);
    if (end) {
        s->at = end;
        if (end - first > LONGEST_NUMBER)
            replace_token(s, copy, first,
                          scope_printf(s->scope, "%.17g",
                                       fmax(fmin(strtod(first, NULL), DBL_MAX), -DBL_MAX)));
    } else if (scan_word(s, "NaN") || scan_word(s, "Infinity") || scan_word(s, "-Infinity")) {
        replace_token(s, copy, first,
                      *first == 'N'   ? "\"NaN\""
                      : *first == 'I' ? "\"Infinity\""
                                      : "\"-Infinity\"");
    } else if (!scan_word(s, "true") && !scan_word(s, "false") && !scan_word(s, "null")) {
        scan_expected(s, "a value");
    }
}

static void copy_value(Scanner *s, Copy *copy, int depth)
{
    char open = scan_peek(s);
    if (++s->values > s->max_values && copy->skeleton)
        fail(s, ERR_LIMIT_EXCEEDED,
             "outside its inputs the request holds more than the limit of %ld JSON values",
             s->max_values);
    if (open == '"') {
        check_string(s);
        return;
    }
    if (open != '[' && open != '{') {
        copy_scalar(s, copy);
        return;
    }
    if (depth == s->max_depth)
        scan_fail(s, ERR_LIMIT_EXCEEDED,
                  scope_printf(s->scope,
                               "the JSON nests deeper than the limit (--max-depth) of %d levels",
                               s->max_depth));
    for (bool more = scan_open(s); more; more = scan_next(s, open == '[' ? ']' : '}')) {
        if (open == '{') {
            check_string(s);
            scan_colon(s);
        }
        copy_value(s, copy, depth + 1);
    }
}

bool scan_starts_with(Scanner *s, char first)
{
    if (scan_peek(s) == first)
        return true;
    Scanner ahead = *s;
    scan_copy(&ahead, NULL);
    return false;
}

void scan_copy(Scanner *s, Text *skeleton)
{
    scan_peek(s);
    Copy copy = {skeleton, s->at};
    copy_value(s, &copy, 0);
    replace_token(s, &copy, s->at, "");
}
