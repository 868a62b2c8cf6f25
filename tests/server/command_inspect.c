/* `gradserve inspect`. Every run names a device that does not exist, since it needs none. */
#include "tests/server/shelf.h"
#include "tests/server/shell.h"
#include "tests/support/test.h"

#define LAYER(class, name, config, from)                                                           \
    "{'class_name': '" class "', 'name': '" name "', 'config': {" config "},"                      \
                             "'inbound_nodes': [[" from "]]}"
#define FROM(name) "['" name "', 0, 0, {}]"
#define INPUT LAYER("InputLayer", "x", "'batch_input_shape': [null, 4, 2]", "")

/* The shard holds the weights of "a" and "b", all zero. */
static void write_layers(const char *layers, const char *last)
{
    shelf_write("m/weights.bin", (float[1200]){0}, sizeof(float[1200]));
    shelf_write_text(
        "m/model.json",
        FORMAT("{'modelTopology': {'class_name': 'Functional', 'config': {'layers': [" INPUT ",%s],"
               "'input_layers': [['x', 0, 0]], 'output_layers': [['%s', 0, 0]]}},"
               "'weightsManifest': [{'paths': ['weights.bin'], 'weights': ["
               "{'name': 'a/kernel', 'shape': [2, 300]}, {'name': 'a/bias', 'shape': [300]},"
               "{'name': 'b/kernel', 'shape': [300, 1]}]}]}",
               layers, last));
}

static void write_graph(const char *nodes)
{
    shelf_write_text("m/model.json", FORMAT("{'modelTopology': {'node': [%s]}}", nodes));
}

/* Runs of spaces in the report count as one. `parts` ends with NULL. */
static const char *expect_report(int status, const char *const *parts)
{
    Outcome ran = shell("gradserve inspect m --device gl:99");
    Text report = {.scope = test_scope};
    for (const char *at = ran.out; *at; at++)
        text_append(&report, at, *at != ' ' || at[1] != ' ');
    EXPECT(ran.status == status && !*ran.err, "it gave %d: %s", ran.status, ran.err);
    for (; *parts; parts++)
        EXPECT(strstr(text_string(&report), *parts), "no \"%s\" in:\n%s", *parts, ran.out);
    return text_string(&report);
}

#define EXPECT_REPORT(status, ...) expect_report(status, (const char *[]){__VA_ARGS__, NULL})

static int count_problems(const char *report)
{
    int count = 0;
    for (; (report = strstr(report, "\n - ")); report++)
        count++;
    return count;
}

#define DENSE_A LAYER("Dense", "a", "'activation': 'relu'", FROM("x"))

TEST(a_good_model_is_listed_layer_by_layer)
{
    write_layers(DENSE_A "," LAYER("Dense", "b", "'use_bias': false",
                                   FROM("a")) "," LAYER("Softmax", "p", "", FROM("b")),
                 "p");
    shelf_write_text("m/labels.txt", "cat\ndog\n");
    EXPECT_REPORT(0, "Format: tfjs-layers\nParameters: 1,200\nLabels: 2\n",
                  "Inputs\n x float32 [?, 4, 2]\n", "Outputs\n p float32 [?, 4, 1]\n",
                  "Parameters\n a Dense float32 [?, 4, 300] 900\n b Dense float32 [?, 4, 1] 300\n",
                  "300\n p Softmax float32 [?, 4, 1]\n\nThe model loads, and nothing");
}

TEST(a_stored_model_is_listed_too)
{
    shelf_serve("");
    model_store("m", LINEAR);
    EXPECT_REPORT(0, "Format: gradserve\nParameters: 6\n", " p MatMul float32 [?, 2] 4\n");
}

