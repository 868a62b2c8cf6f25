#include "engine/base/scanner.h"

#include "engine/base/json.h"
#include "tests/support/test.h"

typedef struct {
    Scanner scanner;
    Text skeleton;
} Copying;

static void copy_all(void *argument)
{
    Copying *copying = argument;
    scan_copy(&copying->scanner, &copying->skeleton);
    scan_end(&copying->scanner);
}

/* Returns NULL, leaving the error in the test's scope, if the text is refused. */
static const char *skeleton_of(const char *json)
{
    test_scope->error = (Error){0};
    Copying copying = {scanner_create(test_scope, requote(json), strlen(json)), {test_scope}};
    return scope_try(test_scope, copy_all, &copying) ? text_string(&copying.skeleton) : NULL;
}

TEST(valid_json_is_copied_in_a_form_that_cjson_reads)
{
    const char *plain = "{'a': [1, -2.5e3, true, false, null], '\\ud83d\\ude00é\\n': {}, 'c': []}";
    ck_assert_pstr_eq(skeleton_of(plain), requote(plain));
    ck_assert_pstr_eq(skeleton_of("\xef\xbb\xbf \r\n\t7 "), "7");
    ck_assert_pstr_eq(skeleton_of("[NaN,Infinity,-Infinity]"),
                      requote("['NaN','Infinity','-Infinity']"));
    ck_assert_pstr_eq(skeleton_of(FORMAT("[0.5%0100d]", 0)), "[0.5]");
}

TEST(broken_json_is_explained_with_its_line_and_column)
{
    static const char *const rows[][2] = {
        {"", "an empty body at line 1, column 1"},
        {"[1, 2", "the end of the body at line 1, column 6"},
        {"{\n  'a': 1,\n}", "a trailing comma at line 2, column 9"},
        {"[1,]", "a trailing comma at line 1, column 3"},
        {"['é€' 2]", "expected ',' or ']' but found '2' at line 1, column 7"},
        {"{'a' 1}", "expected ':' but found '1' at line 1, column 6"},
        {"{a: 1}", "a string in double quotes but found 'a' at line 1, column 2"},
        {"\r\n\r\n[True]", "found 'True' (write it as true) at line 3, column 2"},
        {"[01]", "found '01' at line 1, column 2"},
        {"[1} ", "found '}' at line 1, column 3"},
        {"{} x", "expected the end of the body but found 'x' at line 1, column 4"},
        {"// note\n1", "a comment (JSON has none) at line 1, column 1"},
        {"[“a”]", "a curly quote"},
        {"[‘a’]", "a curly quote"},
        {"[None]", "'None' (write it as null) at line 1, column 2"},
        {"[-inf]", "'-inf' (write it as -Infinity)"},
        {"[1,\u00a02]", "a typographic space (JSON takes plain ones) at line 1, column 4"},
        {"[\u22121]", "a typographic minus"},
        {"[\u200b1]", "an invisible character"},
        {"```json", "a Markdown fence"},
        {"\x1f\x8b", "Content-Encoding: gzip"},
        {"\xe9", "not UTF-8 at line 1, column 1"},
        {"'a\xc3('", "not UTF-8 at line 1, column 3"},
        {"'open", "not closed"},
        {"'a\nb'", "control character, at line 1, column 3"},
        {"'a\\q'", "a bad escape in a string at line 1, column 3"},
        {"'\\u12'", "a bad escape"},
        {"'\\ud83d'", "a bad escape"},
        {"'\\ude00\\ud83d'", "a bad escape"},
        {"'\\u0000'", "holds \\u0000 at line 1, column 2"},
        {"'\\", "a bad escape"},
    };
    for (int i = 0; i < COUNT_OF(rows); i++) {
        skeleton_of(rows[i][0]);
        expect_error(rows[i][0], &test_scope->error, ERR_INVALID_JSON, NULL, rows[i][1]);
    }
}

TEST(no_prefix_of_a_document_is_valid)
{
    const char *json = "{'a\\u00e9': [1.5e3, -Infinity, null, 'é'], 'b': {'c': true}}";
    for (int length = 0; json[length]; length++)
        EXPECT(!skeleton_of(FORMAT("%.*s", length, json)), "%.*s passed", length, json);
}

static const char *nested(size_t depth)
{
    char *json = memset(scope_alloc(test_scope, 2 * depth + 1), '[', depth);
    memset(json + depth, ']', depth);
    return json;
}

TEST(nesting_is_limited)
{
    ck_assert_ptr_nonnull(skeleton_of(nested(64)));
    ck_assert_ptr_null(skeleton_of(nested(100000)));
    expect_error("nesting", &test_scope->error, ERR_LIMIT_EXCEEDED, NULL, "line 1, column 65");
    scanner_limit_depth(SCANNER_GREATEST_DEPTH);
    ck_assert_ptr_nonnull(json_parse(test_scope, skeleton_of(nested(SCANNER_GREATEST_DEPTH))));
    ck_assert_ptr_null(skeleton_of(nested(SCANNER_GREATEST_DEPTH + 1)));
    expect_error("nesting", &test_scope->error, ERR_LIMIT_EXCEEDED, NULL, "(--max-depth) of 512");
}

TEST(keys_and_strings_are_unescaped)
{
    const char *json = requote("'a\\u0062' : '\\ud83d\\ude00\\t\\\\'");
    Scanner scanner = scanner_create(test_scope, json, strlen(json));
    ck_assert_str_eq(scan_key(&scanner), "ab");
    ck_assert_str_eq(scan_string(&scanner), "😀\t\\");
}
