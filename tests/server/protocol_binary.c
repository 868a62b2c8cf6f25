/* The Open Inference Protocol's binary tensors and compression. */
#include "tests/server/protocol.h"
#include "tests/support/test.h"

#define ZLIB_CONST
#include <zlib.h>

#define JSON_LENGTH "Inference-Header-Content-Length: "
#define BYTES(literal) literal, sizeof(literal) - 1
#define ONE "\0\0\x80\x3f"
#define TWO "\0\0\0\x40"

static Text joined(const char *json, const void *raw, size_t length)
{
    Text body = {.scope = test_scope};
    text_add(&body, requote(json));
    text_append(&body, raw, length);
    return body;
}

static Response post(const char *model, const char *headers, Text body)
{
    return http_bytes(FORMAT("POST /v2/models/%s/infer", model), headers, body.bytes, body.length);
}

static Response infer(const char *model, const char *json, const void *raw, size_t length)
{
    return post(model, FORMAT(JSON_LENGTH "%zu\r\n", strlen(json)), joined(json, raw, length));
}

static const char *binary_x(const char *datatype, long count, size_t bytes)
{
    return FORMAT("{'inputs': [{'name': 'x', 'datatype': '%s', 'shape': [%ld],"
                  "'parameters': {'binary_data_size': %zu}}]}",
                  datatype, count, bytes);
}

static void expect_binary(Response response, const char *outputs, const void *raw, size_t length)
{
    ck_assert_msg(response.status == 200, "got %d: %s", response.status, response.body);
    size_t json_length = response.length - length;
    ck_assert_ptr_nonnull(strstr(response.head, FORMAT(JSON_LENGTH "%zu\r\n", json_length)));
    ck_assert_ptr_nonnull(strstr(response.head, "Content-Type: application/octet-stream"));
    response.json = json_parse(test_scope, FORMAT("%.*s", (int)json_length, response.body));
    expect_json(response, "outputs", outputs);
    ck_assert_mem_eq(response.body + json_length, raw, length);
}

// clang-format off
static const struct {
    const char *model, *datatype;
    long count;
    const char *raw;
    size_t length;
    int status;
    const char *part;
} CONVERSIONS[] = {
    {"floats", "FP16", 5, BYTES("\x00\x3c\x00\xc1\x01\x00\x00\xfc\x00\x7e"), 200, "[1.0,-2.5,5.9604645e-8,-Infinity,NaN]"},
    {"floats", "BF16", 2, BYTES("\x80\x3f\x20\xc0"), 200, "[1.0,-2.5]"},
    {"floats", "FP64", 2, BYTES("\0\0\0\0\0\0\xe0\x3f\0\0\0\0\0\0\xf0\x7f"), 200, "[0.5,Infinity]"},
    {"floats", "UINT8", 2, BYTES("\xff\x01"), 200, "[255.0,1.0]"},
    {"floats", "FP32", 0, BYTES(""), 200, "[]"},
    {"ints", "INT8", 1, BYTES("\xff"), 200, "[-1]"},
    {"ints", "INT16", 1, BYTES("\x00\x80"), 200, "[-32768]"},
    {"ints", "UINT16", 1, BYTES("\x00\x80"), 200, "[32768]"},
    {"ints", "INT32", 1, BYTES("\xfe\xff\xff\xff"), 200, "[-2]"},
    {"ints", "UINT32", 1, BYTES("\xff\xff\xff\x7f"), 200, "[2147483647]"},
    {"ints", "INT64", 1, BYTES("\0\0\0\x80\xff\xff\xff\xff"), 200, "[-2147483648]"},
    {"ints", "UINT64", 1, BYTES("\x07\0\0\0\0\0\0\0"), 200, "[7]"},
    {"bools", "BOOL", 2, BYTES("\1\0"), 200, "[true,false]"},
    {"floats", "FP64", 1, BYTES("\0\0\0\0\0\0\xf0\x47"), 400, "float32 cannot hold 3.4028"},
    {"ints", "UINT32", 1, BYTES("\0\0\0\x80"), 400, "int32 cannot hold 2147483648"},
    {"ints", "INT64", 1, BYTES("\0\0\0\0\1\0\0\0"), 400, "int32 cannot hold 4294967296"},
    {"ints", "UINT64", 1, BYTES("\xff\xff\xff\xff\xff\xff\xff\xff"), 400, "int32 cannot hold"},
    {"bools", "BOOL", 1, BYTES("\2"), 400, "bool cannot hold 2"},
    {"floats", "FP32", 2, BYTES(ONE), 400, "4 bytes do not fit FP32 of shape [2]"},
    {"floats", "FP32", 1 << 30, BYTES(""), 400, "0 bytes do not fit"},
};
// clang-format on

