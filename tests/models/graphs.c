/* Branches, functions and manifests of graph models. */
#include "tests/models/graph_text.h"

#include <sys/stat.h>
#include <unistd.h>

// clang-format off
/* The true branch is x + 10. The false one is a constant, which only its pivot ties to the branch. */
#define CONDITIONAL(predicate) "{'node': [" X ", " predicate ", " \
    NODE("gate", "Switch", "'p', 'p'") ", " NODE("no", "Identity", "'gate'") ", " NODE("yes", "Identity", "'gate:1'") ", " \
    NODE("ten", "Const", "'^yes'") ", " NODE("fallback", "Const", "'^no'") ", " NODE("in", "Switch", "'x', 'p'") ", " \
    NODE("sum", "AddV2", "'in:1', 'ten'") ", " NODE("y", "Merge", "'fallback', 'sum'") "]}"
#define BRANCH_WEIGHTS "'ten': 10, 'fallback': [7, 8]"

TEST(a_constant_predicate_picks_a_branch)
{
    write_model(CONDITIONAL(NODE("p", "Const", "")), BRANCH_WEIGHTS ", 'p': true");
    expect_outputs(load_written(), "'x': [1, 2]", "'y': [11, 12], 'y:1': " INT(1));
    write_model(CONDITIONAL(NODE("p", "Const", "")), BRANCH_WEIGHTS ", 'p': false");
    expect_outputs(load_written(), "'x': [1, 2]", "'y': [7, 8], 'y:1': " INT(0));
}

TEST(a_computed_predicate_picks_a_branch_for_each_request)
{
    write_model(CONDITIONAL(NODE("zero", "Const", "") ", " NODE("axis", "Const", "") ", " NODE("total", "Sum", "'x', 'axis'") ", " NODE("p", "Greater", "'total', 'zero'")),
                BRANCH_WEIGHTS ", 'zero': 0, 'axis': " INT(0));
    Model *model = load_written();
    ck_assert_int_eq(model_info(model)->outputs.count, 1);
    expect_outputs(model, "'x': [1, 2]", "'y': [11, 12]");
    expect_outputs(model, "'x': [1, -2]", "'y': [7, 8]");
    expect_gradients(model, "'x': [1, 2]", "y", "'x': [1, 1], 'ten': 2");
    expect_gradients(model, "'x': [1, -2]", "y", "'x': [0, 0]");
}

#define LIBRARY "'library': {'function': [" \
    FUNCTION("triple", NAMED("a"), NAMED("r"), NODE("three", "Const", "") ", " NODE("m", "Mul", "'a', 'three:output:0'"), "'r': 'm:z:0'") ", " \
    FUNCTION("same", NAMED("a"), NAMED("r"), "", "'r': 'a'") ", " \
    FUNCTION("best", NAMED("a"), NAMED("v") ", " NAMED("i"), \
             NODE_WITH("t", "PartitionedCall", "'a'", CALLEE("f", "triple")) ", " NODE("k", "Const", "") ", " NODE("top", "TopKV2", "'t:output:0', 'k:output:0'"), \
             "'v': 'top:values:0', 'i': 'top:indices:0'") ", " \
    FUNCTION("forever", NAMED("a"), NAMED("r"), NODE_WITH("again", "PartitionedCall", "'a'", CALLEE("f", "forever")), "'r': 'again:output:0'") "]}"
#define LIBRARY_WEIGHTS "'three': 3, 'k': " INT(1)
#define CHOICE(op) "{'node': [" X ", " PLACEHOLDER("p", "DT_BOOL", "") ", " NODE_WITH("y", op, "'p', 'x'", CALLEE("then_branch", "triple") ", " CALLEE("else_branch", "same")) "], " LIBRARY "}"

TEST_EACH(an_if_runs_one_of_its_functions, 2)
{
    write_model(row ? CHOICE("If") : CHOICE("StatelessIf"), LIBRARY_WEIGHTS);
    Model *model = load_written();
    expect_outputs(model, "'x': [1, 2], 'p': true", "'y': [3, 6]");
    expect_outputs(model, "'x': [1, 2], 'p': false", "'y': [1, 2]");
    expect_gradients(model, "'x': [1, 2], 'p': true", "y", "'x': [3, 3]");
}