TEST(every_unsupported_layer_is_named_even_behind_another)
{
    // clang-format off
    write_layers(DENSE_A ","
                 LAYER("Lambda", "custom", "", FROM("a")) ","
                 LAYER("Lambda", "again", "", "['custom', 0, 2, {}]") ","
                 LAYER("Dense", "b", "'use_bias': false, 'activation': 'wobble'", FROM("again")) ","
                 LAYER("LSTM", "memory", "'time_major': true", FROM("b")) ","
                 LAYER("UpSampling2D", "up", "'interpolation': 'bicubic'", FROM("memory")) ","
                 LAYER("Softmax", "masked", "", "['up', 0, 0, {'bias': ['x', 0, 0]}]") ","
                 LAYER("Dense", "bare", "", FROM("masked")),
                 "bare");
    // clang-format on
    const char *report = EXPECT_REPORT(
        1, " a Dense float32 [?, 4, 300] 900\n custom Lambda ?\n", " b Dense ? 300\n",
        "Outputs\n bare ?\n", "The model does not load:",
        "the layer class \"Lambda\" is not supported (in custom, again)\n",
        "the activation \"wobble\" is not supported (in b)\n",
        "the option time_major is not supported (in memory)\n",
        "\"bicubic\" is not supported (in up)\n", "\"bias\" is not supported (in masked)\n",
        "lacks its weight \"kernel\" (in bare)\n");
    ck_assert_int_eq(count_problems(report), 6);
}

TEST(a_lost_shard_does_not_hide_the_other_problems)
{
    write_layers(DENSE_A "," LAYER("Lambda", "custom", "", FROM("a")), "custom");
    shelf_remove("m/weights.bin");
    const char *report =
        EXPECT_REPORT(1, " a Dense ? 900\n", "cannot read weights.bin", "\"Lambda\"");
    ck_assert_int_eq(count_problems(report), 2);
}

TEST(weights_that_do_not_fit_are_a_problem_of_their_layer)
{
    write_layers(DENSE_A "," LAYER("Dense", "b", "'use_bias': false", FROM("x")), "b");
    ck_assert_int_eq(count_problems(EXPECT_REPORT(1, " b Dense ? 300\n", "(in b)\n")), 1);
}

#define PLACEHOLDER(name, type)                                                                    \
    "{'name': '" name "', 'op': 'Placeholder', 'attr': {'dtype': {'type': '" type "'},"            \
    "'shape': {'shape': {'dim': [{'size': '3'}]}}}},"
#define NODE(name, op, inputs) "{'name': '" name "', 'op': '" op "', 'input': [" inputs "]}"

TEST(every_unsupported_op_is_named_once_with_its_nodes)
{
    // clang-format off
    write_graph(PLACEHOLDER("x", "DT_FLOAT") PLACEHOLDER("text", "DT_STRING")
                NODE("e", "Exp", "'x'") "," NODE("in", "Enter", "'e'") ","
                NODE("merge", "Merge", "'in', 'back'") "," NODE("back", "NextIteration", "'merge'") ","
                NODE("o1", "Odd", "'merge', 'text', 'a string'") "," NODE("o2", "Odd", "'o1:1'") ","
                NODE("o3", "Odd", "'o2'") "," NODE("o4", "Odd", "'o3'") ","
                NODE("\\u001b[2J", "Neg", "'o4'"));
    // clang-format on
    const char *report = EXPECT_REPORT(
        1, "Format: tfjs-graph", " text ?\n", " e Exp float32 [3]\n", " \\u001b[2J Neg ?\n",
        "DT_STRING is not supported (in text)\n", "the Enter \"in\" names no frame (in in, back)\n",
        "the op Odd is not supported (in o1, o2, o3 and 1 more)\n");
    ck_assert_int_eq(count_problems(report), 3);
    ck_assert_ptr_null(strchr(report, '\x1b'));
}

TEST(an_op_that_no_output_needs_is_named_but_the_model_loads)
{
    shelf_write_text("m/model.json",
                     "{'signature': {'outputs': {'out': {'name': 'y:0'}}}, 'modelTopology': "
                     "{'node': [" PLACEHOLDER("x", "DT_FLOAT")
                         NODE("y", "Exp", "'x'") "," NODE("z", "Odd", "'x'") "]}}");
    EXPECT_REPORT(0, " y float32 [3] also called out\n", "The model loads, but", "Odd", "(in z)");
}

TEST(a_file_that_is_no_model_gets_its_reason)
{
    static const char *const rows[][2] = {
        {"{", "JSON"}, {"[]", "no modelTopology"}, {"{'modelTopology': {}}", "is not Sequential"}};
    for (int i = 0; i < COUNT_OF(rows); i++) {
        shelf_write_text("m/model.json", rows[i][0]);
        ck_assert_int_eq(count_problems(EXPECT_REPORT(1, "does not load", rows[i][1])), 1);
    }
}
