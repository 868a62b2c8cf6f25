/* The pieces of a GraphDef, as JSON with single quotes. */
#pragma once

#include "tests/models/harness.h"

#define NODE(name, op, inputs) "{'name': '" name "', 'op': '" op "', 'input': [" inputs "]}"
#define NODE_WITH(name, op, inputs, attrs)                                                         \
    "{'name': '" name "', 'op': '" op "', 'input': [" inputs "], 'attr': {" attrs "}}"
#define PLACEHOLDER(name, type, dims)                                                              \
    NODE_WITH(name, "Placeholder", "",                                                             \
              "'dtype': {'type': '" type "'}, 'shape': {'shape': {'dim': [" dims "]}}")
#define X PLACEHOLDER("x", "DT_FLOAT", "{'size': '2'}")
#define FUNCTION(name, arguments, results, nodes, returns)                                         \
    "{'signature': {'name': '" name "', 'inputArg': [" arguments "], 'outputArg': [" results       \
    "]}, 'nodeDef': [" nodes "], 'ret': {" returns "}}"
#define NAMED(name) "{'name': '" name "'}"
#define CALLEE(attr, name) "'" attr "': {'func': {'name': '" name "'}}"
