/* Formulas in requests. tests/formulas compares random ones with NumPy. */
#include "engine/formats/formula/items.h"
#include "engine/formats/formula/parser.h"
#include "tests/server/client.h"
#include "tests/support/test.h"

#define INPUTS                                                                                     \
    "'inputs': {'x': [[1, 2, 3], [4, 5, 6]], 'v': [1, 2, 3], 'rows': [1, 0], 'k': 2, 'sim/u': 7,"  \
    "'a`b': 8, 'θ': 9, 'i': " INT([ 3, -1, 2 ]) ", 'u': " TYPED(uint8, [ 200, 100 ]) "}"
#define LONGS(...) TYPED(int64, __VA_ARGS__)

/* " ;; " parts the entries. */
static Response post_formulas(const char *formulas, const char *more)
{
    Text body = {test_scope};
    text_printf(&body, "%s", requote(FORMAT("{%s" INPUTS ", 'nodes': [", more)));
    for (const char *at = formulas, *end; at; at = end ? end + strlen(" ;; ") : NULL) {
        end = strstr(at, " ;; ");
        text_quote(&body, end ? FORMAT("%.*s", (int)(end - at), at) : at);
        text_add(&body, end ? "," : "]}");
    }
    Response response = http_bytes("POST /v1/run", "", body.bytes, body.length);
    response.json = json_parse(test_scope, response.body);
    return response;
}

