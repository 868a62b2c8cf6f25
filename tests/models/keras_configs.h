/* Pieces of Keras configs, as JSON with single quotes. */
#pragma once

#define LAYER(kind, name, options)                                                                 \
    "{'class_name': '" kind "', 'config': {'name': '" name "', " options "}}"
#define CALLED(kind, name, options, calls)                                                         \
    "{'class_name': '" kind "', 'name': '" name "', 'config': {" options                           \
    "}, 'inbound_nodes': [" calls "]}"
#define INPUT(name, shape) CALLED("InputLayer", name, "'batch_shape': " shape, "")
#define GRAPH(layers, inputs, outputs)                                                             \
    "'layers': [" layers "], 'input_layers': " inputs ", 'output_layers': " outputs
#define FUNCTIONAL(version, graph)                                                                 \
    "{'keras_version': '" version                                                                  \
    "', 'model_config': {'class_name': 'Functional', 'config': {" graph "}}}"
#define TENSOR(history)                                                                            \
    "{'class_name': '__keras_tensor__', 'config': {'keras_history': " history "}}"
#define NO_BIAS "'use_bias': false"
#define SUMMING_RNN NO_BIAS ", 'activation': 'linear', 'return_sequences': true"
#define SUMMING_WEIGHTS "'rnn/kernel': [[1]], 'rnn/recurrent_kernel': [[1]]"
