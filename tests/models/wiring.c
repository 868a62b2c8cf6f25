/* The ways in which versions of Keras connect layers, and the names that result. */
#include "tests/models/harness.h"
#include "tests/models/keras_configs.h"

// clang-format off
TEST(a_sequential_names_its_input_after_its_first_layer)
{
    static const char *const topologies[] = {
        "{'class_name': 'Sequential', 'config': [" LAYER("Dense", "d", NO_BIAS ", 'batch_input_shape': [null, 2]") "]}",
        "{'class_name': 'Sequential', 'config': {'build_input_shape': [null, 2], 'layers': [" LAYER("Dense", "d", NO_BIAS) "]}}",
    };
    for (int i = 0; i < COUNT_OF(topologies); i++) {
        write_model(topologies[i], "'sequential/d/kernel': [[2], [3]]");
        Model *model = load_written();
        ck_assert_str_eq(shape_text(test_scope, &model_expects(model, "d_input")->shape), "[-1, 2]");
        expect_outputs(model, "'d_input': [[1, 10]]", "'d': [[32]]");
    }
}

TEST(a_function_in_a_sequential_gets_the_tensor_and_not_a_list_of_it)
{
    write_model("{'class_name': 'Sequential', 'config': [" LAYER("InputLayer", "x", "'batch_shape': [null, 2]") ", "
                LAYER("TFOpLambda", "y", "'function': 'math.cumsum'") "]}", "");
    expect_outputs(load_written(), "'x': [[1, 2], [10, 20]]", "'y': [[1, 2], [11, 22]]");
}

TEST(gradients_reach_the_values_before_activations)
{
    write_model("{'class_name': 'Sequential', 'config': ["
                LAYER("InputLayer", "x", "'batch_input_shape': [null, 1]") ", "
                LAYER("Dense", "d", NO_BIAS ", 'activation': 'relu'") ", "
                LAYER("Dense", "e", NO_BIAS) ", "
                LAYER("Activation", "a", "'activation': 'relu'") "]}",
                "'d/kernel': [[2, -3]], 'e/kernel': [[5, -1], [7, 1]]");
    Model *model = load_written();
    expect_outputs(model, "'x': [[1]]", "'d/preactivation': [[2, -3]], 'd': [[2, 0]], 'e/preactivation': [[10, -2]], 'a/preactivation': [[10, -2]], 'a': [[10, 0]]");
    expect_gradients(model, "'x': [[1]]", "a", "'a/preactivation': [[1, 0]], 'd': [[5, 7]], 'd/preactivation': [[5, 0]], 'd/kernel': [[5, 0]], 'x': [[10]]");
}

#define INNER GRAPH(INPUT("i", "[null, 1]") ", " CALLED("Dense", "d", NO_BIAS, "[['i', 0, 0]]") ", " CALLED("Dense", "own", NO_BIAS, "[['d', 0, 0]]"), "[['i', 0, 0]]", "[['own', 0, 0]]")
/* x goes through the nested model, the outer "d", and the nested model again. */
#define TWICE(version, first, second) FUNCTIONAL(version, GRAPH( \
    CALLED("Dense", "d", NO_BIAS, "[['net', " first ", 0, {}]]") ", " \
    CALLED("Functional", "net", INNER, "[['x', 0, 0, {}]], [['d', 0, 0, {}]]") ", " INPUT("x", "[null, 1]"), \
    "[['x', 0, 0]]", "[['net', " second ", 0]]"))

TEST(a_nested_model_may_count_its_calls_from_zero_or_one)
{
    static const char *const topologies[] = {TWICE("2.4.0", "1", "2"), TWICE("2.4.0", "0", "1"), TWICE("3.4.1", "0", "2")};
    for (int i = 0; i < COUNT_OF(topologies); i++) {
        write_model(topologies[i], "'net/d/kernel': [[2]], 'own/kernel': [[3]], 'd/kernel': [[10]]");
        Model *model = load_written();
        ck_assert_str_eq(model_info(model)->outputs.at[0].name, "net@1");
        expect_outputs(model, "'x': [[1]]", "'net/d': [[2]], 'own': [[6]], 'net': [[6]], 'd': [[60]], 'net@1/d': [[120]], 'net@1': [[360]]");
    }
}