TEST(binary_inputs_convert_if_their_values_fit)
{
    protocol_serve("");
    for (int i = 0; i < COUNT_OF(CONVERSIONS); i++) {
        const char *json =
            binary_x(CONVERSIONS[i].datatype, CONVERSIONS[i].count, CONVERSIONS[i].length);
        Response got = infer(CONVERSIONS[i].model, json, CONVERSIONS[i].raw, CONVERSIONS[i].length);
        EXPECT(got.status == CONVERSIONS[i].status && strstr(got.body, CONVERSIONS[i].part),
               "%s: wanted %s, got %d %s", json, CONVERSIONS[i].part, got.status, got.body);
    }
}

TEST(binary_and_json_tensors_mix_at_any_alignment)
{
    protocol_serve("");
    for (int spaces = 0; spaces < 4; spaces++) {
        const char *json =
            FORMAT("{'inputs': [{'name': 'n', 'datatype': 'INT8', 'shape': [1, 2], 'parameters':"
                   "{'binary_data_size': 2}}, {'name': 'a', 'datatype': 'FP32', 'shape': [1],"
                   "'parameters': {'binary_data_size': 4}}], 'parameters': {'binary_data_output': "
                   "true}}%*s",
                   spaces, "");
        expect_binary(
            infer("pair", json, BYTES("\1\2" ONE)),
            "[{'name':'twice','datatype':'FP32','shape':[1],'parameters':{'binary_data_size':4}},"
            "{'name':'rising','datatype':'BOOL','shape':[1],'parameters':{'binary_data_size':1}}]",
            BYTES(TWO "\1"));
    }
    expect_binary(
        infer("pair",
              "{'inputs': [{'name': 'n', 'datatype': 'INT32', 'shape': [1, 2], 'data': [2, 1]},"
              "{'name': 'a', 'datatype': 'FP32', 'shape': [1], 'parameters': {'binary_data_size': "
              "4}}],"
              "'parameters': {'binary_data_output': true}, 'outputs': [{'name': 'rising', "
              "'parameters':"
              "{'binary_data': false}}, {'name': 'twice', 'parameters': {'classification': 1}}]}",
              BYTES(ONE)),
        "[{'name':'rising','datatype':'BOOL','shape':[1],'data':[false]},"
        "{'name':'twice','datatype':'BYTES','shape':[1],'parameters':{'binary_data_size':9}}]",
        BYTES("\5\0\0\0002.0:0"));
}

TEST(the_raw_form_takes_its_shape_from_the_model)
{
    protocol_serve("");
    expect_binary(infer("total", "", BYTES(ONE ONE)),
                  "[{'name':'y','datatype':'FP32','shape':[],'parameters':{'binary_data_size':4}}]",
                  BYTES(TWO));
    model_store("rows", "{'inputs': {'x': {'shape': [-1, -1]}}, 'outputs': ['x']}");
    expect_binary(
        infer("rows", "", BYTES(ONE TWO)),
        "[{'name':'x','datatype':'FP32','shape':[1,2],'parameters':{'binary_data_size':8}}]",
        BYTES(ONE TWO));
    Response empty = infer("floats", "", BYTES(""));
    ck_assert_ptr_nonnull(strstr(empty.body, "\"binary_data_size\":0"));
    ck_assert_ptr_null(strstr(empty.head, JSON_LENGTH));

    model_store("cubes", "{'inputs': {'x': {'shape': [-1, -1, -1]}}, 'outputs': ['x']}");
    expect_reply("two sizes", infer("cubes", "", BYTES(ONE)), 400, "does not tell the sizes");
    expect_reply("two inputs", infer("pair", "", BYTES(ONE)), 400, "one input, not 2");
    expect_reply("half a row", infer("linear", "", BYTES(ONE ONE ONE)), 400, "do not fit");
}

