/* What differs between releases of Keras, its dtype policies and states, and what an older release
 * of gradserve stored. The recorded cases have only the latest Keras 2 and Keras 3. */
#include "engine/formats/stored/stored.h"
#include "tests/models/harness.h"
#include "tests/models/keras_configs.h"

// clang-format off
#define ARGS(args, keywords) "{'args': [" args "], 'kwargs': {" keywords "}}"
#define FROM(layer) TENSOR("['" layer "', 0, 0]")
#define MASKED_X INPUT("x", "[null, 3, 1]") ", " CALLED("Masking", "m", "'mask_value': 9", ARGS(FROM("x"), ""))
#define MEAN_OF(layer) CALLED("GlobalAveragePooling1D", "y", "", ARGS(FROM(layer), ""))
#define X_TO_Y(layers) FUNCTIONAL("%s", GRAPH(layers, "['x', 0, 0]", "['y', 0, 0]"))

#define ADDS_MASKED X_TO_Y(MASKED_X ", " CALLED("Add", "sum", "", ARGS("[" FROM("m") ", " FROM("x") "]", "")) ", " MEAN_OF("sum"))
#define MULTIPLIES_MASKED X_TO_Y(MASKED_X ", " CALLED("Multiply", "p", "", ARGS("[" FROM("m") ", " FROM("m") "]", "")) ", " MEAN_OF("p"))
#define GIVES_MASK X_TO_Y(MASKED_X ", " CALLED("SimpleRNN", "rnn", SUMMING_RNN, \
    ARGS(FROM("m"), "'mask': {'class_name': '__numpy__', 'config': {'value': [[false, false, true]]}}")) ", " MEAN_OF("rnn"))
#define RECURS X_TO_Y(MASKED_X ", " CALLED("SimpleRNN", "rnn", SUMMING_RNN, ARGS(FROM("m"), "")) ", " MEAN_OF("rnn"))
/* A mask argument as Keras wrote it until 3.15, beside the implicit mask. */
#define SPELLS_MASK X_TO_Y(MASKED_X ", " CALLED("NotEqual", "ne", "", ARGS(FROM("x") ", 1", "")) ", " \
    CALLED("Any", "any", "'axis': -1", ARGS(FROM("ne"), "")) ", " \
    CALLED("GlobalAveragePooling1D", "y", "", ARGS(FROM("m"), "'mask': " FROM("any"))))
#define MASKS_ALL X_TO_Y(INPUT("x", "[null, 3, 1]") ", " \
    CALLED("Softmax", "y", "'axis': 1, 'trainable': true", ARGS(FROM("x"), "'mask': {'class_name': '__numpy__', 'config': {'value': [false]}}")))
#define AUGMENTS X_TO_Y(INPUT("x", "[null, 3, 1]") ", " CALLED("RandomFlip", "y", "", ARGS(FROM("x"), "'training': true")))

TEST(a_model_means_what_the_release_that_wrote_it_meant)
{
    const struct { const char *topology, *weights, *y; } rows[] = {
        {FORMAT(ADDS_MASKED, "2.15.0"), "", "[[3]]"},
        {FORMAT(MULTIPLIES_MASKED, "3.3.3"), "", "[[1.6666667]]"},
        {FORMAT(MULTIPLIES_MASKED, "3.4.0"), "", "[[2.5]]"},
        {FORMAT(GIVES_MASK, "3.10.0"), SUMMING_WEIGHTS, "[[1]]"},
        {FORMAT(GIVES_MASK, "3.11.0"), SUMMING_WEIGHTS, "[[2]]"},
        {FORMAT(ADDS_MASKED, "3.4.0"), "", "[[5]]"},
        {FORMAT(RECURS, "3.15.1"), SUMMING_WEIGHTS, "[[2]]"},
        {FORMAT(RECURS, "3.16.0"), SUMMING_WEIGHTS, "[[1.6666667]]"},
        {FORMAT(SPELLS_MASK, "3.15.1"), "", "[[1]]"},
        {FORMAT(MASKS_ALL, "3.9.2"), "", "[[[0.3333333], [0.3333333], [0.3333333]]]"},
        {FORMAT(MASKS_ALL, "3.10.0"), "", "[[[0], [0], [0]]]"},
        {FORMAT(AUGMENTS, "3.15.1"), "", "[[[1], [9], [2]]]"},
    };
    for (int i = 0; i < COUNT_OF(rows); i++) {
        write_model(rows[i].topology, rows[i].weights);
        expect_outputs(load_written(), "'x': [[[1], [9], [2]]]", FORMAT("'y': %s", rows[i].y));
    }
    write_model(FORMAT(AUGMENTS, "3.16.0"), "");
    expect_load_error(ERR_INVALID_MODEL, "training=True");
}

