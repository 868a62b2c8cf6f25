/* Every route and encoding, from one number to past each threshold on a request's path. A request
 * takes another path when it is cold, when it has a plan and when that has run, so each is sent
 * three times. Every value is checked. SWEEP=full in the environment takes many more sizes. */
#include "engine/base/base64.h"
#include "tests/server/pictures.h"
#include "tests/server/protocol.h"
#include "tests/server/traffic.h"
#include "tests/support/test.h"

#include <stdlib.h>
#include <unistd.h>

#define ZLIB_CONST
#include <zlib.h>

enum { ROUNDS = 3 };

/* Element i of some tensor. All of these are exact in float32. */
typedef double Series(int i);

static double x_at(int i)
{
    return i % 1999 * 0.5 - 400;
}
static double w_at(int i)
{
    return i % 7 + 1;
}
static double byte_at(int i)
{
    return i % 251;
}
static double one_at(int i)
{
    return i >= 0;
}
static double square_at(int i)
{
    return x_at(i) * x_at(i);
}
static double twice_at(int i)
{
    return 2 * x_at(i);
}
static double model_at(int i)
{
    return square_at(i) * w_at(i);
}
static double slope_at(int i)
{
    return twice_at(i) * w_at(i);
}
static double curvature_at(int i)
{
    return 2 * w_at(i);
}

/* The memory of one size, which is freed before the next. */
static Scope *scope;
#define PRINT(...) scope_printf(scope, __VA_ARGS__)

/* `item` is a format for one number. */
static const char *listed_as(const char *item, Series *series, int count)
{
    Text text = {.scope = scope};
    for (int i = 0; i < count; i++) {
        text_add(&text, i ? "," : "[");
        text_printf(&text, item, series(i));
    }
    text_add(&text, "]");
    return text_string(&text);
}

static const char *listed(Series *series, int count)
{
    return listed_as("%g", series, count);
}

static Text packed(Series *series, int count)
{
    Text bytes = {.scope = scope};
    for (int i = 0; i < count; i++)
        text_append(&bytes, &(float){(float)series(i)}, sizeof(float));
    return bytes;
}

static Text octets(int count)
{
    Text bytes = {.scope = scope};
    for (int i = 0; i < count; i++)
        text_append(&bytes, &(uint8_t){(uint8_t)byte_at(i)}, 1);
    return bytes;
}

static Text json(const char *text)
{
    Text body = {.scope = scope};
    text_add(&body, text);
    for (size_t i = 0; i < body.length; i++)
        body.bytes[i] = (char)(text[i] == '\'' ? '"' : text[i]);
    return body;
}

typedef enum { AS_NUMBERS, AS_BASE64, AS_BYTES } Form;

/* Values that follow a piece of the reply, or with AS_BYTES that end it. */
typedef struct {
    const char *after;
    Series *series;
    Form form;
} Wanted;

typedef struct {
    const char *line, *headers;
    Text body;
    Wanted wanted[2];
    bool chunked;
} Trial;

static void expect_numbers(const char *label, const char *at, Series *series, int count)
{
    for (int i = 0; i < count; i++) {
        while (*at == '[' || *at == ']' || *at == ',')
            at++;
        char *end;
        double value = strtod(at, &end);
        if (!EXPECT(end > at && (float)value == (float)series(i), "%s: element %d is %.20s", label,
                    i, at))
            return;
        at = end;
    }
    EXPECT(*at == ']', "%s: the values go on with %.20s", label, at);
}

static void expect_values(const char *label, Response reply, Wanted wanted, int count)
{
    const char *at = strstr(reply.body, requote(wanted.after));
    if (!EXPECT(at, "%s: there is no %s in %.200s", label, wanted.after, reply.body))
        return;
    at += strlen(wanted.after);
    if (wanted.form == AS_NUMBERS) {
        expect_numbers(label, at, wanted.series, count);
        return;
    }
    Text bytes = packed(wanted.series, count);
    size_t length = (size_t)(reply.body + reply.length - at);
    if (wanted.form == AS_BASE64) {
        char *decoded = scope_reserve(scope, length + 32);
        length = (size_t)base64_decode(decoded, at, strcspn(at, "\""), &(const char *){NULL});
        at = decoded;
    }
    EXPECT(length == bytes.length && !memcmp(at, bytes.bytes, length), "%s: its %zu bytes differ",
           label, length);
}