TEST(calls_are_inlined_under_the_name_of_the_caller)
{
    write_model("{'node': [" X ", " NODE_WITH("y", "StatefulPartitionedCall", "'x'", CALLEE("f", "best")) "], " LIBRARY "}", LIBRARY_WEIGHTS);
    expect_outputs(load_written(), "'x': [1, 2]", "'y': [6], 'y:1': " INT([1]) ", 'y/t/m': [3, 6]");
}

/* The constant waits for an assertion, whose message has no value here, and that for the branch. */
TEST(a_control_edge_ties_a_constant_to_its_branch_through_other_nodes)
{
    write_model("{'node': [" X ", " PLACEHOLDER("p", "DT_BOOL", "") ", " NODE("in", "Switch", "'x', 'p'") ", " NODE("minus", "Neg", "'in:1'") ", "
                NODE("message", "Const", "") ", " NODE("check", "Assert", "'minus', 'message'") ", " NODE("after", "NoOp", "'^check'") ", "
                NODE("seven", "Const", "'^after'") ", " NODE("y", "Merge", "'seven', 'in'") "]}", "'seven': [7, 7]");
    Model *model = load_written();
    expect_outputs(model, "'x': [1, 2], 'p': true", "'y': [7, 7]");
    expect_outputs(model, "'x': [1, 2], 'p': false", "'y': [1, 2]");
}

TEST_EACH(a_case_runs_the_function_with_that_number_or_else_the_last, 2)
{
    write_model(FORMAT("{'node': [" X ", " PLACEHOLDER("i", "DT_INT32", "") ", "
                       NODE_WITH("y", "%s", "'i', 'x'", "'branches': {'list': {'func': [" NAMED("same") ", " NAMED("triple") ", " NAMED("same") ", " NAMED("triple") "]}}")
                       "], " LIBRARY "}", row ? "Case" : "StatelessCase"), LIBRARY_WEIGHTS);
    Model *model = load_written();
    expect_outputs(model, "'x': [1, 2], 'i': 1", "'y': [3, 6], 'y/branch_1/m': [3, 6]");
    expect_outputs(model, "'x': [1, 2], 'i': 2", "'y': [1, 2]");
    expect_outputs(model, "'x': [1, 2], 'i': -1", "'y': [3, 6]");
}

#define CALLING(nodes, result) "{'node': [" X ", " NODE_WITH("y", "PartitionedCall", "'x'", CALLEE("f", "f")) "], 'library': {'function': [" \
    FUNCTION("f", NAMED("a"), NAMED("r"), nodes, "'r': '" result "'") "]}}"
#define RANGES NODE("f/three", "Const", "") ", " NODE("f/one", "Const", "") ", " NODE("n", "RaggedRange", "'a', 'f/three:output:0', 'f/one:output:0'")

TEST(a_function_names_outputs_as_their_op_does)
{
    write_model(CALLING(RANGES, "n:rt_dense_values:0"), "'f/three': 3, 'f/one': 1");
    expect_outputs(load_written(), "'x': [1, 2]", "'y': [1, 2, 2]");
    write_model(CALLING(RANGES, "n:values:0"), "'f/three': 3, 'f/one': 1");
    expect_load_error(ERR_INVALID_MODEL, "RaggedRange has no output named \"values\"");
}

/* It renames the constant "n", and with it the reference to "negated". */
TEST(references_that_the_converter_renames_by_mistake_still_resolve)
{
    write_model(CALLING(NODE("f/n", "Const", "") ", " NODE("negated", "Neg", "'a'") ", " NODE("m", "Mul", "'f/negated:y:0', 'f/n:output:0'"), "m:z:0"), "'f/n': 3");
    expect_outputs(load_written(), "'x': [1, 2]", "'y': [-3, -6]");
}