#define CHAIN(first, second, last, config) X_TO_Y(INPUT("x", "[null, 3, 1]") ", " CALLED("Identity", "a", "'trainable': true", ARGS(FROM("x"), first)) ", " \
    CALLED("Identity", "b", "'trainable': true", ARGS(FROM("a"), second)) ", " CALLED(last, "y", config, ARGS(FROM("b"), "")))
#define DROPS_AFTER(first, second) CHAIN(first, second, "Dropout", "'rate': 0.5")
#define DISTRIBUTED(inner) X_TO_Y(INPUT("x", "[null, 3, 1]") ", " CALLED("TimeDistributed", "y", "'layer': {'class_name': 'Functional', 'config': {'name': 'model', 'layers': [" \
    INPUT("in", "[null, 1]") ", " CALLED("Dropout", "drop", "'rate': 0.5", ARGS(FROM("in"), "")) ", " CALLED("Identity", "a", "'trainable': true", ARGS(FROM("drop"), inner)) \
    "], 'input_layers': [['in', 0, 0]], 'output_layers': [['a', 0, 0]]}}", ARGS(FROM("x"), "")))
#define AFTER_NESTED(outer, inner) X_TO_Y(INPUT("x", "[null, 3, 1]") ", " \
    CALLED("Functional", "model", "'layers': [" INPUT("in", "[null, 3, 1]") ", " CALLED("Identity", "a", "'trainable': true", ARGS(FROM("in"), inner)) \
           "], 'input_layers': [['in', 0, 0]], 'output_layers': [['a', 0, 0]]", ARGS(FROM("x"), outer)) ", " \
    CALLED("Dropout", "y", "'rate': 0.5", ARGS(FROM("model"), "")))
#define TRAINING(value) "'training': " value

/* Where there is a refusal, predict() of Keras 3.16 is random. */
TEST(the_argument_training_holds_for_the_later_layers_since_keras_3_16)
{
    const struct { const char *topology, *refusal; } rows[] = {
        {FORMAT(DROPS_AFTER(TRAINING("true"), ""), "3.16.0"), "\"a\" is called with training=True"},
        {FORMAT(CHAIN(TRAINING("true"), "", "SimpleRNN", SUMMING_RNN ", 'dropout': 0.5"), "3.16.0"), "\"a\" is called with training=True"},
        {FORMAT(AFTER_NESTED(TRAINING("true"), ""), "3.16.0"), "\"model\" is called with training=True"},
        {FORMAT(AFTER_NESTED("", TRAINING("true")), "3.16.0"), "\"model/a\" is called with training=True"},
        {FORMAT(CHAIN(TRAINING("null"), "", "RandomFlip", ""), "3.16.0"), "\"a\" is called with training=None"},
        {FORMAT(DISTRIBUTED(TRAINING("true")), "3.16.0"), "under TimeDistributed"},
        {FORMAT(DISTRIBUTED(TRAINING("false")), "3.16.0")},
        {FORMAT(CHAIN(TRAINING("null"), TRAINING("false"), "RandomFlip", ""), "3.16.0")},
        {FORMAT(DROPS_AFTER(TRAINING("true"), TRAINING("false")), "3.16.0")},
        {FORMAT(DROPS_AFTER(TRAINING("true"), TRAINING("null")), "3.16.0")},
        {FORMAT(AFTER_NESTED(TRAINING("true"), TRAINING("false")), "3.16.0")},
        {FORMAT(DROPS_AFTER(TRAINING("true"), ""), "3.15.1")},
    };
    for (int i = 0; i < COUNT_OF(rows); i++) {
        write_model(rows[i].topology, "");
        if (rows[i].refusal)
            expect_load_error(ERR_INVALID_MODEL, rows[i].refusal);
        else
            expect_outputs(load_written(), "'x': [[[1], [9], [2]]]", "'y': [[[1], [9], [2]]]");
    }
}

#define STATEFUL(calls) FUNCTIONAL("2.15.0", GRAPH(INPUT("x", "[1, 2, 1]") ", " \
    CALLED("SimpleRNN", "rnn", SUMMING_RNN ", 'stateful': true", calls), "['x', 0, 0]", "['rnn', 0, 0]"))