TEST(keras_3_passes_tensors_as_arguments_and_keywords)
{
    write_model(FUNCTIONAL("3.4.1", GRAPH(
        INPUT("x", "[null, 2, 1]") ", " INPUT("h", "[null, 1]") ", "
        CALLED("Add", "sum", "", "{'args': [[" TENSOR("['x', 0, 0]") ", " TENSOR("['x', 0, 0]") "]], 'kwargs': {'mask': [null, null]}}") ", "
        CALLED("SimpleRNN", "rnn", SUMMING_RNN, "{'args': [" TENSOR("['sum', 0, 0]") "], 'kwargs': {'training': false, 'initial_state': [" TENSOR("['h', 0, 0]") "]}}"),
        "[['x', 0, 0], ['h', 0, 0]]", "['rnn', 0, 0]")), SUMMING_WEIGHTS);
    expect_outputs(load_written(), "'x': [[[1], [2]]], 'h': [[100]]", "'rnn': [[[102], [106]]]");
}

/* Written out, these steps would be far more primitives than a request may have. */
TEST(a_recurrent_layer_takes_a_long_sequence)
{
    load_on(NATIVE);
    write_model(FUNCTIONAL("2.15.0", GRAPH(
        INPUT("x", "[null, 1]") ", " CALLED("RepeatVector", "long", "'n': 200000", "[['x', 0, 0]]") ", "
        CALLED("SimpleRNN", "rnn", NO_BIAS ", 'activation': 'linear'", "[['long', 0, 0]]"),
        "[['x', 0, 0]]", "[['rnn', 0, 0]]")), SUMMING_WEIGHTS);
    Model *model = load_written();
    expect_outputs(model, "'x': [[2]]", "'rnn': [[400000]]");
    expect_gradients(model, "'x': [[2]]", "rnn", "'x': [[200000]]");
}

TEST(masks_pass_through_merges)
{
    write_model(FUNCTIONAL("2.15.0", GRAPH(
        INPUT("x", "[null, 3, 1]") ", " CALLED("Masking", "m", "'mask_value': 9", "[['x', 0, 0]]") ", "
        CALLED("Add", "sum", "", "[['x', 0, 0], ['m', 0, 0]]") ", "
        CALLED("Concatenate", "both", "'axis': 1", "[['sum', 0, 0], ['x', 0, 0]]") ", "
        CALLED("SimpleRNN", "rnn", SUMMING_RNN ", 'zero_output_for_mask': true", "[['both', 0, 0]]"),
        "[['x', 0, 0]]", "[['rnn', 0, 0]]")), SUMMING_WEIGHTS);
    expect_outputs(load_written(), "'x': [[[1], [9], [2]]]", "'rnn': [[[2], [0], [6], [7], [16], [18]]]");
}

#define ONE_CALL(call) FUNCTIONAL("2.15.0", GRAPH(INPUT("x", "[null, 1]") ", " CALLED("Dropout", "l", "", call), "[['x', 0, 0]]", "[['l', 0, 0]]"))

TEST(broken_connections_are_refused)
{
    static const char *const rows[][2] = {
        {ONE_CALL("[['y', 0, 0]]"), "no layer \"y\""},
        {ONE_CALL("[['x', 1, 0]]"), "\"x\" has no call 1"},
        {ONE_CALL("[['x', 0, 1]]"), "\"x\" has no output 1"},
        {ONE_CALL("[['l', 0, 0]]"), "form a cycle"},
        {ONE_CALL("[['x', 0, 0, {'training': true}]]"), "training=True"},
        {ONE_CALL("[['x', 0, 0, {'rate': 1}]]"), "argument \"rate\""},
        {ONE_CALL("[['x', 0, 0, {'training': ['x', 0, 0]}]]"), "a tensor for the argument \"training\""},
        {"{'class_name': 'Sequential', 'config': {'reversed': true, 'layers': [" INPUT("x", "[1]") "]}}", "option \"reversed\""},
        {"{'class_name': 'Sequential', 'module': 'mine', 'config': [" INPUT("x", "[1]") "]}", "module \"mine\""},
        {"{'class_name': 'Sequential', 'config': []}", "has no layers"},
        {"{'class_name': 'MyModel'}", "\"MyModel\""},
    };
    for (int i = 0; i < COUNT_OF(rows); i++) {
        write_model(rows[i][0], "");
        expect_load_error(ERR_INVALID_MODEL, rows[i][1]);
    }
}
// clang-format on
