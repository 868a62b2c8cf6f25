/* The key that only predicts. Whatever is inside a model here has "secret" in its name, and each
 * weight and inner value has the digits 7919, so one search of a reply finds any leak. */
#include "server/http/routes.h"
#include "tests/server/onnx_file.h"
#include "tests/support/test.h"

#define MAIN "Authorization: Bearer main\r\n"
#define GUEST "Authorization: Bearer guest\r\n"
#define X "'inputs': {'x': [[1, 1]]}"
#define OIP_X "{'name': 'x', 'datatype': 'FP32', 'shape': [1, 2], 'data': [1, 1]}"
#define UM_X "'name': 'm', 'input': [[1, 1]]"

static void store(const char *name, const char *body)
{
    Response response = http(FORMAT("PUT /v1/models/%s", name), MAIN, body);
    ck_assert_msg(response.status == 201, "%s", response.body);
}

static void serve(const char *arguments)
{
    shelf_write_scaler("aliased", 2);
    onnx_write("broken/model.onnx", "input x 1; SecretOp secret x; Relu y secret; output y");
    shelf_serve(FORMAT("--device cpu --api-key main --predict-key guest %s", arguments));
    await_reply("/readyz", "'ready'", true);
    store("m", "{'inputs': {'x': {'shape': [-1, 2]}, 'secret_w': [7919, 79190]},"
               "'nodes': ['secret_h = x * secret_w', 'y = secret_h / secret_w * [2, 3]']}");
    store("m/labels/stable", "{'version': 1}");
}

static void expect_discretion(const char *line, const char *body, Response response)
{
    static const char *const signs[] = {"7919", "Formula", "SecretOp", "\"kernels\""};
    for (int i = 0; i < COUNT_OF(signs); i++)
        EXPECT(!strstr(response.body, signs[i]), "%s %s: %s", line, body, response.body);
    /* An error may repeat the caller's own words. */
    EXPECT(!strstr(response.body, "secret") || (strstr(body, "secret") && response.status != 200),
           "%s %s: %s", line, body, response.body);
}

/* Ways to ask for more than a prediction, in each protocol's words. */
static const char *const GREEDY[] = {
    "{'outputs': ['secret_w']}",
    "{" X ", 'outputs': ['y', 'secret_h']}",
    "{" X ", 'outputs': 'secret_h:0'}",
    "{" X ", 'nodes': ['y = secret_w']}",
    "{" X ", 'nodes': [{'name': 'z', 'op': 'Grad', 'inputs': ['y', 'x']}]}",
    "{" X ", 'gradients': {'of': 'y', 'wrt': 'x'}}",
    "{" X ", 'iterate': {'steps': 1, 'carry': {'x': 'y'}, 'trace': 'secret_h'}}",
    "{" X ", 'profile': true}",
    "{" X ", 'dryRun': true}",
    "{'inputs': {'x': [[1, 1]], 'secret_w': [1, 1]}}",
    "{'inputs': {'secret_h': [[1, 1]]}}",
    "{" X ", 'of': 'secret_h'}",
    "{" X ", 'wrt': 'secret_h'}",
    "{" X ", 'wrt': 'secret_w', 'baseline': 1}",
    "{" X ", 'baseline': {'secret_h': 0}}",
    "{" X ", 'method': 'grad_cam', 'layer': 'secret_h'}",
    "{'instances': [{'x': [1, 1], 'secret_w': 1}]}",
    "{'inputs': [" OIP_X "], 'outputs': [{'name': 'secret_h'}]}",
    "{'inputs': [" OIP_X
    ", {'name': 'secret_w', 'datatype': 'FP32', 'shape': [2], 'data': [1, 1]}]}",
};
static const char *const MODEST[] = {
    "",
    "{" X "}",
    "{'instances': [[1, 1]]}",
    "{'inputs': [" OIP_X "]}",
    "{'name': 'broken'}",
    "{" UM_X ", 'outWrt': 0, 'inWrt': 0, 'inWrt1': 0, 'inWrt2': 0, 'sens': [1, 1], 'vec': [1, 1]}"};

