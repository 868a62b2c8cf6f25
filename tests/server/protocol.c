#include "tests/server/protocol.h"

#include "tests/support/test.h"

#define ZLIB_CONST
#include <zlib.h>

static void store_on_vector(const char *name, const char *dtype, const char *op, const char *inputs)
{
    model_store(name, FORMAT("{'inputs': {'x': {'dtype': '%s', 'shape': [-1]}},"
                             "'nodes': [{'name': 'y', 'op': '%s', 'inputs': [%s]}]}",
                             dtype, op, inputs));
}

void protocol_serve(const char *arguments)
{
    shelf_write_scaler("scaler/1", 1);
    shelf_write_scaler("scaler/3", 3);
    shelf_write_text("broken/model.json", "{}");
    shelf_serve(arguments);
    await_reply("/readyz", "'ready'", true);
    model_store("linear", LINEAR);
    model_store("pair",
                "{'inputs': {'a': {'shape': [-1]}, 'n': {'dtype': 'int32', 'shape': [-1, 2]}},"
                "'nodes': [{'name': 'twice', 'op': 'Mul', 'inputs': ['a', 2]},"
                "{'name': 'c', 'op': 'Unpack', 'inputs': ['n'], 'attrs': {'axis': 1}},"
                "{'name': 'rising', 'op': 'Less', 'inputs': ['c:0', 'c:1']}],"
                "'outputs': ['twice', 'rising']}");
    store_on_vector("total", "float32", "Sum", "'x'");
    store_on_vector("floats", "float32", "Identity", "'x'");
    store_on_vector("ints", "int32", "Identity", "'x'");
    store_on_vector("bools", "bool", "Identity", "'x'");
    store_on_vector("spectrum", "float32", "Complex", "'x', 'x'");
}

void expect_reply(const char *label, Response response, int status, const char *reply)
{
    bool agrees = status == 200 ? !strcmp(response.body, FORMAT("%s\n", requote(reply)))
                                : !strncmp(response.body, "{\"error\":", 9) &&
                                      strstr(response.body, requote(reply));
    EXPECT(response.status == status && agrees, "%s: wanted %d %s, got %d %s", label, status, reply,
           response.status, response.body);
}

void expect_dialogues(const Dialogue *dialogues, int count)
{
    for (const Dialogue *d = dialogues; d < dialogues + count; d++) {
        const char *body = requote(d->body ? d->body : "");
        Response response =
            http_bytes(FORMAT("%s %s", d->body ? "POST" : "GET", d->path), "", body, strlen(body));
        expect_reply(FORMAT("%s %s", d->path, body), response, d->status, d->reply);
    }
}

Text deflated(const void *bytes, size_t length, int window_bits)
{
    Text packed = {.scope = test_scope};
    z_stream stream = {.next_in = bytes, .avail_in = (unsigned)length};
    ck_assert_int_eq(deflateInit2(&stream, 6, Z_DEFLATED, window_bits, 8, 0), Z_OK);
    stream.avail_out = (unsigned)deflateBound(&stream, length);
    stream.next_out = (Bytef *)text_room(&packed, stream.avail_out);
    ck_assert_int_eq(deflate(&stream, Z_FINISH), Z_STREAM_END);
    packed.length = stream.total_out;
    deflateEnd(&stream);
    return packed;
}
