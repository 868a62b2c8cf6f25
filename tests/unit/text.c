#include "tests/support/test.h"

TEST(text_grows_across_every_boundary)
{
    Text text = {.scope = test_scope};
    ck_assert_str_eq(text_string(&text), "");
    for (int width = 1; width < 700; width++) {
        size_t before = text.length;
        text_printf(&text, "%*d", width, 7);
        ck_assert_uint_eq(strspn(text_string(&text) + before, " "), width - 1);
        ck_assert_str_eq(text_string(&text) + before + width - 1, "7");
    }
    ck_assert_uint_eq(strlen(text_string(&text)), 699 * 700 / 2);
}

TEST(quoting_always_gives_valid_json)
{
    static const char *const rows[][2] = {
        {"", "\"\""},       {"a\"b\\c", "\"a\\\"b\\\\c\""}, {"\n\x1f", "\"\\u000a\\u001f\""},
        {"é€😀", "\"é€😀\""}, {"x\xffy", "\"x\\ufffdy\""},    {"\xe2\x82", "\"\\ufffd\\ufffd\""},
    };
    for (int i = 0; i < COUNT_OF(rows); i++) {
        Text text = {.scope = test_scope};
        text_quote(&text, rows[i][0]);
        ck_assert_str_eq(text_string(&text), rows[i][1]);
    }
}

TEST(utf8_excludes_overlong_forms_surrogates_and_codes_past_unicode)
{
    static const struct {
        const char *bytes;
        int length;
    } rows[] = {
        {"\x7f", 1},
        {"\xc2\x80", 2},
        {"\xdf\xbf", 2},
        {"\xe0\xa0\x80", 3},
        {"\xed\x9f\xbf", 3},
        {"\xee\x80\x80", 3},
        {"\xf0\x90\x80\x80", 4},
        {"\xf4\x8f\xbf\xbf", 4},
        {"\x80", 0},
        {"\xc1\xbf", 0},
        {"\xe0\x9f\xbf", 0},
        {"\xed\xa0\x80", 0},
        {"\xed\xbf\xbf", 0},
        {"\xf0\x8f\xbf\xbf", 0},
        {"\xf4\x90\x80\x80", 0},
        {"\xf8\x88\x80\x80\x80", 0},
        {"\xf0\x90\x80", 0},
        {"\xc2z", 0},
    };
    for (int i = 0; i < COUNT_OF(rows); i++)
        EXPECT(utf8_length(rows[i].bytes) == rows[i].length, "row %d", i);
}

static const char *suggest(const char *typed)
{
    static const char *const names[] = {"Sin", "Sinh", "Sigmoid", "Softmax", "Add"};
    Suggestion suggestion = {.typed = typed};
    for (int i = 0; i < COUNT_OF(names); i++)
        suggestion_offer(&suggestion, names[i]);
    return suggestion_text(test_scope, &suggestion);
}

TEST(the_nearest_name_is_suggested_if_it_is_near)
{
    ck_assert_str_eq(suggest("Sigmod"), "; did you mean \"Sigmoid\"?");
    ck_assert_str_eq(suggest("SINH"), "; did you mean \"Sinh\"?");
    ck_assert_str_eq(suggest("Sni"), "; did you mean \"Sin\"?");
    ck_assert_str_eq(suggest("Convolution"), "");
    ck_assert_str_eq(suggest(""), "");
    ck_assert_str_eq(suggest(FORMAT("%0500d", 1)), "");
}
