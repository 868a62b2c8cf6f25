#include "engine/device/interpreter/interpreter.h"

#include "engine/graph/evaluate.h"

#include <string.h>

void interpreter_run(const InterpretedGraph *graph, Scope *scope, const Word *const *inputs,
                     Word *const *results)
{
    Scope *work = scope_child(scope);
    const Word **values = NEW(work, const Word *, graph->count),
               **in = NEW(work, const Word *, graph->most_inputs);
    for (const Node *node = graph->nodes; node < graph->nodes + graph->count; node++) {
        for (int i = 0; i < node->inputs; i++)
            in[i] = values[node->in[i]->id];
        values[node->id] =
            node->kind == NODE_INPUT ? inputs[node->input_index] : evaluate_node(work, node, in);
    }
    for (int i = 0; i < graph->result_count; i++)
        memcpy(results[i], values[graph->results[i]], node_bytes(&graph->nodes[graph->results[i]]));
    scope_free(work);
}