static Response post_in_chunks(const Trial *trial)
{
    enum { CHUNK = 50000 };
    int fd = client_connect();
    client_send_head(fd, trial->line, "Transfer-Encoding: chunked\r\n");
    for (size_t sent = 0, length; sent < trial->body.length; sent += length) {
        length = MIN(CHUNK, trial->body.length - sent);
        client_send(fd, PRINT("%zx\r\n", length));
        client_send_bytes(fd, trial->body.bytes + sent, length);
        client_send(fd, "\r\n");
    }
    client_send(fd, "0\r\n\r\n");
    Response reply = client_receive_bytes(fd);
    close(fd);
    return reply;
}

static Response inflated(Response reply, int count)
{
    size_t room = 16 * (size_t)count + 1000;
    char *plain = scope_alloc(scope, room + 1);
    uLongf length = room;
    ck_assert_int_eq(uncompress((Bytef *)plain, &length, (const Bytef *)reply.body, reply.length),
                     Z_OK);
    return (Response){reply.status, reply.head, plain, NULL, length};
}

static void try_thrice(int count, Trial trial)
{
    for (int round = 0; round < ROUNDS; round++) {
        const char *label = PRINT("%s of %d, round %d", trial.line, count, round);
        Response reply = trial.chunked ? post_in_chunks(&trial)
                                       : http_bytes(trial.line, trial.headers ? trial.headers : "",
                                                    trial.body.bytes, trial.body.length);
        ck_assert_msg(reply.status / 100 == 2, "%s: %d %.300s", label, reply.status, reply.body);
        if (strstr(reply.head, "Content-Encoding: deflate"))
            reply = inflated(reply, count);
        for (int i = 0; i < COUNT_OF(trial.wanted) && trial.wanted[i].after; i++)
            expect_values(label, reply, trial.wanted[i], count);
    }
}

static const char *tensor_opening(const char *name, const char *dtype, int n, const char *field)
{
    return PRINT("'%s':{'dtype':'%s','shape':[%d],'%s':%s", name, dtype, n, field,
                 *field == 'b' ? "'" : "");
}

#define SQUARE                                                                                     \
    "'nodes': [{'name': 'y', 'op': 'Square', 'inputs': ['x']}], 'gradients': {'of': 'y', 'wrt': "  \
    "'x'}"

static void graphs_in_json(int n)
{
    Trial trial = {RUN,
                   .body = json(PRINT("{'inputs': {'x': %s}, " SQUARE "}", listed(x_at, n))),
                   {{tensor_opening("y", "float32", n, "data"), square_at},
                    {tensor_opening("x", "float32", n, "data"), twice_at}}};
    try_thrice(n, trial);
    trial.chunked = true;
    try_thrice(n, trial);
    trial.chunked = false;
    trial.headers = "Content-Encoding: gzip\r\n";
    trial.body = deflated(trial.body.bytes, trial.body.length, 31);
    try_thrice(n, trial);
}