TEST(a_stateful_layer_starts_from_zeros_or_from_the_state_of_the_request)
{
    write_model(STATEFUL("[['x', 0, 0]]"), SUMMING_WEIGHTS);
    Model *model = load_written();
    expect_outputs(model, "'x': [[[1], [2]]]", "'rnn': [[[1], [3]]], 'rnn/state_0': [[0]], 'rnn/next_state_0': [[3]]");
    expect_outputs(model, "'x': [[[1], [2]]], 'rnn/state_0': [[3]]", "'rnn': [[[4], [6]]], 'rnn/next_state_0': [[6]]");
    expect_gradients(model, "'x': [[[1], [2]]]", "rnn", "'rnn/state_0': [[2]]");
    write_model(STATEFUL("[['x', 0, 0]], [['rnn', 0, 0]]"), SUMMING_WEIGHTS);
    expect_load_error(ERR_INVALID_MODEL, "a stateful layer that is called more than once");
}

TEST(a_layer_computes_in_the_dtype_of_its_policy)
{
    /* The input, 2049, and the product, 6147, each need 12 bits or more. */
    static const char *const rows[][2] = {
        {"'float64'", TYPED(float64, [[6147]])},
        {"'float16'", TYPED(float16, [[6144]])},
        {"{'class_name': 'Policy', 'config': {'name': 'mixed_float16'}}", TYPED(float16, [[6144]])},
        {"{'class_name': 'DTypePolicy', 'config': {'name': 'mixed_bfloat16'}}", TYPED(bfloat16, [[6144]])},
    };
    load_on(NATIVE);
    for (int i = 0; i < COUNT_OF(rows); i++) {
        write_model(FORMAT("{'class_name': 'Sequential', 'config': [" LAYER("InputLayer", "x", "'batch_shape': [1, 1]") ", "
                           LAYER("Dense", "y", NO_BIAS ", 'dtype': %s") "]}", rows[i][0]), "'y/kernel': [[3]]");
        expect_outputs(load_written(), "'x': [[2049]]", FORMAT("'y': %s", rows[i][1]));
    }
}

#define SHORTS_LESS_128 CALLED("InputLayer", "x", "'batch_shape': [1, 1], 'dtype': 'uint16'", "") ", " CALLED("Subtract", "d", "", ARGS(FROM("x") ", 128", ""))
#define COPY_OF(dtype) CALLED("Copy", "y", "", ARGS("{'class_name': '__keras_tensor__', 'config': {'dtype': '" dtype "', 'keras_history': ['d', 0, 0]}}", ""))

TEST(the_dtype_of_a_result_tells_whether_a_whole_number_was_a_float)
{
    write_model(FORMAT(X_TO_Y(SHORTS_LESS_128 ", " COPY_OF("float32")), "3.16.0"), "");
    expect_outputs(load_written(), "'x': " TYPED(uint16, [[1]]), "'y': [[-127]]");
    write_model(FORMAT(X_TO_Y(SHORTS_LESS_128 ", " COPY_OF("uint16")), "3.16.0"), "");
    expect_outputs(load_written(), "'x': " TYPED(uint16, [[1]]), "'y': " TYPED(uint16, [[65409]]));
    write_model(FORMAT(FUNCTIONAL("%s", GRAPH(SHORTS_LESS_128, "['x', 0, 0]", "['d', 0, 0]")), "3.16.0"), "");
    expect_load_error(ERR_INVALID_MODEL, "whether the result is uint16 or a float");
}

/* The source has an option and a weight that no layer reads, and a node of the store's has a weight
 * of its own. Release 0.1.0 accepted all three. */
TEST(a_stored_model_opens_even_if_its_source_would_now_be_refused)
{
    const char *topology = "{'class_name': 'Sequential', 'config': [" LAYER("Dense", "d", NO_BIAS ", 'batch_input_shape': [null, 1], 'note': 1") "]}";
    write_model(topology, "'d/kernel': [[2]], 'd/unused': [3]");
    expect_load_error(ERR_INVALID_MODEL, "the option \"note\"");

    const float weights[] = {2, 3, 10};
    Text file = {.scope = test_scope};
    text_add(&file, requote(FORMAT(
        "gradserve model 1\n{'source': {'modelTopology': %s}, 'inputs': [{'name': 'd_input', 'dtype': 'float32', 'shape': [-1, 1]}], "
        "'weights': [{'name': 'd/kernel', 'dtype': 'float32', 'shape': [1, 1]}, {'name': 'd/unused', 'dtype': 'float32', 'shape': [1]}, "
        "{'name': 'shift', 'dtype': 'float32', 'shape': []}], 'nodes': [[{'name': 'y', 'op': 'Add', 'inputs': ['d', 'shift']}]], "
        "'outputs': ['y'], 'labels': []}\n", topology)));
    text_append(&file, weights, sizeof weights);
    scratch_write(STORED_MODEL_FILE, file.bytes, file.length);
    expect_outputs(load_written(), "'d_input': [[4]]", "'y': [[18]], 'd/unused': [3]");
}
// clang-format on