// clang-format off
static const struct {
    const char *formulas, *y;
} VALUES[] = {
    /* Operators */
    {"y = -v**2 + 2**-v * 8", "[3, -2, -8]"},
    {"y = 2**3**2 - 7 // 2 % 2 - 1 - 1", "509"},
    {"y = x @ v + v @ x.T + v @ v", "[42, 78]"},
    {"y = (v > 1) & ~(v == 3) | (v < 2) ^ true", "[false, true, true]"},
    {"y = (i | 4) + (i ^ 1) + ~i", INT([5, -3, 6])},
    {"y = (v > 1) + (v > 2)", "[false, true, true]"},
    {"y = ~floor(v > 1)", "[true, false, false]"},
    {"y = i * 2", INT([6, -2, 4])},
    {"y = i * 2.0", "[6, -2, 4]"},
    {"y = uint8(u) * 2 + 300", INT([444, 500])},
    {"y = sum(uint8(u))", INT(300)},
    {"y = 16777217", LONGS(16777217)},
    {"y = v[0] // 0.1", "9"},
    {"y = 1 / (-v // -2.5)", "['Infinity', 'Infinity', 1]"},
    {"y = 1 / (-1.0 // -2)", "'Infinity'"},
    {"y = [pi, -inf, nan, 1e-3, 1_0, .5, 0x10]", "[3.1415927, '-Infinity', 'NaN', 0.001, 10, 0.5, 16]"},
    {"pi = 3 ;; y = pi * v", "[3, 6, 9]"},
    /* Indices and sizes */
    {"y = x[1:, ::-1, None, ...]", "[[[6], [5], [4]]]"},
    {"y = x[-1, -99:99]", "[4, 5, 6]"},
    {"y = x[rows, [0, -1]] + x[rows - 1, 0]", "[5, 7]"},
    {"y = x[:, :0][rows > 1, [[0], [9]]].shape", LONGS([2, 0])},
    {"y = sum(x[rows > 1, [[0], [9]]])", "0"},
    {"y = x[x > 4]", "[5, 6]"},
    {"y = x[0, :k]", "[1, 2]"},
    {"y = x.shape[::-1] + (x.ndim, x.size, len(x))", LONGS([3, 2, 2, 6, 2])},
    {"B, T = x.shape ;; y = reshape(x, (T, B // 2, -1))[-1]", "[[5, 6]]"},
    {"s = x.shape ;; y = zeros(s[:1] + (1,))", "[[0], [0]]"},
    {"w = [1, 2] ;; y = w * 2 + w", "[3, 6]"},
    /* Functions */
    {"y = sum(x, axis=0, keepdims=true) + SUM(x, 0, keep_dims=True) + np.sum(x, 0) + x.sum(dim=0)", "[[20, 28, 36]]"},
    {"y = leaky_relu(-v, alpha=0.5) + LeakyRelu(-v, 0.5) + leakyrelu(X=-v, ALPHA=1)", "[-2, -4, -6]"},
    {"y = einsum('ij,j->i', x, v) + Einsum(x, v, equation=\"ij,j->i\")", "[28, 64]"},
    {"y = concat(v, v, axis=0) + concatenate([v, v]) + Concat([v, v], 0)", "[3, 6, 9, 3, 6, 9]"},
    {"y = Pad(v, paddings=[[1, 0]]) + pad(v, (1, 0), constant_values=7)", "[7, 2, 4, 6]"},
    {"y = argmax(x)", INT(5)},
    {"y = ArgMax(x)", INT([1, 1, 1])},
    {"y = argmin([1, nan, 0] * v)", INT(1)},
    {"y = cumsum(x)", "[1, 3, 6, 10, 15, 21]"},
    {"y = split(v, [1])[1] + Split(v, [1, 2])[1]", "[4, 6]"},
    {"y = floor(log10([1000, 999] * v[0]))", "[3, 2]"},
    {"y = cast(v / 2, int32) + v.astype('int32')", INT([1, 3, 4])},
    /* Several results */
    {"y, places = top_k(v, k=2)", "[3, 2]"},
    {"_, y = sort(-v)", INT([2, 1, 0])},
    {"t = top_k(v, 2) ;; y = t[1] + `t:1` + t", "[7, 4]"},
    {"p = split(x, 3, axis=1) ;; y = p[2] - p[0]", "[[2], [2]]"},
    {"a, b = x ;; y = b - a", "[3, 3, 3]"},
    /* Derivatives */
    {"y = grad(sum(v**2), v)", "[2, 4, 6]"},
    {"loss = sum(x @ v) ;; y, gx = grad(loss, [v, x])", "[5, 7, 9]"},
    {"y = grad(grad(v**3, v), wrt=v, dy=2)", "[12, 24, 36]"},
    {"y = jvp(v * k, [v, k], [1, 10])", "[12, 22, 32]"},
    {"y = jacobian(v[::-2], v)", "[[0, 0, 1], [1, 0, 0]]"},
    {"c = 3 ;; y = grad(c * c, c)", "6"},
    {"a, b = x ;; y = grad(a * b, b)", "[1, 2, 3]"},
    {"y = grad(x[rows, [1, 1]] + var(x[0]) * 0 + linspace(0, x[0, 0], 2), x)", "[[1, 1, 0], [0, 1, 0]]"},
    /* As people type them */
    {"\n  y\t=\u00a0k +\\\n 1;  # one more\r\n", "3"},
    {"y = `sim/u` + `a``b` + θ", "24"},
    {"(y, z) = k, v,", "2"},
};

