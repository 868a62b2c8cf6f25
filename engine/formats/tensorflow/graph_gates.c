/* A node that waits for another by a control edge runs only if that one does. It is all that ties a
 * constant to its branch, and without it a Merge would take the constant whatever the condition:
 *
 *     s = Switch(x, p)     n = Neg(s:1)     c = Const(^n)     y = Merge(c, s:0)
 *
 * The node that is waited for need not be computed, and may be an assertion that cannot be. So each
 * node is traced back to the innermost Switch output that it depends on, which for n is s:1, and
 * the edge is drawn from there. */
#include "engine/formats/tensorflow/graph_gates.h"

#include "engine/formats/tensorflow/graph_attrs.h"

#include <string.h>

typedef struct Gate {
    const char *reference;
    const struct Gate *outer;
    int depth;
} Gate;

typedef struct {
    const cJSON *next_input;
    bool switches, merges, reached;
    int inputs_seen;
    const Gate *gate;
} Visit;

static int depth_of(const Gate *gate)
{
    return gate ? gate->depth : 0;
}

static Visit *source_of(const Gates *gates, const char *reference)
{
    reference += *reference == '^';
    return table_get(&gates->by_node, reference, strcspn(reference, ":"));
}

/* A Merge leaves the branch that its inputs lie on. Any other node lies on the innermost. */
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

/* Depth first, on a stack of our own, since a chain of nodes may be deeper than the C stack. */
static void trace(Scope *scope, const Gates *gates, Visit *start)
{
    LIST(Visit *) stack = {0};
    start->reached = true;
    PUSH(scope, stack, start);
    while (stack.count) {
        Visit *top = stack.at[stack.count - 1];
        if (!top->next_input) {
            stack.count--;
            continue;
        }
        const char *reference = cJSON_GetStringValue(top->next_input);
        Visit *source = reference ? source_of(gates, reference) : NULL;
        if (source && !source->reached) {
            source->reached = true;
            PUSH(scope, stack, source);
            continue;
        }
        if (reference)
            take_input(scope, top, source, reference);
        top->next_input = top->next_input->next;
    }
}

Gates gates_find(Scope *scope, const cJSON *nodes)
{
    Gates gates = {{.scope = scope}};
    const cJSON *node;
    bool any = false;
    cJSON_ArrayForEach (node, nodes)
        any |= is_one_of(json_text(node, "op", ""), "Switch _SwitchN");
    if (!any)
        return gates;
    cJSON_ArrayForEach (node, nodes) {
        const char *op = json_text(node, "op", "");
        Visit visit = {cJSON_GetArrayItem(json_get(node, "input"), 0),
                       is_one_of(op, "Switch _SwitchN"), !strcmp(op, "Merge")};
        table_put(&gates.by_node, json_text(node, "name", ""),
                  scope_copy(scope, &visit, sizeof visit));
    }
    cJSON_ArrayForEach (node, nodes) {
        Visit *visit = table_named(&gates.by_node, json_text(node, "name", ""));
        if (!visit->reached)
            trace(scope, &gates, visit);
    }
    return gates;
}

const char *gate_of(const Gates *gates, const char *node)
{
    const Visit *visit = table_named(&gates->by_node, node);
    return visit && visit->gate ? visit->gate->reference : NULL;
}
