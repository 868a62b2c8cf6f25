/* A node that waits for another by a control edge runs only if that one does. It is all that ties a
 * constant to its branch, and without it a Merge would take the constant whatever the condition:
 *
 *     s = Switch(x, p)     n = Neg(s:1)     c = Const(^n)     y = Merge(c, s:0)
 *
 * The node that is waited for need not be computed, and may be an assertion that cannot be. So each
 * node is traced back to the innermost Switch output that it depends on, which for n is s:1, and
 * the edge is drawn from there. */
#include "engine/formats/tensorflow/graph_gates.h"

typedef struct Gate {
    const char *reference;
    const struct Gate *outer;
    int depth;
} Gate;

typedef struct {
    bool switches, merges;
    int inputs_seen;
    const Gate *gate;
} Visit;

static int depth_of(const Gate *gate)
{
    return gate ? gate->depth : 0;
}

/* A Merge or an Exit leaves the branch that its inputs lie on. Any other node lies on the
 * innermost. */
static void take_input(Scope *scope, Visit *node, const Visit *source, const char *reference)
{
    const Gate *gate = source ? source->gate : NULL;
    if (source && source->switches && *reference != '^')
        gate = scope_copy(scope, &(Gate){reference, gate, depth_of(gate) + 1}, sizeof(Gate));
    if (!node->merges) {
        node->gate = depth_of(gate) > depth_of(node->gate) ? gate : node->gate;
    } else if (*reference != '^') {
        gate = gate ? gate->outer : NULL;
        if (node->inputs_seen++ == 0 || depth_of(gate) < depth_of(node->gate))
            node->gate = gate;
    }
}

/* A loop's Merge is no end of a branch: it takes a variable's first value or its next. */
static bool leaves_branch(const SortedNodes *sorted, const cJSON *node)
{
    return node_is(node, "Exit")
               ? input_that_is(sorted, node, "Switch") != NULL
               : node_is(node, "Merge") && !input_that_is(sorted, node, "NextIteration");
}

Gates gates_find(Scope *scope, const SortedNodes *sorted)
{
    Gates gates = {{.scope = scope}};
    for (int i = 0; i < sorted->nodes.count; i++) {
        const cJSON *node = sorted->nodes.at[i], *input;
        Visit visit = {node_is(node, "Switch _SwitchN"), leaves_branch(sorted, node)};
        cJSON_ArrayForEach (input, json_get(node, "input"))
            if (cJSON_IsString(input))
                take_input(scope, &visit, table_referred(&gates.by_node, input->valuestring),
                           input->valuestring);
        table_put(&gates.by_node, json_text(node, "name", ""),
                  scope_copy(scope, &visit, sizeof visit));
    }
    return gates;
}

const char *gate_of(const Gates *gates, const char *node)
{
    const Visit *visit = table_named(&gates->by_node, node);
    return visit && visit->gate ? visit->gate->reference : NULL;
}
