/* model.json and labels.txt as people and their editors save them. */
#include "tests/models/harness.h"

#define RELU(options)                                                                              \
    "{'modelTopology': {'class_name': 'Sequential', 'config': [\r\n"                               \
    "{'class_name': 'ReLU', 'config': {'name': 'y', 'batch_input_shape': [2]" options "}}]}}\r\n"

static void write_text(const char *name, const char *text)
{
    scratch_write(name, requote(text), strlen(text));
}

/* As Windows PowerShell's ">" writes it. Each byte of the text is a character. */
static void write_utf16(const char *name, const char *latin1)
{
    Text wide = {.scope = test_scope};
    text_add(&wide, "\xff\xfe");
    for (const char *c = requote(latin1); *c; c++)
        text_append(&wide, (char[]){*c, 0}, 2);
    scratch_write(name, wide.bytes, wide.length);
}

TEST(a_model_json_loads_however_it_was_saved)
{
    /* Python writes a bare Infinity. */
    static const char *const forms[] = {RELU(""), "\xef\xbb\xbf" RELU(""),
                                        RELU(", 'max_value': Infinity"), NULL};
    for (int i = 0; i < COUNT_OF(forms); i++) {
        (forms[i] ? write_text : write_utf16)("model.json", forms[i] ? forms[i] : forms[0]);
        expect_outputs(load_written(), "'y_input': [-1, 2]", "'y': [0, 2]");
    }
}

TEST(a_slip_in_a_model_json_is_named_with_its_line_and_column)
{
    static const char *const rows[][2] = {
        {RELU(","), "model.json: invalid JSON: a trailing comma at line 2, column 72"},
        {RELU(" // the input"), "a comment (JSON has none) at line 2, column 73"},
        {RELU(", 'trainable': True"), "'True' (write it as true) at line 2, column 87"},
        {RELU(", “a”: 1"), "a curly quote"},
        {"{'modelTopology': {", "the end of the file at line 1, column 20"},
        {"", "an empty file"},
    };
    for (int i = 0; i < COUNT_OF(rows); i++) {
        write_text("model.json", rows[i][0]);
        expect_load_error(ERR_INVALID_JSON, rows[i][1]);
    }
}

TEST(labels_are_the_same_however_they_were_saved)
{
    static const char *const forms[] = {"café\n\nice cream",
                                        "café\n\nice cream\n",
                                        "\ufeffcafé\r\n\r\nice cream\r\n",
                                        "café\r\rice cream\r",
                                        " café \t\n \nice cream \n\n \n",
                                        NULL};
    write_text("model.json", RELU(""));
    for (int i = 0; i < COUNT_OF(forms); i++) {
        (forms[i] ? write_text : write_utf16)("labels.txt",
                                              forms[i] ? forms[i] : "caf\xe9\r\n\r\nice cream\r\n");
        const ModelInfo *info = model_info(load_written());
        ck_assert_int_eq(info->labels.count, 3);
        ck_assert_str_eq(
            FORMAT("%s|%s|%s", info->labels.at[0], info->labels.at[1], info->labels.at[2]),
            "café||ice cream");
    }
    write_text("labels.txt", "tea\r\ncaf\xe9\r\n");
    expect_load_error(ERR_INVALID_MODEL, "labels.txt: line 2 is not UTF-8");
}

TEST(a_stored_model_that_was_edited_to_no_sense_can_be_surveyed)
{
    write_text(STORED_MODEL_FILE, "gradserve model 1\n{'inputs': [{'name': 'x', 'dtype': 'int32',"
                                  "'shape': [-1]}], 'nodes': [[]], 'outputs': ['x', 'x']}\n");
    Text json = {.scope = test_scope};
    model_inspect(scratch_folder(), 100, &json);
    ck_assert_ptr_nonnull(strstr(text_string(&json), "is an output twice"));
}