static const struct {
    const char *formula, *code;
    int column;
    const char *part;
} MISTAKES[] = {
    {"x + 1", "invalid_request", 3, "must begin with NAME ="},
    {"", "invalid_request", 1, "must begin with NAME ="},
    {"y += 1", "invalid_request", 3, "only once"},
    {"y[0] = 1", "invalid_request", 2, "in place"},
    {"a/b = 1", "invalid_request", 2, "backquotes"},
    {"y = x +", "invalid_request", 8, "ends where a value belongs"},
    {"y = sin(x", "invalid_request", 8, "never closed"},
    {"y = x)", "invalid_request", 6, "closes nothing"},
    {"y = `x", "invalid_request", 5, "never closed"},
    {"y = 2x", "invalid_request", 5, "a product needs *"},
    {"y = x v", "invalid_request", 7, "an operator belongs"},
    {"y = 1; z = 2", "invalid_request", 8, "one formula"},
    {"y = 1\nz = 2", "invalid_request", 7, "one formula"},
    {"y = x^2", "dtype_mismatch", 6, "a power is written **"},
    {"y = x > 0 and x < 2", "invalid_request", 11, "write &"},
    {"y = not x", "invalid_request", 5, "write ~"},
    {"y = x if k else v", "invalid_request", 7, "where("},
    {"y = 0 < x < 1", "invalid_request", 11, "cannot be chained"},
    {"y = θ − 1", "invalid_request", 7, "write -"},
    {"y = θ × 1", "invalid_request", 7, "write *"},
    {"y = 1e999", "invalid_request", 5, "too large"},
    {"y = [1, 2] * 2", "invalid_request", 12, "array("},
    {"y = [[1], [1, 2]] - x", "invalid_tensor", 19, "ragged"},
    {"y = 1 + sigmod(x)", "unknown_op", 9, "did you mean \"Sigmoid\""},
    {"y = lnspace(0, 1)", "unknown_op", 5, "did you mean \"LinSpace\""},
    {"y = loop(x)", "invalid_request", 5, "written as an object"},
    {"y = x + rowz", "unknown_name", 9, "did you mean \"rows\""},
    {"y = sim/u", "unknown_name", 5, "`sim/u` goes in backquotes"},
    {"y = x.shap", "invalid_request", 7, "no attribute"},
    {"y = sum(x, axes=0)", "unknown_field", 5, "did you mean \"axis\""},
    {"y = sum(x, 0, axis=0)", "duplicate", 5, "twice"},
    {"y = sum(axis=0, x)", "invalid_request", 17, "follows one with a keyword"},
    {"y = sin(x, v)", "invalid_request", 5, "at most 1 argument"},
    {"y = 2 * sum(x, 2)", "invalid_attr", 9, "axis 2 does not exist"},
    {"y = unique(x, axis=0)", "invalid_attr", 5, "order of appearance"},
    {"y = max(x, v)", "invalid_attr", 5, "maximum(a, b)"},
    {"y = leaky_relu(x, alpha=k)", "invalid_attr", 5, "not a tensor of floats"},
    {"y = 1 + x * rows", "shape_mismatch", 11, "[2, 3] and [2]"},
    {"y = x @ x", "shape_mismatch", 7, "3 is not 2"},
    {"y = linalg.eigh(x[:1])", "shape_mismatch", 5, "must be square"},
    {"y = linalg.cholesky(v)", "shape_mismatch", 5, "must be square"},
    {"y = `.stand_in`(x, v)", "shape_mismatch", 5, "one shape"},
    {"y = `.stand_in`(i, v)", "shape_mismatch", 5, "one shape"},
    {"y = x[2]", "shape_mismatch", 6, "outside axis 0"},
    {"y = x[0, 0, 0]", "shape_mismatch", 6, "3 axes"},
    {"y = x[::0]", "invalid_attr", 6, "must not be 0"},
    {"y = x[:, i]", "invalid_value", 6, "outside axis 1"},
    {"y = x[:, :0][0, rows]", "invalid_value", 13, "outside axis 1, of size 0"},
    {"y = x[0, v / 2]", "invalid_value", 6, "no exact integer"},
    {"y = x.shape[2]", "shape_mismatch", 12, "a list of 2"},
    {"y = grad(x, 2 * x)", "invalid_request", 5, "must be a name"},
    {"y, z = sin(v)", "invalid_request", 1, "2 names for one result"},
    {"y, z = split(v, 3)", "invalid_request", 1, "2 names for 3 results"},
    {"y, x = 1, 2", "duplicate", 4, "used twice"},
    {"y = 1 + y", "cycle", 9, "depends on itself"},
};

static const struct {
    const char *typed, *meant;
} OTHER_NAMES[] = {
    {"Ln", "Log"}, {"Plus", "Add"}, {"While", "Loop"}, {"arctan", "Atan"}, {"reduce_sum", "Sum"},
    {"matmul", "MatMul"}, {"Times", "Mul"}, {"Subtrakt", "Sub"}, {"Sqr", "Sqrt"}, {"Sni", "Sin"},
    {"Conv", "Conv2D"}, {"Foo"}, {"Tree"}, {"Hello"}, {"LSTM"}, {"X"}, {""},
};
// clang-format on

