/* Small bodies that ask for the world, and long ones that are deep or wide. Each is answered or
 * refused, and the server goes on. A test that would take hours if its guard were gone needs no
 * clock. */
#include "tests/server/pictures.h"
#include "tests/server/protocol.h"
#include "tests/support/test.h"

#include <math.h>

static void serve_on(int row, const char *flags)
{
    shelf_serve(FORMAT("--device %s %s", row ? "cpu" : "gl", flags));
}

static void expect_life(void)
{
    expect_member(post_run("{'inputs': {'x': [1, -2]},"
                           "'nodes': [{'name': 'y', 'op': 'Abs', 'inputs': ['x']}]}"),
                  "outputs/y", "[1, 2]");
}

static void expect_limit(const char *line, const char *body, const char *part)
{
    expect_reply(part, http(line, "", body), 413, part);
    expect_life();
}

/* `count` items with commas between. In each, # is its number from 1 and @ the number before. */
static const char *repeated(const char *item, int count, bool backwards)
{
    Text text = {.scope = test_scope};
    for (int i = 1; i <= count; i++) {
        text_append(&text, ",", i > 1);
        for (const char *c = item; *c; c++) {
            if (*c == '#' || *c == '@')
                text_printf(&text, "%d", (backwards ? count + 1 - i : i) - (*c == '@'));
            else
                text_append(&text, c, 1);
        }
    }
    return text_string(&text);
}

/* From the input n0 to the node nCOUNT. */
static const char *chain(const char *op, int count, bool backwards)
{
    return repeated(FORMAT("{'name':'n#','op':'%s','inputs':['n@']}", op), count, backwards);
}

static const char *request(const char *nodes, const char *fields)
{
    return FORMAT("{'inputs': {'n0': [0.5]}, 'nodes': [%s]%s}", nodes, fields);
}

#define RUN "POST /v1/run"
#define FILL(name, shape)                                                                          \
    "{'name': '" name "', 'op': 'Fill', 'attrs': {'value': 1, 'shape': " shape "}}"

TEST_EACH(a_huge_tensor_a_long_loop_and_deep_brackets_are_refused, 2)
{
    serve_on(row, "");
    expect_limit(RUN, request(FILL("y", "[1000000, 1000000]"), ""), "--max-tensor");
    expect_limit(RUN, request(FILL("y", "[1000000000000]"), ""), "--max-tensor");
    expect_limit(RUN, request(chain("Sin", 1, false), ", 'iterate': {'steps': 1e9}"),
                 "--max-steps");
    enum { BRACKETS = 1000000 };
    const char *brackets = memset(scope_alloc(test_scope, BRACKETS + 1), '[', BRACKETS);
    expect_limit(RUN, FORMAT("{'inputs': {'x': %s", brackets), "--max-depth");
    expect_limit(RUN, FORMAT("{'nodes': %s", brackets), "--max-depth");
    expect_reply("brackets", http(RUN, "", brackets), 400, "expected an object");
}

TEST(a_gzip_bomb_is_refused)
{
    enum { MEBIBYTE = 1 << 20 };
    protocol_serve("--device cpu --max-body 8");
    Text piece = deflated(memset(scope_alloc(test_scope, MEBIBYTE), ' ', MEBIBYTE), MEBIBYTE, 31);
    Text bomb = {.scope = test_scope};
    for (int i = 0; i < 4096; i++)
        text_append(&bomb, piece.bytes, piece.length);
    static const char *const lines[] = {"POST /v1/models/linear:predict",
                                        "POST /v2/models/linear/infer"};
    for (int i = 0; i < COUNT_OF(lines); i++)
        expect_reply(lines[i],
                     http_bytes(lines[i], "Content-Encoding: gzip\r\n", bomb.bytes, bomb.length),
                     413, "--max-body");
    expect_life();
}

TEST_EACH(a_chain_of_200000_nodes_overflows_no_stack, 2)
{
    serve_on(row, "");
    const char *gradient = ", 'outputs': [], 'gradients': {'of': 'n200000', 'wrt': 'n0'}";
    expect_limit(RUN, request(chain("Sin", 200000, row), gradient), "--max-nodes");
    expect_member(post_run(request(chain("Neg", 200000, !row), gradient)), "gradients/n0", "[1]");
}

TEST(a_view_through_a_long_chain_of_views_overflows_no_stack)
{
    serve_on(1, "");
    const char *pads = repeated(
        "{'name':'n#','op':'Pad','inputs':['n@'],'attrs':{'paddings':[[0,1]]}}", 20000, false);
    expect_member(post_run(request(FORMAT("%s, {'name': 'y', 'op': 'Slice', 'inputs': ['n20000'],"
                                          "'attrs': {'begin': 0, 'size': 1}}",
                                          pads),
                                   "")),
                  "outputs/y", "[0.5]");
}

TEST(work_that_adds_no_node_counts_against_the_limit_on_nodes)
{
    serve_on(1, "--max-nodes 5000");
    static const char *const rows[][2] = {
        {"{'name':'g#','op':'Grad','inputs':['n500','n0']}", ""},
        {"{'name':'g#','op':'Unpack','inputs':['r']}", "," FILL("r", "[4000]")},
        {"{'name':'g#','op':'FFT','inputs':['r']}",
         ",{'name':'r','op':'RandomUniform','attrs':{'shape':[1009]}}"},
    };
    for (int i = 0; i < COUNT_OF(rows); i++)
        expect_limit(RUN,
                     request(FORMAT("%s,%s%s", chain("Sin", 500, false),
                                    repeated(rows[i][0], 5000, false), rows[i][1]),
                             ", 'dryRun': true"),
                     "repeat more work than the limit (--max-nodes)");
    expect_limit(
        RUN,
        request(FORMAT("{'name':'y','op':'Concat','inputs':[%s]}", repeated("'n0'", 6000, false)),
                ""),
        "--max-nodes");
}