static void graphs_in_other_forms(int n)
{
    enum { LONGEST_LITERAL = 1 << 20, WIDEST_IMAGE = 1000000 };
    try_thrice(n, (Trial){RUN,
                          .body = json(PRINT(
                              "{'inputs': {'x': {'b64': '%s'}}, 'encoding': 'b64', " SQUARE "}",
                              base64_of(packed(x_at, n)))),
                          {{tensor_opening("y", "float32", n, "b64"), square_at, AS_BASE64},
                           {tensor_opening("x", "float32", n, "b64"), twice_at, AS_BASE64}}});
    try_thrice(
        n, (Trial){
               RUN,
               .body = json(PRINT(
                   "{'nodes': [{'name': 'y', 'op': 'Fill', 'attrs': {'value': 1, 'shape': [%d]}}]}",
                   n)),
               {{"'data':", one_at}}});
    try_thrice(n,
               (Trial){RUN,
                       .body = json(PRINT("{'inputs': {'x': {'dtype': 'uint8', 'b64': '%s'}, 'i': "
                                          "{'dtype': 'int32', 'data': %s}}, 'outputs': ['x', 'i']}",
                                          base64_of(octets(n)), listed(w_at, n))),
                       {{tensor_opening("x", "int32", n, "data"), byte_at},
                        {tensor_opening("i", "int32", n, "data"), w_at}}});
    if (n <= LONGEST_LITERAL)
        try_thrice(
            n,
            (Trial){RUN,
                    .body = json(PRINT("{'nodes': [{'name': 'y', 'op': 'Square', 'inputs': [%s]}]}",
                                       listed(x_at, n))),
                    {{"'data':", square_at}}});
    if (n <= WIDEST_IMAGE)
        try_thrice(
            n,
            (Trial){
                RUN,
                .body = json(PRINT(
                    "{'inputs': {'x': {'image': '%s', 'channels': 1}}, 'outputs': ['x']}",
                    base64_of(png_file((PngSpec){n, 1, 8, PNG_COLOR_TYPE_GRAY, octets(n).bytes})))),
                {{"'data':", byte_at}}});
}

/* y = x^2 w */
static void put_model(int n)
{
    try_thrice(n, (Trial){"PUT /v1/models/m",
                          .body = json(PRINT("{'inputs': {'x': {'shape': [%d]}, 'w': %s}, 'nodes': "
                                             "[{'name': 's', 'op': 'Square', 'inputs': ['x']},"
                                             "{'name': 'y', 'op': 'Mul', 'inputs': ['s', 'w']}]}",
                                             n, listed(w_at, n)))});
}

static void own_models_and_tf_serving(int n)
{
    const char *x = listed(x_at, n), *predict = "POST /v1/models/m:predict";
    put_model(n);
    try_thrice(n, (Trial){"POST /v1/models/m:run",
                          .body = json(PRINT("{'inputs': {'x': %s}}", x)),
                          {{"'data':", model_at}}});
    try_thrice(
        n, (Trial){predict, .body = json(PRINT("{'inputs': %s}", x)), {{"'outputs':", model_at}}});
    try_thrice(n, (Trial){predict,
                          .body = json(PRINT("{'instances': %s}", x)),
                          {{"'predictions':", model_at}}});
    try_thrice(n, (Trial){predict,
                          .body = json(PRINT("{'instances': %s}", listed_as("{'x':%g}", x_at, n))),
                          {{"'predictions':", model_at}}});
}

static void open_inference(int n)
{
    const char *infer = "POST /v2/models/m/infer",
               *input = PRINT("'inputs': [{'name': 'x', 'datatype': 'FP32', 'shape': [%d]", n);
    Text bytes = packed(x_at, n);
    put_model(n);
    Trial trial = {infer,
                   .body = json(PRINT("{%s, 'data': %s}]}", input, listed(x_at, n))),
                   {{"'data':", model_at}}};
    try_thrice(n, trial);
    trial.headers = "Accept-Encoding: deflate\r\n";
    try_thrice(n, trial);

    Wanted binary = {PRINT("'binary_data_size':%zu}}]}", bytes.length), model_at, AS_BYTES};
    Text body = json(PRINT("{%s, 'parameters': {'binary_data_size': %zu}}], 'parameters': "
                           "{'binary_data_output': true}}",
                           input, bytes.length));
    const char *header = PRINT("Inference-Header-Content-Length: %zu\r\n", body.length);
    text_append(&body, bytes.bytes, bytes.length);
    try_thrice(n, (Trial){infer, header, body, {binary}});
    try_thrice(n, (Trial){infer, "Inference-Header-Content-Length: 0\r\n", bytes, {binary}});
}

static void um_bridge(int n)
{
    const char *ones = listed(one_at, n);
    Text body = json(PRINT("{'name': 'm', 'input': [%s], 'sens': %s, 'vec': %s, 'outWrt': 0, "
                           "'inWrt': 0, 'inWrt1': 0, 'inWrt2': 0}",
                           listed(x_at, n), ones, ones));
    put_model(n);
    try_thrice(n, (Trial){"POST /Evaluate", .body = body, {{"'output':", model_at}}});
    try_thrice(n, (Trial){"POST /Gradient", .body = body, {{"'output':", slope_at}}});
    try_thrice(n, (Trial){"POST /ApplyJacobian", .body = body, {{"'output':", slope_at}}});
    try_thrice(n, (Trial){"POST /ApplyHessian", .body = body, {{"'output':", curvature_at}}});
}