TEST_EACH(formulas_have_their_values, 2)
{
    start_server(row ? "--device gl" : "--device cpu --compile never");
    for (int i = 0; i < COUNT_OF(VALUES); i++) {
        Response response = post_formulas(VALUES[i].formulas, "");
        const cJSON *y = json_get(json_get(response.json, "outputs"), "y");
        Text json = {test_scope};
        json_print(&json, y);
        if (EXPECT(y, "%s gave %s", VALUES[i].formulas, response.body))
            expect_tensor(VALUES[i].formulas, tensor_from(text_string(&json)),
                          tensor_from(VALUES[i].y), TO_ROUNDING);
    }
}

TEST(a_mistake_has_its_entry_its_column_and_its_cause)
{
    start_server("");
    for (int i = 0; i < COUNT_OF(MISTAKES); i++) {
        Response response = post_formulas(FORMAT("m, n = 1, 2 ;; %s", MISTAKES[i].formula), "");
        if (!EXPECT(response.status == 400, "%s gave %s", MISTAKES[i].formula, response.body))
            continue;
        expect_refusal(response, 400, MISTAKES[i].code, "/nodes/1", MISTAKES[i].part);
        EXPECT(member_int(response, "column") == MISTAKES[i].column &&
                   strstr(response.body, FORMAT("at column %d: ", MISTAKES[i].column)) &&
                   !json_get(response.json, "line"),
               "%s gave %s", MISTAKES[i].formula, response.body);
    }
}

TEST(a_misspelt_op_gets_its_usual_name_or_none)
{
    start_server("");
    for (int i = 0; i < COUNT_OF(OTHER_NAMES); i++)
        expect_refusal(http("POST /v1/run", "",
                            FORMAT("{'nodes': [{'name': 'y', 'op': '%s'}]}", OTHER_NAMES[i].typed)),
                       400, "unknown_op", "/nodes/0/op",
                       OTHER_NAMES[i].meant ? FORMAT("did you mean \"%s\"", OTHER_NAMES[i].meant)
                                            : "lists them");
}

TEST(every_op_is_a_function)
{
    start_server("");
    const cJSON *op;
    cJSON_ArrayForEach (op, member(get("/v1/ops"), "ops")) {
        Response response = post_formulas(FORMAT("y = %s()", json_text(op, "name", "")), "");
        EXPECT(response.status == 400 && !strstr(response.body, "unknown_op"), "%s", response.body);
    }
}

TEST(numbers_keep_their_digits_until_they_meet_a_tensor)
{
    start_server("--device cpu --compile never");
    const char *wanted = TYPED(float64, 0.14142135623730953);
    Response responses[] = {post_formulas("y = sqrt(k) * 0.1", "'defaultFloat': 'float64',"),
                            post_formulas("y, z = sqrt(2) * 0.1, 0", "'defaultFloat': 'float64',"),
                            post_formulas("c = sqrt(2) ;; y = float64(1) * c * 0.1", "")};
    for (int i = 0; i < COUNT_OF(responses); i++) {
        expect_member(responses[i], "outputs/y", wanted);
        EXPECT(strstr(responses[i].body, "0.14142135623730953"), "%s", responses[i].body);
    }
}