TEST(the_lengths_must_account_for_the_whole_body)
{
    protocol_serve("");
    const char *json = binary_x("FP32", 1, 4), *headers[] = {"-1", "x", "1.5", "999"};
    expect_reply("short", infer("floats", json, BYTES("abc")), 400, "only 3 bytes are left");
    expect_reply("long", infer("floats", json, BYTES(ONE ONE)), 400, "4 bytes are left over");
    expect_reply("none", post("floats", "", joined(json, BYTES(ONE))), 400, "only 0 bytes");
    for (int i = 0; i < COUNT_OF(headers); i++)
        expect_reply(
            headers[i],
            post("floats", FORMAT(JSON_LENGTH "%s\r\n", headers[i]), joined(json, BYTES(ONE))), 400,
            "must be from 0 to");
}

static Response inflated(Response response, int window_bits)
{
    enum { ROOM = 1 << 17 };
    char *bytes = scope_alloc(test_scope, ROOM);
    z_stream stream = {.next_in = (const Bytef *)response.body,
                       .avail_in = (unsigned)response.length,
                       .next_out = (Bytef *)bytes,
                       .avail_out = ROOM};
    ck_assert_int_eq(inflateInit2(&stream, window_bits), Z_OK);
    ck_assert_int_eq(inflate(&stream, Z_FINISH), Z_STREAM_END);
    inflateEnd(&stream);
    return (Response){response.status, response.head, bytes, NULL, stream.total_out};
}

TEST_EACH(bodies_are_compressed_both_ways, 2)
{
    const char *name = row ? "gzip" : "deflate";
    int window_bits = row ? 31 : 15;
    static float ramp[20000];
    for (int i = 0; i < COUNT_OF(ramp); i++)
        ramp[i] = (float)(i % 7);
    protocol_serve("");
    const char *headers = FORMAT(JSON_LENGTH "0\r\nContent-Encoding: %s\r\n"
                                             "Accept-Encoding: br, x-gzip;q=0.1, %s;q=0.5\r\n",
                                 name, name);
    Text packed = deflated(ramp, sizeof ramp, window_bits);
    Response response = post("floats", headers, packed);
    ck_assert_ptr_nonnull(strstr(response.head, FORMAT("Content-Encoding: %s", name)));
    expect_binary(
        inflated(response, window_bits),
        "[{'name':'y','datatype':'FP32','shape':[20000],'parameters':{'binary_data_size':80000}}]",
        ramp, sizeof ramp);

    packed.length -= 5;
    expect_reply("cut short", post("floats", headers, packed), 400, "ends too early");
    expect_reply("plain", post("floats", headers, joined("{}", "", 0)), 400, "not valid");
}

TEST(inflation_is_limited_and_other_encodings_are_refused)
{
    enum { LIMIT = 1 << 20 };
    protocol_serve("--max-body 1");
    const char *zeros = scope_alloc(test_scope, LIMIT + 4);
    const char *headers =
        JSON_LENGTH "0\r\nContent-Encoding: gzip\r\nAccept-Encoding: gzip;q=0\r\n";
    Response full = post("total", headers, deflated(zeros, LIMIT, 31));
    ck_assert_int_eq(full.status, 200);
    ck_assert_ptr_null(strstr(full.head, "Content-Encoding"));
    expect_reply("past the limit", post("total", headers, deflated(zeros, LIMIT + 4, 31)), 413,
                 "--max-body");
    Response other = post("total", "Content-Encoding: br\r\n", joined("{}", "", 0));
    expect_reply("brotli", other, 501, "gzip or deflate");
    ck_assert_ptr_nonnull(strstr(other.head, "Accept-Encoding: gzip, deflate"));
}