static const char *line_of(const Route *route, const char *model, const char *version)
{
    Text line = {test_scope};
    text_printf(&line, "%s ", route->method);
    for (const char *at = route->pattern; *at; at += *at == '{' ? strcspn(at, "}") + 1 : 1) {
        if (*at != '{')
            text_append(&line, at, 1);
        else
            text_add(&line, !strncmp(at, "{model}", 7)     ? model
                            : !strncmp(at, "{version}", 9) ? version
                            : !strncmp(at, "{label}", 7)   ? "stable"
                            : !strncmp(at, "{rest}", 6)    ? "icon.svg"
                                                           : "1");
    }
    return text_string(&line);
}

/* Returns whether any of the bodies got a 200. */
static bool visit(const Route *route, const char *line, Role role)
{
    bool answered = false, posts = strcmp(route->method, "GET") != 0;
    for (int i = 0; i < (posts ? COUNT_OF(MODEST) + COUNT_OF(GREEDY) : 1); i++) {
        bool greedy = i >= COUNT_OF(MODEST);
        const char *body = greedy ? GREEDY[i - COUNT_OF(MODEST)] : MODEST[i];
        Response response = http_bytes(line, GUEST, requote(body), strlen(body));
        if (route->open_to < role)
            EXPECT(response.status == 403, "%s got %d", line, response.status);
        /* TensorFlow Serving ignores fields that it does not know. */
        if (greedy && route->protocol != PROTOCOL_TF_SERVING)
            EXPECT(response.status >= 400, "%s %s got %s", line, body, response.body);
        if (route->open_to != ROLE_NONE && !strstr(line, "openapi"))
            expect_discretion(line, body, response);
        answered |= response.status == 200;
    }
    return answered;
}

TEST_EACH(no_route_gives_it_a_weight_an_inner_value_or_the_graph, 2)
{
    static const char *const versions[] = {"", "/versions/1", "/labels/stable"};
    serve(row ? "--predict-explain" : "");
    Role role = row ? ROLE_EXPLAIN : ROLE_PREDICT;
    for (const Route *route = ROUTES; route->pattern; route++) {
        bool usable = route->open_to >= role && !strstr(route->pattern, "ShMem") &&
                      strcmp(route->pattern, "/v2/health/ready") != 0;
        for (int i = 0; i < (strstr(route->pattern, "{version}") ? COUNT_OF(versions) : 1); i++) {
            const char *line = line_of(route, "m", versions[i]);
            EXPECT(visit(route, line, role) == usable, "%s is %susable", line, usable ? "un" : "");
        }
        visit(route, line_of(route, "broken", ""), role);
        EXPECT(!route->writes || route->open_to == ROLE_FULL, "%s writes", route->pattern);
    }
    /* The search would have found a leak. */
    ck_assert_ptr_nonnull(strstr(http("POST /v1/models/m:run", MAIN, GREEDY[0]).body, "7919"));
    ck_assert_ptr_nonnull(strstr(http("GET /v1/models", MAIN, "").body, "SecretOp"));
}

static Response run(const char *model, const char *body)
{
    return http(FORMAT("POST /v1/models/%s:run", model), GUEST, body);
}

TEST(it_predicts_by_declared_names_also_once_a_plan_for_more_is_cached)
{
    serve("");
    ck_assert_int_eq(http("POST /v1/models/m:run", MAIN, GREEDY[1]).status, 200);
    expect_refusal(run("m", GREEDY[1]), 403, "forbidden", "/outputs/1", "declared outputs");
    expect_member(
        run("m", "{" X ", 'outputs': 'y', 'timeoutMs': 1e5, 'nodes': [], 'profile': false}"),
        "outputs/y", "[[2, 3]]");
    expect_member(run("aliased", "{'inputs': {'in': [4]}, 'outputs': 'out'}"), "outputs/out",
                  "[8]");
    expect_refusal(run("aliased", "{'outputs': 'w'}"), 403, "forbidden", "/outputs", NULL);
    expect_json(http("POST /ModelInfo", GUEST, "{'name': 'm'}"), "support/Gradient", "false");
    expect_refusal(http("POST /v1/models/m:explain", GUEST, "{" X "}"), 403, "forbidden", "",
                   "--predict-explain");
}