/* A model with an input for every 40 of n, each of which is listed in order. */
static void descriptions(int n)
{
    static const char *const paths[] = {"/v1/models", "/v1/models/m/graph", "/v1/models/m/metadata",
                                        "/v2/models/m", "/v2/models/m/config"};
    int count = MIN(CEIL_DIV(n, 40), 50000);
    Text inputs = {.scope = scope};
    for (int i = 0; i < count; i++)
        text_printf(
            &inputs,
            "%s'an input with a name of some length, which ends in number %d': {'shape': [1]}",
            i ? "," : "", i);
    try_thrice(n,
               (Trial){"PUT /v1/models/m",
                       .body = json(PRINT(
                           "{'inputs': {%s}, 'nodes': [{'name': 'y', 'op': 'Abs', 'inputs': [1]}]}",
                           text_string(&inputs)))});
    for (int i = 0; i < ROUNDS * COUNT_OF(paths); i++) {
        Response reply = get(paths[i / ROUNDS]);
        int found = 0;
        for (const char *at = reply.body, *end = at + reply.length;
             (at = memmem(at, (size_t)(end - at), "number ", 7)); at++)
            found += strtol(at + 7, NULL, 10) == found;
        EXPECT(found == count, "%s lists %d of %d inputs", paths[i / ROUNDS], found, count);
    }
}

static bool is_full_sweep(void)
{
    const char *form = getenv("SWEEP");
    return form && !strcmp(form, "full");
}

typedef LIST(int) Sizes;

/* A reply of more than 32,760 numbers is written on the host pool. The other thresholds are powers
 * of two in bytes, and the last is 16 MiB. */
static Sizes sizes_to_sweep(void)
{
    static const int always[] = {1, 65, 32760, 32761, 300000}, more[] = {120000, 190000, 4300000};
    Sizes sizes = {0};
    for (int i = 0; i < COUNT_OF(always); i++)
        PUSH(test_scope, sizes, always[i]);
    for (int i = 0; is_full_sweep() && i < COUNT_OF(more); i++)
        PUSH(test_scope, sizes, more[i]);
    for (int power = 4; is_full_sweep() && power <= 1 << 20; power *= 2)
        for (int n = power - 1; n <= power + 1; n++)
            PUSH(test_scope, sizes, n);
    return sizes;
}

static void (*const SWEEPS[])(int n) = {
    graphs_in_json, graphs_in_other_forms, own_models_and_tf_serving, open_inference,
    um_bridge,      descriptions};

TEST_EACH(every_value_is_right_at_every_size, 2 * COUNT_OF(SWEEPS))
{
    shelf_serve(device_flag(row % 2));
    Sizes sizes = sizes_to_sweep();
    scope = scope_child(test_scope);
    for (int i = 0; i < sizes.count; i++) {
        SWEEPS[row / 2](sizes.at[i]);
        scope_free(scope);
    }
}

TEST_EACH(a_body_may_end_on_either_side_of_each_threshold, 2)
{
    static const int thresholds[] = {16 << 10, 48 << 10, 128 << 10, 256 << 10, 1 << 20, 16 << 20};
    start_server(device_flag(row));
    scope = scope_child(test_scope);
    for (int i = 0; i < COUNT_OF(thresholds); i++) {
        for (int length = thresholds[i] - 1; length <= thresholds[i] + 1; length++) {
            Text end = json(PRINT("{'inputs': {'x': %s}, " SQUARE "}", listed(x_at, 9))),
                 body = {.scope = scope};
            body.length = (size_t)length - end.length;
            body.bytes =
                memset(scope_reserve(scope, body.capacity = (size_t)length + 1), ' ', body.length);
            text_append(&body, end.bytes, end.length);
            for (int chunked = 0; chunked < 2; chunked++)
                try_thrice(9, (Trial){RUN, .body = body, {{"'data':", square_at}}, chunked});
            scope_free(scope);
        }
    }
}
