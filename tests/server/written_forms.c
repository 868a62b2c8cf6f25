/* A body as people and their tools write it gives the same answer, or a message that names the slip
 * and its place, on every protocol. */
#include "tests/server/protocol.h"
#include "tests/support/test.h"

#define INPUTS "'inputs':{'x':[[1,2]],'b':{'dtype':'float32','shape':[2],'data':[0,1]}}"
#define NODES "'nodes':[{'name':'s','op':'Sum','inputs':['x'],'attrs':{'keepDims':true}}]"

/* Compact, and without any of JSON's punctuation inside a string. */
static const struct {
    const char *line, *body;
} DOORS[] = {
    {"POST /v1/run", "{" INPUTS "," NODES ",'gradients':{'of':'s','wrt':['x']}}"},
    {"POST /v1/models/linear:run", "{" INPUTS ",'outputs':['y'],'dryRun':false}"},
    {"PUT /v1/models/total", "{'inputs':{'x':{'shape':[-1]},'w':[1]}," NODES ",'labels':['é']}"},
    {"POST /v1/models/linear:predict", "{'signature_name':'serving_default','instances':[[1,2]]}"},
    {"POST /v1/models/pair:predict", "{'instances':[{'a':1,'n':[1,2]},{'a':2,'n':[4,3]}]}"},
    {"POST /v1/models/pair:predict", "{'inputs':{'a':[1],'n':[[1,2]],'other':[0]},'more':[1]}"},
    {"POST /v2/models/bools/infer",
     "{'id':'é','inputs':[{'name':'x','datatype':'BOOL','shape':[2],'data':[true,false]}],"
     "'outputs':[{'name':'y','parameters':{'binary_data':false}}]}"},
    {"POST /v2/repository/index", "{'ready':true}"},
    {"POST /Evaluate", "{'name':'linear','input':[[1,2]],'config':{'level':0}}"},
    {"POST /Gradient", "{'name':'linear','input':[[1,2]],'outWrt':0,'inWrt':0,'sens':[1,0]}"},
};

static Response send_text(int door, const char *text)
{
    return http_bytes(DOORS[door].line, "", text, strlen(text));
}

static const char *spaced(const char *json, const char *between, const char *after_colon)
{
    Text text = {.scope = test_scope};
    for (; *json; json++)
        text_printf(&text, "%s%c%s", strchr("]}", *json) ? between : "", *json,
                    *json == ':'           ? after_colon
                    : strchr("[{,", *json) ? between
                                           : "");
    return FORMAT("%s%s", text_string(&text), between);
}

static const char *replaced(const char *json, const char *part, const char *by)
{
    const char *at = strstr(json, part);
    return at ? FORMAT("%.*s%s%s", (int)(at - json), json, by, at + strlen(part)) : json;
}

/* The text has no character past U+07FF. */
static Text in_utf16(const char *json, bool big_endian)
{
    Text text = {.scope = test_scope};
    for (unsigned code = 0xfeff; code; json += code > 0x7f ? 2 : 1) {
        char bytes[] = {(char)(code >> 8), (char)code, (char)(code >> 8)};
        text_append(&text, bytes + !big_endian, 2);
        code = *json & 0x80 ? (json[0] & 0x1fU) << 6 | (json[1] & 0x3fU) : (unsigned char)*json;
    }
    return text;
}

TEST(every_way_of_saving_a_body_gives_the_same_answer)
{
    protocol_serve("--device cpu");
    for (int door = 0; door < COUNT_OF(DOORS); door++) {
        const char *clean = requote(DOORS[door].body), *windows = spaced(clean, "\r\n\t", " ");
        Response wanted = send_text(door, clean);
        ck_assert_msg(wanted.status == 200, "%s: %s", DOORS[door].line, wanted.body);
        const char *forms[] = {FORMAT("\xef\xbb\xbf%s", clean), FORMAT("\xef\xbb\xbf%s", windows),
                               FORMAT("\n %s\n\n", clean),      spaced(clean, "\n    ", " "),
                               spaced(clean, "\r", "  "),       spaced(clean, " ", " "),
                               replaced(clean, "é", "\\u00e9")};
        for (int i = 0; i < COUNT_OF(forms) + 2; i++) {
            Text wide = in_utf16(windows, i % 2);
            Response got = i < COUNT_OF(forms)
                               ? send_text(door, forms[i])
                               : http_bytes(DOORS[door].line, "", wide.bytes, wide.length);
            EXPECT(got.status == 200 && !strcmp(got.body, wanted.body), "%s, form %d: %s",
                   DOORS[door].line, i, got.body);
        }
    }
}

/* 0.1 as a float32 is 0.10000000149011612 to NumPy's tolist(), and jq writes exponents its own way.
 */
