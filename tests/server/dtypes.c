/* Each dtype through each route, as a model declares it. */
#include "tests/server/pictures.h"
#include "tests/server/protocol.h"
#include "tests/support/test.h"

// clang-format off
static const struct {
    DType dtype;
    const char *numbers, *bytes; /* two elements, in JSON and as little-endian bytes */
} ROWS[] = {
    {DT_UINT8,    "0,255", "\0\xff"},
    {DT_INT8,     "-128,127", "\x80\x7f"},
    {DT_UINT16,   "1,65535", "\1\0\xff\xff"},
    {DT_INT16,    "-32768,-1", "\0\x80\xff\xff"},
    {DT_UINT32,   "2,4294967295", "\2\0\0\0\xff\xff\xff\xff"},
    {DT_INT64,    "-9223372036854775808,9007199254740993", "\0\0\0\0\0\0\0\x80\1\0\0\0\0\0\x20\0"},
    {DT_UINT64,   "3,18446744073709551615", "\3\0\0\0\0\0\0\0\xff\xff\xff\xff\xff\xff\xff\xff"},
    {DT_FLOAT16,  "-1.5,5.9604645e-8", "\0\xbe\1\0"},
    {DT_BFLOAT16, "-1.5,0.25", "\xc0\xbf\x80\x3e"},
    {DT_FLOAT64,  "0.1,-1.7976931348623157e308", "\x9a\x99\x99\x99\x99\x99\xb9\x3f\xff\xff\xff\xff\xff\xff\xef\xff"},
};
// clang-format on

static void expect_part(const char *label, Response response, const char *part)
{
    EXPECT(response.status == 200 && strstr(response.body, requote(part)),
           "%s: got %d %s, wanted %s", label, response.status, response.body, part);
}

TEST(every_route_takes_and_returns_the_declared_dtype_with_the_same_bits)
{
    protocol_serve("--device cpu");
    for (int i = 0; i < COUNT_OF(ROWS); i++) {
        const DTypeInfo *info = &DTYPES[ROWS[i].dtype];
        const char *name = info->name, *numbers = ROWS[i].numbers, *list = FORMAT("[%s]", numbers);
        model_store(
            name, FORMAT("{'inputs': {'x': {'dtype': '%s', 'shape': [2]}}, 'outputs': 'x'}", name));
        const char *tensor = FORMAT("{'dtype':'%s','shape':[2],'data':%s}", name, list);
        expect_part(name, model_run(name, FORMAT("{'inputs': {'x': %s}}", list)), tensor);
        Response encoded =
            model_run(name, FORMAT("{'inputs': {'x': %s}, 'encoding': 'b64'}", tensor));
        expect_part(name,
                    model_run(name, FORMAT("{'inputs': {'x': {'dtype': '%s', 'b64': '%s'}}}", name,
                                           member(encoded, "outputs/x/b64")->valuestring)),
                    tensor);
        expect_part(
            name,
            http(FORMAT("POST /v1/models/%s:predict", name), "", FORMAT("{'instances': %s}", list)),
            list);
        expect_part(name, get(FORMAT("/v1/models/%s/metadata", name)), info->tensorflow_name);
        expect_part(name,
                    http("POST /Evaluate", "", FORMAT("{'name': '%s', 'input': [%s]}", name, list)),
                    list);
        const char *infer = FORMAT("POST /v2/models/%s/infer", name);
        expect_part(
            name,
            http(infer, "",
                 FORMAT("{'inputs': [{'name': 'x', 'datatype': '%s', 'shape': [2], 'data': %s}]}",
                        info->open_inference_name, list)),
            FORMAT("'datatype':'%s','shape':[2],'data':%s", info->open_inference_name, list));
        size_t length = 2 * (size_t)info->bytes;
        Response raw =
            http_bytes(infer, "Inference-Header-Content-Length: 0\r\n", ROWS[i].bytes, length);
        EXPECT(raw.status == 200 && !memcmp(raw.body + raw.length - length, ROWS[i].bytes, length),
               "%s as bytes", name);
        expect_part(name,
                    model_run(name, FORMAT("{'inputs': {'x': {'dtype': '%s', 'b64': '%s'}}}", name,
                                           base64_of((Text){.bytes = (char *)ROWS[i].bytes,
                                                            .length = length}))),
                    tensor);
    }
}

TEST(a_stored_model_keeps_its_default_float_and_its_literals)
{
    protocol_serve("--device cpu");
    model_store("third",
                "{'defaultFloat': 'float64', 'inputs': {'x': {'shape': [1]}, 'w': 0.1}, 'nodes': ["
                "{'name': 'k', 'op': 'Div', 'inputs': [1, 3]}, {'name': 'kw', 'op': 'Mul', "
                "'inputs': ['k', 'w']},"
                "{'name': 'y', 'op': 'Pow', 'inputs': ['x', 'kw']}]}");
    model_store("copy", "{'base': 'third', 'nodes': [{'name': 'z', 'op': 'Div', 'inputs': [1, "
                        "3]}], 'outputs': ['k', 'z', 'w']}");
    model_store("hash", "{'inputs': {'x': {'dtype': 'int64', 'shape': []}}, 'nodes': "
                        "[{'name': 'y', 'op': 'Mul', 'inputs': ['x', 6364136223846793005]}]}");
    const Dialogue dialogues[] = {
        {"/Gradient", "{'name': 'third', 'input': [[1]], 'outWrt': 0, 'inWrt': 0, 'sens': [0.1]}",
         200, "{'output':[0.0033333333333333335]}"},
        {"/Evaluate", "{'name': 'copy', 'input': [[1]]}", 200,
         "{'output':[[0.3333333333333333],[0.33333334],[0.1]]}"},
        {"/v1/models/hash:predict", "{'inputs': [3]}", 200, "{'outputs':645664597830827399}"},
        {"/v2/models/floats/infer",
         "{'inputs': [{'name': 'x', 'datatype': 'INT64', 'shape': [1], 'data': [1099511627776]}]}",
         200,
         "{'model_name':'floats','model_version':'1','outputs':[{'name':'y','datatype':'FP32','"
         "shape':[1],'data':[1.0995116e12]}]}"},
        {"/v1/models/ints:run", "{'inputs': {'x': {'dtype': 'int64', 'data': [1, 2147483648]}}}",
         400, "int32 cannot hold 2147483648"},
        {"/v1/models/hash:run", "{'inputs': {'x': {'dtype': 'float64', 'data': 1}}}", 400,
         "is int64, not float64"},
    };
    EXPECT_DIALOGUES(dialogues);
}