/* A walk for each wrt would pass the limit on nodes many times over. */
TEST(derivatives_for_many_inputs_take_one_walk)
{
    serve_on(1, "--max-nodes 5000");
    const char *names = repeated("'w#'", 300, false);
    const char *nodes = repeated("{'name':'n#','op':'Mul','inputs':['n@','w#']}", 300, false);
    const char *body =
        FORMAT("{'inputs': {'n0': 2, %s}, 'nodes': [%s, {'name': 'y', 'op': 'Jvp', 'inputs': "
               "['n300', [%s], [%s]]}, {'name': 'j', 'op': 'Jacobian', 'inputs': ['n300', [%s]]}],"
               "'outputs': ['y', 'j:299']}",
               repeated("'w#':1", 300, false), nodes, names, repeated("1", 300, false), names);
    Response response = post_run(body);
    expect_member(response, "outputs/y", "600");
    expect_member(response, "outputs/j:299", "2");
}

/* The derivatives of tanh are polynomials in it, each (1 - t^2) times the slope of the last. */
static double derivative_of_tanh(int order, double x)
{
    double terms[32] = {0, 1}, total = 0;
    for (int n = 0; n < order; n++) {
        double next[32] = {0};
        for (int k = 1; k <= n + 1; k++) {
            next[k - 1] += k * terms[k];
            next[k + 1] -= k * terms[k];
        }
        memcpy(terms, next, sizeof terms);
    }
    for (int k = order + 1; k >= 0; k--)
        total = total * tanh(x) + terms[k];
    return total;
}

static const char *nested_grad(int order)
{
    return FORMAT("{'name':'g0','op':'Tanh','inputs':['n0']},%s",
                  repeated("{'name':'g#','op':'Grad','inputs':['g@','n0']}", order, false));
}

TEST_EACH(a_deeply_nested_grad_is_answered_without_compiling_or_is_refused, 2)
{
    serve_on(row, "--compile auto");
    int compiled = member_int(get("/v1/devices"), "devices/0/shadersCompiled");
    double got = member(post_run(request(nested_grad(12), "")), "outputs/g12/data/0")->valuedouble;
    ck_assert_double_eq_tol(got / derivative_of_tanh(12, 0.5), 1, 1e-3);
    ck_assert_int_eq(member_int(get("/v1/devices"), "devices/0/shadersCompiled"), compiled);
    expect_limit(RUN, request(nested_grad(20), ""), "--max-nodes");
}

TEST_EACH(a_graph_of_too_many_distinct_kernels_is_refused_before_any_is_compiled, 2)
{
    serve_on(row, "--max-kernels 20");
    int compiled = member_int(get("/v1/devices"), "devices/0/shadersCompiled");
    const char *body = FORMAT(
        "{'nodes': [{'name': 'n0', 'op': 'RandomUniform', 'attrs': {'shape': [100000]}}, %s]}",
        nested_grad(12));
    expect_reply("kernels", http(RUN, "", body), 413, "--max-kernels");
    ck_assert_int_eq(member_int(get("/v1/devices"), "devices/0/shadersCompiled"), compiled);
}

TEST(a_model_may_have_many_inputs)
{
    enum { COUNT = 20000 };
    serve_on(1, "");
    model_store("wide", FORMAT("{'inputs': {%s}, 'outputs': ['x%d']}",
                               repeated("'x#':{'shape':[1]}", COUNT, false), COUNT));
    expect_reply("wide",
                 http("POST /v1/models/wide:predict", "",
                      FORMAT("{'instances': [{%s}]}", repeated("'x#':#", COUNT, true))),
                 200, "{'predictions':[20000.0]}");
}

TEST(an_empty_result_of_endless_arrays_is_refused)
{
    serve_on(1, "");
    model_store("void", "{'inputs': {'x': {'shape': [1]}},"
                        "'nodes': [" FILL("y", "[1000000000, 1000000000, 0]") "]}");
    expect_limit("POST /v1/models/void:predict", "{'inputs': [1]}", "empty arrays");
}

static const char *grey_image(int width, int height, const char *size)
{
    size_t bytes = (size_t)width * (size_t)height;
    const char *rows = memset(scope_alloc(test_scope, bytes), 100, bytes);
    return FORMAT("{'image': '%s', 'channels': 1, 'size': %s}",
                  base64_of(png_file((PngSpec){width, height, 8, PNG_COLOR_TYPE_GRAY, rows})),
                  size);
}

TEST(a_thin_image_may_be_turned_into_a_tall_one)
{
    serve_on(1, "");
    expect_member(post_run(FORMAT("{'inputs': {'x': %s},"
                                  "'nodes': [{'name': 'top', 'op': 'Max', 'inputs': ['x']},"
                                  "{'name': 'y', 'op': 'Round', 'inputs': ['top']}]}",
                                  grey_image(500000, 1, "[500000, 1]"))),
                  "outputs/y", "100");
}

TEST(the_pixels_of_files_count_even_if_their_tensors_are_small)
{
    serve_on(1, "--max-pixels 25000");
    const char *input = FORMAT("'x#': %s", grey_image(100, 100, "[1, 1]"));
    post_run(FORMAT("{'inputs': {%s}, 'outputs': 'x1'}", repeated(input, 2, false)));
    expect_limit(RUN, FORMAT("{'inputs': {%s}, 'outputs': 'x1'}", repeated(input, 3, false)),
                 "--max-pixels");
}