TEST(a_shape_may_come_from_the_request)
{
    write_model("{'node': [" X ", " PLACEHOLDER("s", "DT_INT32", "{'size': '2'}") ", " NODE("y", "Reshape", "'x', 's'") "]}", "");
    Model *model = load_written();
    expect_outputs(model, "'x': [1, 2], 's': " INT([2, 1]), "'y': [[1], [2]]");
    expect_outputs(model, "'x': [1, 2], 's': " INT([1, -1]), "'y': [[1, 2]]");
}

TEST(unknown_ops_and_broken_calls_are_refused_by_name)
{
    static const char *const rows[][2] = {
        {NODE("y", "StringSplit", "'x'"), "the op StringSplit"},
        {NODE_WITH("y", "PartitionedCall", "'x'", CALLEE("f", "forever")), "call each other"},
        {NODE_WITH("y", "If", "'x', 'x'", CALLEE("then_branch", "same") ", " CALLEE("else_branch", "best")), "have 1 and 2 results"},
        {NODE_WITH("y", "PartitionedCall", "'x'", CALLEE("f", "absent")), "no function \"absent\""},
    };
    for (int i = 0; i < COUNT_OF(rows); i++) {
        write_model(FORMAT("{'node': [" X ", %s], " LIBRARY "}", rows[i][0]), LIBRARY_WEIGHTS);
        expect_load_error(ERR_INVALID_MODEL, rows[i][1]);
    }
}

static void write_manifest(const char *file, const char *paths, const char *entries)
{
    const char *json = requote(FORMAT("{'modelTopology': {'node': [" X ", " NODE("y", "Neg", "'x'") ", " NODE("a", "Const", "") ", " NODE("b", "Const", "") ", "
                                      NODE("c", "Const", "") ", " NODE("d", "Const", "") ", " NODE("none", "Const", "") "]}, "
                                      "'weightsManifest': [{'paths': [%s], 'weights': [%s]}]}", paths, entries));
    scratch_write(file, json, strlen(json));
}

TEST(quantised_weights_are_decoded_across_shards)
{
    /* 3 bytes, two uint16 of which the second is cut in two, three halves, and a float. */
    scratch_write("first", "\x00\x02\xff" "\x01\x00\xff", 6);
    scratch_write("second", "\xff" "\x00\x3c\x00\xc1\x01\x00" "\x00\x00\x20\x40", 11);
    write_manifest("model.json", "'first', 'second'",
                   "{'name': 'a', 'shape': [3], 'dtype': 'float32', 'quantization': {'dtype': 'uint8', 'min': -1, 'scale': 0.5}}, "
                   "{'name': 'none', 'shape': [0], 'dtype': 'float32'}, "
                   "{'name': 'b', 'shape': [2], 'dtype': 'int32', 'quantization': {'dtype': 'uint16', 'min': -5, 'scale': 2}}, "
                   "{'name': 'c', 'shape': [3], 'dtype': 'float32', 'quantization': {'dtype': 'float16'}}, "
                   "{'name': 'd', 'shape': [], 'dtype': 'float32'}");
    expect_outputs(load_written(), "'x': [1, 2]", "'a': [-1, 0, 126.5], 'b': " INT([-3, 131065]) ", 'c': [1, -2.5, 5.9604645e-8], 'd': 2.5");
    write_manifest("model.json", "'first'", "{'name': 'w', 'shape': [2], 'dtype': 'float32'}");
    expect_load_error(ERR_INVALID_MODEL, "end before the weight \"w\"");
}
// clang-format on

TEST(a_manifest_reads_nothing_outside_its_folder)
{
    const char *folder = FORMAT("%s/model", scratch_folder());
    ck_assert_int_eq(mkdir(folder, 0700), 0);
    scratch_write("model-beside", "1234", 4);
    ck_assert_int_eq(symlink("../model-beside", FORMAT("%s/link", folder)), 0);
    const char *paths[] = {"'../model-beside'", "'link'", FORMAT("'%s-beside'", folder)};
    for (int i = 0; i < COUNT_OF(paths); i++) {
        write_manifest("model/model.json", paths[i], "{'name': 'w', 'shape': []}");
        Error error;
        try_load(folder, &error);
        expect_error(paths[i], &error, ERR_INVALID_MODEL, NULL, i < 2 ? "inside" : "cannot read");
    }
}
