/* Small files that unfold into endless models are refused, and long models load. */
#include "tests/models/harness.h"

#define X                                                                                          \
    "{'name': 'x', 'op': 'Placeholder', 'attr': {'dtype': {'type': 'DT_FLOAT'},"                   \
    "'shape': {'shape': {'dim': [{'size': '1'}]}}}}"

static const char *call_of(const char *name, int function)
{
    return FORMAT("{'name': '%s', 'op': 'PartitionedCall', 'input': ['x'],"
                  "'attr': {'f': {'func': {'name': 'f%d'}}}}",
                  name, function);
}

/* Each function calls the next `calls` times. The last holds nodes that come to nothing. */
static void write_functions(int depth, int calls, int idle_nodes)
{
    Text library = {.scope = test_scope};
    for (int f = 0; f < depth; f++) {
        text_printf(&library,
                    "%s{'signature': {'name': 'f%d', 'inputArg': [{'name': 'x'}],"
                    "'outputArg': [{'name': 'y'}]}, 'ret': {'y': 'x'}, 'nodeDef': [",
                    f ? "," : "", f);
        for (int i = 0; i < (f + 1 < depth ? calls : idle_nodes); i++)
            text_printf(&library, "%s%s", i ? "," : "",
                        f + 1 < depth ? call_of(FORMAT("c%d", i), f + 1) : "{'op': 'NoOp'}");
        text_add(&library, "]}");
    }
    write_model(FORMAT("{'node': [" X ", %s], 'library': {'function': [%s]}}", call_of("y", 0),
                       text_string(&library)),
                "");
}

TEST(functions_that_unfold_without_end_are_refused)
{
    write_functions(100, 1, 0);
    expect_load_error(ERR_INVALID_MODEL, "call each other more than 16 deep");
    write_functions(10, 10, 0);
    expect_load_error(ERR_INVALID_MODEL, "more than 200000 nodes");
    write_functions(6, 10, 10000);
    expect_load_error(ERR_INVALID_MODEL, "with its functions written out");
}

static void write_dense_chain(int length, bool backwards)
{
    Text layers = {.scope = test_scope}, weights = {.scope = test_scope};
    for (int n = 1; n <= length; n++) {
        int i = backwards ? length + 1 - n : n;
        text_printf(&layers,
                    ", {'class_name': 'Dense', 'name': 'd%d', 'config': {'use_bias': false},"
                    "'inbound_nodes': [[['d%d', 0, 0]]]}",
                    i, i - 1);
        text_printf(&weights, "%s'model/d%d/kernel': [[%d]]", n > 1 ? "," : "", i, i == 7 ? 3 : 1);
    }
    write_model(FORMAT("{'class_name': 'Functional', 'config': {'layers': [{'name': 'd0',"
                       "'class_name': 'InputLayer', 'config': {'batch_shape': [1, 1]}}%s],"
                       "'input_layers': ['d0', 0, 0], 'output_layers': ['d%d', 0, 0]}}",
                       text_string(&layers), length),
                text_string(&weights));
}

TEST(a_long_chain_of_layers_loads)
{
    write_dense_chain(5000, false);
    expect_outputs(load_written(), "'d0': [[2]]", "'d5000': [[6]]");
    write_dense_chain(5000, true);
    expect_outputs(load_written(), "'d0': [[2]]", "'d5000': [[6]]");
}

#define ENTRY "{'class_name': 'InputLayer', 'name': 'x'}"
#define ENDS(call) "'input_layers': ['x', 0, 0], 'output_layers': ['y', " call ", 0]"

/* Each model calls the next four times, and the last has an argument that takes long to read. */
TEST(models_that_unfold_without_end_are_refused)
{
    Text idle = {.scope = test_scope};
    for (int i = 0; i < 2000; i++)
        text_add(&idle, "null, ");
    const char *model = FORMAT("'class_name': 'Functional', 'config': {'layers': [" ENTRY
                               ", {'class_name': 'ReLU', 'name': 'y', 'inbound_nodes': [[['x', 0, "
                               "0, {'mask': [%s null]}]]]}], " ENDS("0") "}",
                               text_string(&idle));
    for (int depth = 0; depth < 8; depth++)
        model =
            FORMAT("'class_name': 'Functional', 'config': {'layers': [" ENTRY ", {%s, 'name': 'y', "
                   "'inbound_nodes': [[['x', 0, 0]], [['y', 0, 0]], [['y', 1, 0]], [['y', 2, "
                   "0]]]}], " ENDS("3") "}",
                   model);
    write_model(FORMAT("{%s}", model), "");
    expect_load_error(ERR_INVALID_MODEL, "steps to connect");
}

TEST(an_empty_constant_of_vast_shape_serves_as_an_empty_list)
{
    write_model("{'node': [" X ", {'name': 'axes', 'op': 'Const'},"
                "{'name': 'y', 'op': 'Sum', 'input': ['x', 'axes']}]}",
                "'axes': " EMPTY_INT(1000000000, 1000000000, 0));
    expect_outputs(load_written(), "'x': [3]", "'y': [3]");
}
