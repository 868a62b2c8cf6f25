/* Pictures as TensorFlow Serving's "b64" and as the Open Inference Protocol's BYTES. */
#include "tests/server/pictures.h"
#include "tests/server/protocol.h"
#include "tests/support/test.h"

enum { RGB = 2 };

static Text picture(int number)
{
    return png_file((PngSpec){1, 1, 8, RGB, number ? "\4\5\6" : "\1\2\3"});
}

static void serve(void)
{
    protocol_serve("");
    model_store("photo",
                "{'inputs': {'x': {'dtype': 'uint8', 'shape': [-1, 1, 1, 3]}}, 'nodes': "
                "[{'name': 'y', 'op': 'Sum', 'inputs': ['x'], 'attrs': {'axis': [1, 2]}}]}");
}

TEST(predict_takes_pictures_in_each_of_its_forms)
{
    serve();
    const char *a = FORMAT("{'b64': '%s'}", base64_of(picture(0))),
               *b = FORMAT("{'b64': '%s'}", base64_of(picture(1)));
    const char *path = "/v1/models/photo:predict";
    const Dialogue dialogues[] = {
        {path, FORMAT("{'instances': [%s, %s]}", a, b), 200, "{'predictions':[[1,2,3],[4,5,6]]}"},
        {path, FORMAT("{'instances': [{'x': %s}, {'x': %s}]}", b, a), 200,
         "{'predictions':[[4,5,6],[1,2,3]]}"},
        {path, FORMAT("{'inputs': {'x': [%s, %s]}}", a, b), 200, "{'outputs':[[1,2,3],[4,5,6]]}"},
        {path, FORMAT("{'inputs': %s}", b), 200, "{'outputs':[[4,5,6]]}"},
        {path, FORMAT("{'instances': [%s, [1]]}", a), 400, "a picture must be"},
        {path, FORMAT("{'instances': [{'x': %s}, {'x': [1]}]}", a), 400, "a picture must be"},
        {path, FORMAT("{'instances': [%s, {'b64': 'AAAA'}]}", a), 400, "neither a PNG nor a JPEG"},
        {"/v1/models/floats:predict", FORMAT("{'instances': [%s]}", a), 400, "no batch of images"},
    };
    EXPECT_DIALOGUES(dialogues);
}

static const char *bytes_input(const char *shape, const char *rest)
{
    return FORMAT("{'inputs': [{'name': 'x', 'datatype': 'BYTES', 'shape': %s, %s}]}", shape, rest);
}

static Response infer_raw(Text raw, size_t length)
{
    const char *json =
        bytes_input("[2, 1]", FORMAT("'parameters': {'binary_data_size': %zu}", length));
    Text body = {.scope = test_scope};
    text_add(&body, requote(json));
    text_append(&body, raw.bytes, length);
    return http_bytes("POST /v2/models/photo/infer",
                      FORMAT("Inference-Header-Content-Length: %zu\r\n", strlen(json)), body.bytes,
                      body.length);
}

TEST(infer_takes_pictures_as_base64_or_as_they_are)
{
    serve();
    const char *reply =
        "{'model_name':'photo','model_version':'1','outputs':[{'name':'y','datatype':'UINT8',"
        "'shape':[2, 3],'data':[1,2,3,4,5,6]}]}";
    const char *data = FORMAT("'data': ['%s', '%s']", base64_of(picture(0)), base64_of(picture(1)));
    const Dialogue dialogues[] = {
        {"/v2/models/photo/infer", bytes_input("[2]", data), 200, reply},
        {"/v2/models/photo/infer", bytes_input("[3]", data), 400, "there are 2"},
        {"/v2/models/photo/infer", bytes_input("[0]", "'data': []"), 400, "one or more"},
        {"/v2/models/photo/infer", bytes_input("[1]", "'data': [1]"), 400, "must be a string"},
    };
    EXPECT_DIALOGUES(dialogues);

    Text raw = {.scope = test_scope}, file = picture(0);
    const char *text = base64_of(picture(1));
    text_append(&raw, &(uint32_t){(uint32_t)file.length}, 4);
    text_append(&raw, file.bytes, file.length);
    text_append(&raw, &(uint32_t){(uint32_t)strlen(text)}, 4);
    text_add(&raw, text);
    expect_reply("binary", infer_raw(raw, raw.length), 200, reply);
    expect_reply("cut short", infer_raw(raw, raw.length - 1), 400, "runs past");
    expect_reply("cut in a length", infer_raw(raw, file.length + 6), 400, "runs past");
}