TEST(formulas_mix_with_objects_and_serve_in_loops)
{
    start_server("");
    Response looped = post_run(
        "{'inputs': {'rate': 0.5, 'f': [1, 2, 4]}, 'nodes': ['slope = grad(`sim/u`, rate)',"
        "{'name': 'sim', 'op': 'Loop', 'attrs': {'steps': 3, 'carry': {'u': {'start': 0, 'next': "
        "'u1'}, 'n': {'start': 0, 'next': 'n1'}}, 'body': ['u1, n1 = rate * u + f[n], n + one']}},"
        "{'name': 'twice', 'op': 'Add', 'inputs': ['slope', 'slope']}, 'one = 1'],"
        "'outputs': ['sim/u', 'twice']}");
    ck_assert_ptr_nonnull(strstr(looped.body, "5.25"));
    expect_member(looped, "outputs/twice", "6");
    expect_member(post_run("{'inputs': {'r': 1}, 'nodes': ['next = (r + 2 / r) / 2'],"
                           "'iterate': {'steps': 4, 'carry': {'r': 'next'}}}"),
                  "outputs/next", "1.4142135");
    Response refused = http("POST /v1/run", "",
                            "{'nodes': [{'name': 's', 'op': 'Loop', 'attrs': {'steps': 2, 'carry': "
                            "{'n': {'start': 1, 'next': 'n'}}, 'body': ['z = zeros(n)']}}]}");
    expect_refusal(refused, 400, "invalid_attr", "/nodes/0/attrs/body/0", "between the steps");
    ck_assert_int_eq(member_int(refused, "column"), 5);
}

TEST(the_names_of_one_formula_share_its_random_numbers)
{
    start_server("");
    expect_member(
        post_formulas("a, b = tile(random_uniform((1, 4)), (2, 1)) ;; y = all(a == b)", ""),
        "outputs/y", "true");
}

TEST(a_formula_has_the_kernels_of_its_nodes_under_its_own_name)
{
    start_server("");
    Response nodes = post_run("{" INPUTS ", 'dryRun': true, 'nodes': ["
                              "{'name': 'p', 'op': 'MatMul', 'inputs': ['x', [[1], [2], [3]]]},"
                              "{'name': 'q', 'op': 'Mul', 'inputs': ['p', 2]},"
                              "{'name': 'y', 'op': 'Tanh', 'inputs': ['q']}]}"),
             formula = post_formulas("y = tanh(x @ [[1], [2], [3]] * 2)", "'dryRun': true,");
    ck_assert_str_eq(formula.body, nodes.body);
    Response profiled = post_formulas("y, z = tanh(x @ v) * 2", "'profile': true,");
    const cJSON *kernel, *name;
    ck_assert_ptr_nonnull(member(profiled, "profile/kernels/0/nodes/0"));
    cJSON_ArrayForEach (kernel, member(profiled, "profile/kernels"))
        cJSON_ArrayForEach (name, json_get(kernel, "nodes"))
            ck_assert_str_eq(name->valuestring, "y");
}

static const char *repeated(const char *text, int count)
{
    Text all = {test_scope};
    for (int i = 0; i < count; i++)
        text_add(&all, text);
    return text_string(&all);
}

TEST_EACH(the_limits_hold_on_both_sides, 2)
{
    start_server("--device cpu --compile never");
    int depth = DEEPEST_FORMULA + row;
    const char *formulas[] = {
        FORMAT("y = %sk%s", repeated("(", depth), repeated(")", depth)),
        FORMAT("y = %sk%s", repeated("abs(", depth), repeated(")", depth)),
        FORMAT("y = %sk", repeated("+", depth)),
        FORMAT("y = k%s", repeated("**1", depth)),
        FORMAT("y = 2%s%s", repeated("+0", (LONGEST_FORMULA - 6) / 2), repeated(" ", 1 + row)),
        FORMAT("y = 2 + sum((0,) * %d)", LONGEST_LIST + row),
    };
    for (int i = 0; i < COUNT_OF(formulas); i++) {
        Response response = post_formulas(formulas[i], "");
        if (row)
            expect_refusal(response, 413, "limit_exceeded", "/nodes/0", "limit of");
        else
            expect_member(response, "outputs/y", "2");
    }
}

TEST(a_long_chain_takes_no_depth_and_lists_cannot_be_made_without_end)
{
    start_server("--device cpu --compile never");
    expect_member(post_formulas(FORMAT("y = k%s", repeated(".T[None][0]", 3000)), ""), "outputs/y",
                  "2");
    expect_refusal(post_formulas(FORMAT("y = 0%s", repeated("+len((0,)*30000)", 4000)), ""), 413,
                   "limit_exceeded", NULL, "--max-nodes");
}
