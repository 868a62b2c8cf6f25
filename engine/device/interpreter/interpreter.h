/* Runs a program that has no kernels on the host, node by node, with the code that folds constants.
 */
#pragma once

#include "engine/compile/program.h"

/* `inputs` are by the input_index of the INPUT nodes. Any thread may call it. */
void interpreter_run(const InterpretedGraph *graph, Scope *scope, const Word *const *inputs,
                     Word *const *results);