TEST(numbers_as_python_numpy_and_jq_write_them_are_the_same_numbers)
{
    protocol_serve("--device cpu");
    const char *numbers = "[0.10000000149011612, 1e-05, 1E+2, 1.0, 3.4028234663852886e+38, "
                          "100000000000000000000, 1.401298464324817e-45, NaN, -Infinity]";
    const char *plain = "[0.1,0.00001,100,1,3.4028235e38,1e20,1e-45,NaN,-Infinity]";
    static const char *const doors[][3] = {
        {"POST /v1/run", "{'outputs': ['x'], 'inputs': {'x': ", "}}"},
        {"POST /v1/run", "{'nodes': [{'name': 'y', 'op': 'Identity', 'inputs': [", "]}]}"},
        {"POST /v1/models/floats:predict", "{'instances': ", "}"},
        {"POST /v2/models/floats/infer",
         "{'inputs': [{'name': 'x', 'datatype': 'FP32', 'shape': [9], 'data': ", "}]}"},
    };
    for (int i = 0; i < COUNT_OF(doors); i++) {
        Response replies[2];
        for (int k = 0; k < 2; k++) {
            char *body = requote(FORMAT("%s%s%s", doors[i][1], k ? numbers : plain, doors[i][2]));
            replies[k] = http_bytes(doors[i][0], "", body, strlen(body));
        }
        EXPECT(replies[0].status == 200 && !strcmp(replies[0].body, replies[1].body),
               "%s: %s and %s", doors[i][0], replies[0].body, replies[1].body);
    }
    /* NumPy makes floats of whole numbers at the least excuse. */
    expect_member(post_run("{'inputs': {'x': {'shape': [2.0, 1.0], 'data': [5, 6]}, 'i': [1.0]},"
                           "'nodes': [{'name': 'y', 'op': 'Gather', 'inputs': ['x', 'i'],"
                           "'attrs': {'axis': 0.0}}]}"),
                  "outputs/y", "[[6]]");
}

/* Puts `slip` in place of `length` bytes at `at`, on the body's third line. */
static void expect_slip(int door, const char *clean, const char *at, size_t length,
                        const char *slip, const char *name)
{
    const char *body = FORMAT("\r\n\n%.*s%s%s", (int)(at - clean), clean, slip, at + length);
    int column = 1;
    for (const char *c = clean; c < at; c++)
        column += (*c & 0xc0) != 0x80;
    Response got = send_text(door, body);
    const char *place = strstr(got.body, FORMAT("at line 3, column %d", column));
    EXPECT(got.status == 400 && strstr(got.body, name) && place &&
               strchr("\",", place[strlen(FORMAT("at line 3, column %d", column))]),
           "%s %s: wanted %s at column %d, got %s", DOORS[door].line, body, name, column, got.body);
}

static void expect_slips_in_string(int door, const char *clean, const char *open, size_t length)
{
    const char *inside = FORMAT("%.*s", (int)length - 2, open + 1);
    expect_slip(door, clean, open, length, FORMAT("'%s'", inside), "a single quote");
    expect_slip(door, clean, open, length, FORMAT("“%s”", inside), "a curly quote");
}

TEST(a_slip_anywhere_in_a_body_is_named_with_its_line_and_column)
{
    protocol_serve("--device cpu");
    for (int door = 0; door < COUNT_OF(DOORS); door++) {
        const char *clean = requote(DOORS[door].body);
        for (const char *at = clean; at <= clean + strlen(clean); at++) {
            if (at == clean || strchr("{[,:", at[-1]) || strchr("}],:", *at)) {
                expect_slip(door, clean, at, 0, "/* ] */", "a comment");
                expect_slip(door, clean, at, 0, "# :-]\n", "a comment");
                expect_slip(door, clean, at, 0, "\u00a0", "a typographic space");
            }
            if (*at == '}' || *at == ']')
                expect_slip(door, clean, at, 0, ",", "a trailing comma");
            if (at > clean && (at[-1] == ':' || at[-1] == '[')) {
                expect_slip(door, clean, at, 0, "None,", "'None' (write it as null)");
                expect_slip(door, clean, at, 0, "True,", "'True' (write it as true)");
            }
            if (*at == '"') {
                size_t length = strcspn(at + 1, "\"") + 2;
                expect_slips_in_string(door, clean, at, length);
                at += length - 1;
            }
        }
    }
}

TEST(utf16_that_cannot_be_read_is_said_to_be)
{
    start_server("--device cpu");
    Text wide = in_utf16(requote(DOORS[0].body), false);
    expect_reply("no mark", http_bytes(DOORS[0].line, "", wide.bytes + 2, wide.length - 2), 400,
                 "not UTF-8");
    expect_reply("cut short", http_bytes(DOORS[0].line, "", wide.bytes, wide.length - 1), 400,
                 "starts as UTF-16");
}

TEST(names_that_differ_only_in_how_an_accent_is_encoded_are_explained)
{
    start_server("--device cpu");
    expect_refusal(
        http("POST /v1/run", "", "{'inputs': {'caf\u00e9': 1}, 'outputs': 'cafe\u0301'}"), 400,
        "unknown_name", "/outputs", "two ways to write an accent");
}
