/* `gradserve run`. */
#include "tests/server/shelf.h"
#include "tests/server/shell.h"
#include "tests/support/test.h"

#define SQUARE "{'inputs': {'x': [1, 2]}, 'nodes': [{'name': 'y', 'op': 'Square', 'inputs': ['x']}]"

static const char *const BODIES[] = {
    SQUARE ", 'gradients': {'of': 'y', 'wrt': ['x']}}",
    SQUARE ", 'encoding': 'b64', 'iterate': {'steps': 3, 'carry': {'x': 'y'}, 'trace': 'y'}}",
    "\xef\xbb\xbf" SQUARE ",\r\n'dryRun': true}\r\n",
    "{'inputs': {'x': [3, 3, 1]}, 'nodes': [{'name': 'y', 'op': 'Unique', 'inputs': ['x']}]}",
    /* Refused by the scanner, the planner and the worker. */
    "",
    SQUARE ",}",
    SQUARE ", 'outputs': ['z']}",
    "{'inputs': {'i': [5]}, 'nodes': [{'name': 'y', 'op': 'Gather', 'inputs': [[1, 2], 'i']}]}",
};

TEST_EACH(it_prints_what_the_server_replies_and_nothing_else, 2)
{
    const char *device = row ? "--device cpu" : "--device gl";
    start_server(device);
    for (int i = 0; i < COUNT_OF(BODIES); i++) {
        Response response = http("POST /v1/run", "", BODIES[i]);
        shelf_write_text("a request.json", BODIES[i]);
        Outcome ran = shell(FORMAT(i % 2 ? "gradserve run 'a request.json' %s"
                                         : "cat 'a request.json' | gradserve %s run -",
                                   device));
        bool refused = response.status != 200;
        EXPECT(refused == (i >= 4) && ran.status == refused &&
                   !strcmp(refused ? ran.err : ran.out, response.body) &&
                   !*(refused ? ran.out : ran.err),
               "%s gave %d: %s%s", BODIES[i], ran.status, ran.out, ran.err);
    }
}

TEST(a_request_saved_as_utf_16_is_read)
{
    shelf_write_text("r.json", SQUARE "}");
    ck_assert_ptr_nonnull(strstr(shell("iconv -t UTF-16 r.json | gradserve run -").out, "[1,4]"));
}

TEST(a_model_is_found_by_name_folder_or_file)
{
    static const struct {
        const char *flags, *data;
    } rows[] = {
        {"--model m", "[6]"}, /* version 10 does not load */
        {"--models models/m --model 1", "[4]"},
        {"--model models/m/", "[6]"},
        {"--model models/m/1", "[4]"},
        {"--model models/m/1/model.json", "[4]"},
        {"--model .hidden", "[10]"},
    };
    shelf_write_scaler("models/m/1", 2);
    shelf_write_scaler("models/m/2", 3);
    shelf_write_text("models/m/10/model.json", "{");
    shelf_write_scaler(".hidden", 5);
    shelf_write_text("r.json", "{'inputs': {'in': [2]}}");
    for (int i = 0; i < COUNT_OF(rows); i++) {
        Outcome ran = shell(FORMAT("gradserve run r.json %s", rows[i].flags));
        EXPECT(ran.status == 0 && strstr(ran.out, FORMAT("\"data\":%s", rows[i].data)) && !*ran.err,
               "%s gave %d: %s%s", rows[i].flags, ran.status, ran.out, ran.err);
    }
}

TEST(a_failure_is_one_line_on_standard_error)
{
    static const struct {
        const char *command, *says;
    } rows[] = {
        {"gradserve run absent.json", "cannot read absent.json: No such file"},
        {"gradserve run models", "cannot read models: Is a directory"},
        {"gradserve run - <&-", "cannot read standard input"},
        {"gradserve run /dev/zero --max-body 1", "(--max-body) of 1 MiB"},
        {"gradserve run r.json --max-nodes 1", "\"code\":\"limit_exceeded\""},
        {"gradserve run r.json --device tpu", "\"tpu\""},
        {"gradserve run r.json --model brokem", "did you mean \"broken\"?"},
        {"gradserve run r.json --model broken", "\"broken\" did not load: model.json"},
        {"gradserve run r.json --model models", "no folder with a model"},
        {"gradserve run r.json --model r.json", "is no ONNX file"},
        {"gradserve run r.json >&-", "standard output is closed"},
        {"gradserve run r.json > /dev/full", "No space left"},
        {"gradserve run large.json > /dev/full", "No space left"},
    };
    shelf_write_text("models/broken/model.json", "{");
    shelf_write_text("r.json", SQUARE "}");
    shelf_write_text("large.json", "{'nodes': [{'name': 'y', 'op': 'RandomUniform', "
                                   "'attrs': {'shape': [100000]}}]}");
    for (int i = 0; i < COUNT_OF(rows); i++) {
        Outcome ran = shell(rows[i].command);
        EXPECT(ran.status == 1 && !*ran.out && strstr(ran.err, rows[i].says) &&
                   !strchr(ran.err, '\n')[1],
               "%s gave %d: %s%s", rows[i].command, ran.status, ran.out, ran.err);
    }
    Outcome cut = shell("(gradserve run large.json; echo $? >&2) | head -c 10");
    ck_assert_str_eq(cut.out, "{\"outputs\"");
    ck_assert_str_eq(cut.err, "1\n");
    ck_assert_ptr_nonnull(strstr(shell("gradserve run r.json <&- 2>&-").out, "[1,4]"));
}