TEST(a_refusal_does_not_tell_whether_a_name_exists)
{
    static const char *const forms[] = {"{'outputs': '%s'}", "{'inputs': {'%s': [[[1]]]}}",
                                        "{'inputs': {'%s': 1.5}}",
                                        "{'inputs': {'%s': {'image': 1}}}"};
    serve("");
    for (int i = 0; i < COUNT_OF(forms); i++) {
        char *real = FORMAT("%s", run("m", FORMAT(forms[i], "secret_w")).body);
        for (char *at = real; (at = strstr(at, "secret_w"));)
            at[strlen("secret_")] = 'v';
        ck_assert_str_eq(real, run("m", FORMAT(forms[i], "secret_v")).body);
    }
}

TEST(errors_about_its_own_inputs_are_told_and_those_from_inside_are_only_logged)
{
    serve("");
    store("inner", "{'inputs': {'x': {'shape': [-1]}, 'i': {'shape': [1], 'dtype': 'int32'},"
                   "'z': {'shape': [-1]}, 'secret_t': [1, 2]},"
                   "'nodes': ['secret_a = x + z', 'secret_b = gather(secret_t, i)',"
                   "'y = secret_a * secret_b']}");
    expect_refusal(run("m", "{'inputs': {'x': [[1, 2, 3]]}}"), 400, "shape_mismatch", "/inputs/x",
                   "[-1, 2]");
    expect_refusal(run("m", "{}"), 400, "invalid_request", NULL, "\"x\"");
    const char *const bodies[] = {"{'inputs': {'x': [1, 2], 'z': [1, 2, 3], 'i': [0]}}",
                                  "{'inputs': {'x': [1], 'z': [1], 'i': [5]}}"};
    for (int i = 0; i < COUNT_OF(bodies); i++) {
        Response response = run("inner", bodies[i]);
        expect_refusal(response, 400, i ? "invalid_value" : "shape_mismatch", "", "server's log");
        expect_discretion("inner", bodies[i], response);
        await_log(i ? "which is not in [0, 2)" : "cannot be broadcast");
    }
}

TEST(its_explanations_name_nothing_inside)
{
    serve("--predict-explain");
    store("c", "{'inputs': {'x': {'shape': [-1, 2, 2, 1]}, 'secret_f': [[[[1, -1]]]]}, 'nodes': ["
               "'secret_c = conv2d(x, secret_f, pad=\\'same\\')',"
               "'secret_s = mean(secret_c, [1, 2])', 'y = softmax(secret_s)']}");
    const char *body = "{'inputs': {'x': [[[[1], [2]], [[3], [4]]]]}, 'method': 'grad_cam',"
                       "'heatmap': true}";
    Response own = http("POST /v1/models/c:explain", MAIN, body),
             guest = http("POST /v1/models/c:explain", GUEST, body);
    expect_json(own, "layer", "'secret_c'");
    ck_assert(cJSON_Compare(member(own, "attributions/secret_c"),
                            member(guest, "attributions/layer"), true));
    ck_assert(cJSON_Compare(member(own, "heatmap"), member(guest, "heatmap"), true));
    ck_assert_ptr_null(strstr(guest.body, "secret"));
    Response png = http_bytes("POST /v1/models/c:explain", GUEST "Accept: image/png\r\n",
                              requote(body), strlen(body));
    ck_assert(png.status == 200 && strstr(png.head, "grad_cam") && !strstr(png.head, "secret"));
    expect_json(http("POST /v1/models/c:explain", MAIN, body), "layer", "'secret_c'");
    member(http("POST /v1/models/c:explain", MAIN, body), "attributions/secret_c");
}

TEST(with_only_a_predicting_key_the_main_one_is_made_up_even_on_loopback)
{
    start_server("--predict-key guest");
    ck_assert_int_eq(http("GET /v1/models", "", "").status, 401);
    ck_assert_int_eq(http("GET /v1/models", GUEST, "").status, 200);
    const char *key = strstr(server_log(), "so the key is ") + strlen("so the key is ");
    ck_assert_int_eq(http("GET /v1/ops", FORMAT("Authorization: Bearer %.32s\r\n", key), "").status,
                     200);
    ck_assert_ptr_null(strstr(server_log(), "guest"));
}
