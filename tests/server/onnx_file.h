/* ONNX files made on the spot. */
#pragma once

#include "tests/server/shelf.h"

/* y = Relu(x w + b), for any number of rows. With x = [[1, 1]] it gives [[14, 26]]. */
#define ONNX_LINEAR                                                                                \
    "input x -1 2; weight w 2 2 = 1 2 3 4; weight b 2 = 10 20; MatMul p x w; Add sum p b;"         \
    "Relu y sum; output y"

/* Statements end with semicolons, and tensors are float32:
 *
 *     input NAME SIZE...                   output NAME             opset VERSION
 *     weight NAME SIZE... = VALUE...       weight NAME SIZE... @ FILE
 *     weight NAME SIZE... # BYTE           (int4, in hexadecimal)
 *     integer NAME VALUE                   (an int64 scalar)
 *     OP OUTPUT,... INPUT... ATTRIBUTE=INTEGER...          (an input of - is absent)
 *     body from INPUT... | OP ... | to OUTPUT...           (of the op before it)
 *     function NAME                        (which holds the ops after it, from x to y) */
Text onnx_file(const char *statements);
void onnx_write(const char *relative, const char *statements);
/* Uploads it. */
Response onnx_put(const char *name, Text file);
